// Run a functor on every element of the slices that a vector of indices picks from a tensor. For
// index i it also gets the same element of slice i of the source, if there is one.
//
// With up to 16 indices, the threads share out one slice and go through the indices together. With
// more, they share out all pairs of an index and an element, and any of several equal indices may
// win. Either way the grid is at most 8 blocks of 128 threads for each multiprocessor.
//
// An index out of range fails a device-side assertion, and nothing is written for it.
#pragma once

#include <algorithm>

#include "THC.h"
#include "THCTensorInfo.cuh"

// The assertion is the only report of a bad index, so it stays in a release build.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#include <assert.h>
#pragma pop_macro("NDEBUG")

namespace thc {

constexpr int64_t kFewIndices = 16;
constexpr int kIndexThreads = 128, kIndexBlocksPerMultiprocessor = 8;

// A tensor as `count` slices of one layout, `step` apart.
template <typename T>
struct Slices {
  Slices(const THRawTensor* tensor, int dim)
      : data(static_cast<T*>(THRawTensor_data(tensor))),
        count(tensor->size[dim]),
        step(tensor->stride[dim]),
        fits32Bits(THCRawTensor_canUse32BitIndexMath(tensor)) {
    THArgCheck(tensor->nDimension <= MAX_CUTORCH_DIMS, 2, CUTORCH_DIM_WARNING);
    // Not by select, which needs the tensor to have a slice.
    int64_t sizes[MAX_CUTORCH_DIMS];
    std::copy_n(tensor->size, tensor->nDimension, sizes);
    sizes[dim] = 1;
    THRawTensor slice = *tensor;
    slice.size = sizes;
    elements = THRawTensor_nElement(&slice);
    THLayout_collapse(&layout, &slice);
  }

  // Whether neighbours in memory are in the same slice, as with the rows of a contiguous matrix.
  bool areDenserWithin() const {
    return *std::min_element(layout.stride, layout.stride + layout.dims) < step;
  }

  T* data;
  int64_t count, step, elements;
  bool fits32Bits;
  THLayout layout;
};

template <typename T, typename IndexType, int Dims>
struct SliceIndexer {
  explicit SliceIndexer(const Slices<T>& slices)
      : info(slices.data, slices.layout), step(slices.step) {}

  __device__ T* at(IndexType slice, IndexType element) const {
    return info.data + slice * step + IndexToOffset<T, IndexType, Dims>::get(element, info);
  }

  TensorInfo<T, IndexType> info;
  IndexType step;
};

struct Indices {
  const int64_t* data;
  int64_t count, stride, limit;

  // In 64 bits, so that no bad index can wrap into range.
  __device__ bool read(int64_t i, int64_t& index) const {
    index = data[i * stride];
    const bool indexIsInRange = index >= 0 && index < limit;
    assert(indexIsInRange);
    return indexIsInRange;
  }
};

template <typename Op, typename IndexType, typename Target, typename... Source>
__global__ void kernelFewIndices(Op op, Indices indices, IndexType elements, Target target,
                                 Source... source) {
  const IndexType first = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = 0; i < indices.count; i++) {
    int64_t index;
    if (!indices.read(i, index)) return;
    for (IndexType element = first; element < elements; element += gridDim.x * blockDim.x) {
      op(target.at(index, element), source.at(i, element)...);
    }
  }
}

// Neighbouring threads take neighbouring elements if `bySlice`, and otherwise neighbouring indices.
template <typename Op, typename IndexType, typename Target, typename... Source>
__global__ void kernelManyIndices(Op op, Indices indices, IndexType elements, bool bySlice,
                                  Target target, Source... source) {
  const IndexType count = indices.count, pairs = count * elements;
  const IndexType inner = bySlice ? elements : count;
  const IndexType first = blockIdx.x * blockDim.x + threadIdx.x;
  for (IndexType pair = first; pair < pairs; pair += gridDim.x * blockDim.x) {
    const IndexType slow = pair / inner, fast = pair % inner;
    const IndexType i = bySlice ? slow : fast, element = bySlice ? fast : slow;
    int64_t index;
    if (!indices.read(i, index)) return;
    op(target.at(index, element), source.at(i, element)...);
  }
}

inline unsigned indexBlocksFor(int64_t work) {
  int device, multiprocessors;
  THCudaCheck(cudaGetDevice(&device));
  THCudaCheck(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
  return std::min<int64_t>((work - 1) / kIndexThreads + 1,
                           multiprocessors * kIndexBlocksPerMultiprocessor);
}

template <typename IndexType, int Dims, typename Op, typename T, typename... Source>
void launchAtIndices(THCState* state, const Op& op, const Indices& indices, const Slices<T>& target,
                     const Source&... source) {
  using Indexer = SliceIndexer<T, IndexType, Dims>;
  const cudaStream_t stream = THCState_getCurrentStream(state);
  const IndexType elements = target.elements;
  if (indices.count <= kFewIndices) {
    kernelFewIndices<<<indexBlocksFor(elements), kIndexThreads, 0, stream>>>(
        op, indices, elements, Indexer(target), Indexer(source)...);
  } else {
    kernelManyIndices<<<indexBlocksFor(indices.count * elements), kIndexThreads, 0, stream>>>(
        op, indices, elements, target.areDenserWithin(), Indexer(target), Indexer(source)...);
  }
  THCudaCheck(cudaGetLastError());
}

// A source has one slice for each index, of the same sizes as the target's.
template <typename Op, typename T, typename... Source>
void applyAtIndices(THCState* state, const Op& op, const THCudaLongTensor* index,
                    const Slices<T>& target, const Source&... source) {
  const Indices indices{THCudaLongTensor_data(state, index), index->size[0], index->stride[0],
                        target.count};
  if (indices.count == 0 || target.elements == 0) return;
  const auto allHaveDims = [&](int dims) {
    return target.layout.dims == dims && ((source.layout.dims == dims) && ...);
  };
  if (!(target.fits32Bits && ... && source.fits32Bits) ||
      indices.count > INT32_MAX / target.elements) {
    launchAtIndices<uint64_t, -1>(state, op, indices, target, source...);
  } else if (allHaveDims(1)) {
    launchAtIndices<uint32_t, 1>(state, op, indices, target, source...);
  } else if (allHaveDims(2)) {
    launchAtIndices<uint32_t, 2>(state, op, indices, target, source...);
  } else {
    launchAtIndices<uint32_t, -1>(state, op, indices, target, source...);
  }
}

}  // namespace thc
