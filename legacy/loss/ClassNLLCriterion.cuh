// THCUNN's kernels for the loss. They take contiguous tensors.
#pragma once

#include "THCReduce.cuh"
#include "THNNLossShapes.h"

constexpr int kClassThreads = 32, kSpatialThreads = 1024;

template <typename T>
struct Criterion {
  using Acc = typename THCOperationType<T>::type;

  THNNLossShape shape;
  const int64_t* target;
  const T* weights;
  int64_t ignoreIndex;
  bool isMean;

  __device__ static Acc widen(T value) { return ScalarConvert<T, Acc>::to(value); }
  __device__ static T narrow(Acc value) { return ScalarConvert<Acc, T>::to(value); }

  __device__ bool counts(int64_t i) const {
    if (target[i] == ignoreIndex) return false;
    if (target[i] < 0 || target[i] >= shape.classes) __trap();
    return true;
  }
  __device__ Acc weight(int64_t i) const { return weights ? widen(weights[target[i]]) : 1; }
  __device__ int64_t place(int64_t b, int64_t pixel) const {
    return (b * shape.classes + target[b * shape.pixels + pixel]) * shape.pixels + pixel;
  }
};

// One warp for the whole batch, however long.
template <typename T>
__global__ void kernelClassNLLOutput(T* output, T* totalWeight, const T* input, Criterion<T> c) {
  using Acc = typename Criterion<T>::Acc;
  Acc loss = 0, total = 0;
  for (int64_t i = threadIdx.x; i < c.shape.batch; i += kClassThreads) {
    if (!c.counts(i)) continue;
    loss -= c.widen(input[c.place(i, 0)]) * c.weight(i);
    total += c.weight(i);
  }
  loss = thc::reduceBlock<kClassThreads>(loss, thc::Add<Acc>{});
  total = thc::reduceBlock<kClassThreads>(total, thc::Add<Acc>{});
  if (threadIdx.x > 0) return;
  *totalWeight = c.narrow(total);
  *output = c.narrow(c.isMean && total != 0 ? loss / total : loss);
}

__device__ inline void atomicAdd(THHalf* sum, THHalf value) {
  atomicAdd(reinterpret_cast<__half*>(sum), __ushort_as_half(value.x));
}

// Several blocks for each image. They add to the zeroed results in the tensor's own type.
template <typename T>
__global__ void __launch_bounds__(kSpatialThreads)
    kernelSpatialNLLOutput(T* output, T* totalWeight, const T* input, Criterion<T> c) {
  using Acc = typename Criterion<T>::Acc;
  Acc loss = 0, total = 0;
  for (int64_t pixel = blockIdx.y * kSpatialThreads + threadIdx.x; pixel < c.shape.pixels;
       pixel += gridDim.y * kSpatialThreads) {
    const int64_t i = blockIdx.x * c.shape.pixels + pixel;
    if (!c.counts(i)) continue;
    loss -= c.widen(input[c.place(blockIdx.x, pixel)]) * c.weight(i);
    total += c.weight(i);
  }
  loss = thc::reduceBlock<kSpatialThreads>(loss, thc::Add<Acc>{});
  total = thc::reduceBlock<kSpatialThreads>(total, thc::Add<Acc>{});
  if (threadIdx.x > 0) return;
  atomicAdd(totalWeight, c.narrow(total));
  atomicAdd(output, c.narrow(loss));
}

template <typename T>
__global__ void kernelNLLAverage(T* output, const T* totalWeight) {
  if (Criterion<T>::widen(*totalWeight) != 0) *output = THCNumerics<T>::div(*output, *totalWeight);
}

template <typename T>
__global__ void __launch_bounds__(kSpatialThreads)
    kernelNLLEach(T* output, const T* input, Criterion<T> c) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x, pixels = c.shape.pixels;
  if (i >= c.shape.batch * pixels) return;
  output[i] =
      c.narrow(c.counts(i) ? -c.widen(input[c.place(i / pixels, i % pixels)]) * c.weight(i) : 0);
}

// The caller has zeroed gradInput.
template <typename T>
__global__ void __launch_bounds__(kSpatialThreads)
    kernelNLLGradInput(T* gradInput, const T* gradOutput, const T* totalWeight, Criterion<T> c) {
  if (c.shape.isReduced && c.widen(*totalWeight) <= 0) return;
  const auto scale = c.isMean ? 1 / c.widen(*totalWeight) : 1;
  const int64_t pixels = c.shape.pixels, step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < c.shape.batch * pixels;
       i += step) {
    if (!c.counts(i)) continue;
    gradInput[c.shape.isSpatial ? c.place(i / pixels, i % pixels) : c.place(i, 0)] =
        c.narrow(-c.weight(i) * scale * c.widen(gradOutput[c.shape.isReduced ? 0 : i]));
  }
}
