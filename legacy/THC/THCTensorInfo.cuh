// A tensor as a kernel argument, and the way from an element's number to its offset.
#pragma once

#include "TH/THLayout.h"

#define MAX_CUTORCH_DIMS 25
#define CUTORCH_DIM_WARNING "the tensors differ in size, or one has more than 25 dimensions"

template <typename T, typename IndexType>
struct TensorInfo {
  TensorInfo(T* start, const THLayout& layout) : data(start), dims(layout.dims) {
    THAssert(dims <= MAX_CUTORCH_DIMS);
    for (int d = 0; d < dims; d++) {
      sizes[d] = static_cast<IndexType>(layout.size[d]);
      strides[d] = static_cast<IndexType>(layout.stride[d]);
    }
  }

  T* data;
  IndexType sizes[MAX_CUTORCH_DIMS] = {};
  IndexType strides[MAX_CUTORCH_DIMS] = {};
  int dims;
};

// One division for each dimension but the outermost. A `Dims` known at compile time unrolls the
// loop; -1 reads the count from the tensor.
template <typename T, typename IndexType, int Dims>
struct IndexToOffset {
  static __host__ __device__ __forceinline__ IndexType get(IndexType linearId,
                                                           const TensorInfo<T, IndexType>& info) {
    IndexType offset = 0;
    for (int d = (Dims > 0 ? Dims : info.dims) - 1; d > 0; d--) {
      offset += linearId % info.sizes[d] * info.strides[d];
      linearId /= info.sizes[d];
    }
    return offset + linearId * info.strides[0];
  }
};
