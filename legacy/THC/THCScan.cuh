// An inclusive scan along one dimension, in the element type itself.
//
// Both tensors are made contiguous first, by copying if need be. Then one of three kernels runs:
//
// - Along an outer dimension, each thread walks one whole line. Neighbouring threads have
//   neighbouring lines, so a tensor with few lines uses few threads.
// - Along the innermost, a block takes 32 rows and gives each 16 threads. They scan 32 elements at
//   a time in shared memory, and carry the last into the next 32.
// - A vector is cut into tiles. One pass finds each tile's total, the totals are scanned, and a
//   second pass scans each tile from its predecessors' total. The real THC called Thrust here,
//   which is slow to compile. It could not do so for half, which is scanned as a single row.
#pragma once

#include <algorithm>
#include <type_traits>

#include "THCReduce.cuh"

namespace thc {

constexpr int64_t kScanMaxBlocks = 1024;
constexpr int kOuterThreads = 512;
constexpr int kRowThreads = 16, kRowsPerBlock = 32;
// An odd count keeps the threads of a warp on different banks of shared memory.
constexpr int kTileThreads = 256, kTileItems = 7, kTileSize = kTileThreads * kTileItems;

// Scans `Size` shared values, a power of two, with at least half as many lanes: sums climb a binary
// tree, then flow back down to the positions between. The whole block must call it.
template <int Size, typename T, typename Op>
__device__ void scanShared(T* values, int lane, Op op) {
  __syncthreads();
  for (int reach = 1; reach < Size; reach *= 2) {
    const int i = (lane + 1) * 2 * reach - 1;
    if (i < Size) values[i] = op(values[i - reach], values[i]);
    __syncthreads();
  }
  for (int reach = Size / 4; reach > 0; reach /= 2) {
    const int i = (lane + 1) * 2 * reach - 1 + reach;
    if (i < Size) values[i] = op(values[i - reach], values[i]);
    __syncthreads();
  }
}

template <typename T, typename Op>
__global__ void __launch_bounds__(kOuterThreads)
    kernelScanOuter(T* dst, const T* src, int64_t outer, int64_t length, int64_t inner, T identity,
                    Op op) {
  const int64_t firstLine = blockIdx.y * blockDim.x + threadIdx.x;
  for (int64_t plane = blockIdx.x; plane < outer; plane += gridDim.x) {
    for (int64_t line = firstLine; line < inner; line += gridDim.y * blockDim.x) {
      int64_t offset = plane * length * inner + line;
      T running = identity;
      for (int64_t i = 0; i < length; i++, offset += inner) {
        running = op(running, src[offset]);
        dst[offset] = running;
      }
    }
  }
}

// Threads past the last row or column hold the identity, so that all of them reach each barrier.
template <typename T, typename Op>
__global__ void __launch_bounds__(kRowThreads* kRowsPerBlock)
    kernelScanRows(T* dst, const T* src, int64_t rows, int64_t length, T identity, Op op) {
  constexpr int chunkSize = 2 * kRowThreads;
  __shared__ T chunks[kRowsPerBlock][chunkSize];
  T* const chunk = chunks[threadIdx.y];
  for (int64_t top = blockIdx.x * kRowsPerBlock; top < rows; top += gridDim.x * kRowsPerBlock) {
    const int64_t row = top + threadIdx.y;
    const int64_t columns = row < rows ? length : 0;
    T carry = identity;
    for (int64_t left = 0; left < length; left += chunkSize) {
      const int64_t start = row * length + left;
      for (int i = threadIdx.x; i < chunkSize; i += kRowThreads) {
        chunk[i] = left + i < columns ? src[start + i] : identity;
      }
      if (threadIdx.x == 0) chunk[0] = op(carry, chunk[0]);
      scanShared<chunkSize>(chunk, threadIdx.x, op);
      for (int i = threadIdx.x; i < chunkSize; i += kRowThreads) {
        if (left + i < columns) dst[start + i] = chunk[i];
      }
      carry = chunk[chunkSize - 1];
      __syncthreads();
    }
  }
}

// With no `dst`, writes each tile's total. With one, reads the totals, scanned by then.
template <typename T, typename Op>
__global__ void __launch_bounds__(kTileThreads)
    kernelScanTiles(T* dst, const T* src, int64_t count, T* totals, T identity, Op op) {
  __shared__ T tile[kTileSize];
  __shared__ T threadTotals[kTileThreads];
  const int64_t start = static_cast<int64_t>(blockIdx.x) * kTileSize;
  for (int i = threadIdx.x; i < kTileSize; i += kTileThreads) {
    tile[i] = start + i < count ? src[start + i] : identity;
  }
  __syncthreads();

  T* const own = tile + threadIdx.x * kTileItems;
  for (int i = 1; i < kTileItems; i++) own[i] = op(own[i - 1], own[i]);
  threadTotals[threadIdx.x] = own[kTileItems - 1];
  scanShared<kTileThreads>(threadTotals, threadIdx.x, op);
  if (!dst) {
    if (threadIdx.x == 0) totals[blockIdx.x] = threadTotals[kTileThreads - 1];
    return;
  }

  T before = blockIdx.x > 0 ? totals[blockIdx.x - 1] : identity;
  if (threadIdx.x > 0) before = op(before, threadTotals[threadIdx.x - 1]);
  for (int i = 0; i < kTileItems; i++) own[i] = op(before, own[i]);
  __syncthreads();
  for (int i = threadIdx.x; i < kTileSize && start + i < count; i += kTileThreads) {
    dst[start + i] = tile[i];
  }
}

template <typename T, typename Op>
void scanVector(THCState* state, T* dst, const T* src, int64_t count, T identity, Op op) {
  const cudaStream_t stream = THCState_getCurrentStream(state);
  const unsigned tiles = ceilDiv(count, kTileSize);
  const Scratch<T> totals(state, tiles - 1);  // Nothing follows the last tile.
  if (tiles > 1) {
    kernelScanTiles<T>
        <<<tiles - 1, kTileThreads, 0, stream>>>(nullptr, src, count, totals.data(), identity, op);
    scanVector(state, totals.data(), totals.data(), tiles - 1, identity, op);
  }
  kernelScanTiles<<<tiles, kTileThreads, 0, stream>>>(dst, src, count, totals.data(), identity, op);
}

template <typename T, typename Op>
void scanContiguous(THCState* state, T* dst, const T* src, const THRawTensor* shape, int dim,
                    T identity, Op op) {
  const int64_t length = shape->size[dim];
  if constexpr (!std::is_same_v<T, THHalf>) {
    if (shape->nDimension <= 1) return scanVector(state, dst, src, length, identity, op);
  }
  int64_t outer = 1, inner = 1;
  for (int d = 0; d < dim; d++) outer *= shape->size[d];
  for (int d = dim + 1; d < shape->nDimension; d++) inner *= shape->size[d];

  const cudaStream_t stream = THCState_getCurrentStream(state);
  const auto capped = [](int64_t blocks) {
    return static_cast<unsigned>(std::min(blocks, kScanMaxBlocks));
  };
  if (dim + 1 >= shape->nDimension) {
    const dim3 threads(kRowThreads, kRowsPerBlock);
    kernelScanRows<<<capped(ceilDiv(outer, kRowsPerBlock)), threads, 0, stream>>>(
        dst, src, outer, length, identity, op);
  } else {
    const unsigned threads = std::min<int64_t>(inner, kOuterThreads);
    const dim3 blocks(capped(outer), capped(ceilDiv(inner, threads)));
    kernelScanOuter<<<blocks, threads, 0, stream>>>(dst, src, outer, length, inner, identity, op);
  }
}

inline THCTensorPtr<THRawTensor> contiguous(THCState* state, THRawTensor* tensor) {
  if (!THRawTensor_isContiguous(tensor))
    return THCTensorPtr<THRawTensor>(THCRawTensor_newClone(state, tensor));
  THRawTensor_retain(tensor);
  return THCTensorPtr<THRawTensor>(tensor);
}

}  // namespace thc

// `result` has the sizes of `self`, and may be it. `op` must be associative.
template <typename Tensor, typename T, typename Op>
void THC_scanDim(THCState* state, Tensor* result, Tensor* self, int dim, T identity, Op op) {
  THArgCheck(dim >= 0 && dim < THMax(self->nDimension, 1), 3, "dimension %d is out of range", dim);
  if (THRawTensor_nElement(TH_RAW(self)) == 0) return;
  const auto dst = thc::contiguous(state, TH_RAW(result));
  const auto src = thc::contiguous(state, TH_RAW(self));
  thc::scanContiguous(state, static_cast<T*>(THRawTensor_data(dst.get())),
                      static_cast<const T*>(THRawTensor_data(src.get())), src.get(), dim, identity,
                      op);
  THCudaCheck(cudaGetLastError());
  THCRawTensor_copy(state, TH_RAW(result), dst.get());
}
