// Combining many values into one: across a block, and across a whole array.
#pragma once

#include <algorithm>

#include "THC.h"
#include "THCNumerics.cuh"
#include "THCTemporary.cuh"

namespace thc {

template <typename T>
struct Add {
  __device__ T operator()(T a, T b) const { return THCNumerics<T>::add(a, b); }
};

template <typename T>
struct Multiply {
  __device__ T operator()(T a, T b) const { return THCNumerics<T>::mul(a, b); }
};

constexpr int64_t ceilDiv(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

// Device memory for the partial results of one op.
template <typename T>
class Scratch {
 public:
  Scratch(THCState* state, int64_t count)
      : tensor_(THRawTensor_new(sizeof(T), 1, &count, &THCDeviceAllocator, state)) {}

  T* data() const { return static_cast<T*>(THRawTensor_data(tensor_.get())); }

 private:
  THCTensorPtr<THRawTensor> tensor_;
};

// Every thread of a block of `Threads`, a power of two, gives a value and gets the combination.
template <int Threads, typename T, typename Op>
__device__ T reduceBlock(T value, Op op) {
  __shared__ T values[Threads];
  values[threadIdx.x] = value;
  __syncthreads();
  for (unsigned width = Threads / 2; width > 0; width /= 2) {
    if (threadIdx.x < width)
      values[threadIdx.x] = op(values[threadIdx.x], values[threadIdx.x + width]);
    __syncthreads();
  }
  value = values[0];
  __syncthreads();  // or a second call could overwrite it first
  return value;
}

constexpr int kReduceAllThreads = 1024;
constexpr int64_t kOnePassLimit = 2048;

template <typename Acc, typename T, typename Op>
__global__ void __launch_bounds__(kReduceAllThreads)
    kernelReduceAll(Acc* blockResults, const T* data, int64_t count, Acc identity, Op op) {
  const int64_t step = static_cast<int64_t>(gridDim.x) * kReduceAllThreads;
  Acc value = identity;
  for (int64_t i = blockIdx.x * kReduceAllThreads + threadIdx.x; i < count; i += step) {
    value = op(value, ScalarConvert<T, Acc>::to(data[i]));
  }
  value = reduceBlock<kReduceAllThreads>(value, op);
  if (threadIdx.x == 0) blockResults[blockIdx.x] = value;
}

}  // namespace thc

// Combines a device array and waits for the answer. One block does a short array. For a long one,
// many blocks leave a result each, and one block combines those.
template <typename Acc, typename T, typename Op>
Acc THC_reduceAll(THCState* state, const T* data, int64_t count, Acc identity, Op op) {
  constexpr int threads = thc::kReduceAllThreads;
  const unsigned blocks =
      count <= thc::kOnePassLimit ? 1 : std::min<int64_t>(thc::ceilDiv(count, threads), threads);
  const cudaStream_t stream = THCState_getCurrentStream(state);
  cudaStreamCaptureStatus capture;
  THCudaCheck(cudaStreamIsCapturing(stream, &capture));
  // Waiting would fail too, but would spoil the capture as it did so.
  if (capture != cudaStreamCaptureStatusNone) THError("a CUDA graph cannot wait for a reduction");

  const thc::Scratch<Acc> results(state, blocks);
  thc::kernelReduceAll<<<blocks, threads, 0, stream>>>(results.data(), data, count, identity, op);
  if (blocks > 1) {
    thc::kernelReduceAll<<<1, threads, 0, stream>>>(results.data(), results.data(), blocks,
                                                    identity, op);
  }
  THCudaCheck(cudaGetLastError());
  Acc result;
  THCudaCheck(
      cudaMemcpyAsync(&result, results.data(), sizeof result, cudaMemcpyDeviceToHost, stream));
  THCudaCheck(cudaStreamSynchronize(stream));
  return result;
}
