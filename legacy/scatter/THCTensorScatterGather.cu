// One thread for each element of the index. It finds its place in all three tensors by dividing
// once for each dimension, none of which are collapsed.
//
// An index out of range fails a device-side assertion, and nothing is written for it.
#include <algorithm>

#include "THCBits.cuh"
#include "THCNumerics.cuh"
#include "THCTemporary.cuh"
#include "THCTensorInfo.cuh"
#include "THCTensorScatterGather.h"
#include "THScatterGatherChecks.h"

// The assertion is the only report of a bad index, so it stays in a release build.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#include <assert.h>
#pragma pop_macro("NDEBUG")

namespace thc {

constexpr int kScatterThreads = 512;

template <typename T>
struct GatherOp {
  __device__ void operator()(T* result, const T* picked) const { *result = *picked; }
};

// The hardware added floats and ints. Other types retried a swap of the word that holds them.
template <typename T>
struct ScatterAddOp {
  __device__ void operator()(const T* term, T* picked) const {
    if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, int32_t>) {
      atomicAdd(picked, *term);
    } else {
      using Word = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
      const auto address = reinterpret_cast<uintptr_t>(picked);
      Word* const word = reinterpret_cast<Word*>(address - address % sizeof(Word));
      const int shift = 8 * (address % sizeof(Word));
      const Word mask = ~Word{0} >> 8 * (sizeof(Word) - sizeof(T)) << shift;
      for (Word expected = *word, found;; expected = found) {
        Word bits = expected >> shift;
        T sum;
        memcpy(&sum, &bits, sizeof sum);
        sum = THCNumerics<T>::add(sum, *term);
        memcpy(&bits, &sum, sizeof sum);
        found = atomicCAS(word, expected, (expected & ~mask) | (bits << shift & mask));
        if (found == expected) return;
      }
    }
  }
};

// `plain` has an element for each index. In `picked`, the index replaces the place along `dim`.
template <int Dims, typename Op, typename T, typename IndexType>
__global__ void __launch_bounds__(kScatterThreads)
    kernelScatterGather(Op op, TensorInfo<T, IndexType> plain, TensorInfo<T, IndexType> picked,
                        TensorInfo<int64_t, IndexType> index, int dim, IndexType count) {
  const IndexType first = static_cast<IndexType>(blockIdx.x) * blockDim.x + threadIdx.x;
  for (IndexType i = first; i < count; i += static_cast<IndexType>(gridDim.x) * blockDim.x) {
    IndexType rest = i, plainOffset = 0, pickedOffset = 0, indexOffset = 0;
    for (int d = (Dims > 0 ? Dims : index.dims) - 1; d >= 0; d--) {
      const IndexType place = rest % index.sizes[d];
      rest /= index.sizes[d];
      indexOffset += place * index.strides[d];
      plainOffset += place * plain.strides[d];
      if (d != dim) pickedOffset += place * picked.strides[d];
    }
    const int64_t place = index.data[indexOffset];
    const bool indexIsInRange = place >= 0 && place < static_cast<int64_t>(picked.sizes[dim]);
    assert(indexIsInRange);
    if (!indexIsInRange) return;
    op(plain.data + plainOffset, picked.data + pickedOffset + place * picked.strides[dim]);
  }
}

template <typename T, typename IndexType>
TensorInfo<T, IndexType> uncollapsed(const THRawTensor* tensor) {
  THLayout layout{THMax(tensor->nDimension, 1)};
  THArgCheck(layout.dims <= MAX_CUTORCH_DIMS, 2, CUTORCH_DIM_WARNING);
  std::copy_n(tensor->size, layout.dims, layout.size);
  std::copy_n(tensor->stride, layout.dims, layout.stride);
  return {static_cast<T*>(THRawTensor_data(tensor)), layout};
}

template <template <typename> class Op, typename T>
void applyAtPicked(THCState* state, THRawTensor* plain, THRawTensor* picked, THRawTensor* index,
                   int dim) {
  const int64_t count = THRawTensor_nElement(index);
  if (count == 0) return;
  const auto launch = [&]<typename IndexType, int Dims>() {
    const unsigned blocks = std::min<int64_t>((count - 1) / kScatterThreads + 1, INT32_MAX);
    kernelScatterGather<Dims><<<blocks, kScatterThreads, 0, THCState_getCurrentStream(state)>>>(
        Op<T>{}, uncollapsed<T, IndexType>(plain), uncollapsed<T, IndexType>(picked),
        uncollapsed<int64_t, IndexType>(index), dim, static_cast<IndexType>(count));
  };
  if (!THCRawTensor_canUse32BitIndexMath(plain) || !THCRawTensor_canUse32BitIndexMath(picked) ||
      !THCRawTensor_canUse32BitIndexMath(index)) {
    launch.template operator()<uint64_t, -1>();
  } else if (index->nDimension <= 1) {
    launch.template operator()<uint32_t, 1>();
  } else if (index->nDimension == 2) {
    launch.template operator()<uint32_t, 2>();
  } else {
    launch.template operator()<uint32_t, -1>();
  }
  THCudaCheck(cudaGetLastError());
}

}  // namespace thc

#include "generic/THCTensorScatterGather.cu"

#include "THCGenerateAllTypes.h"
