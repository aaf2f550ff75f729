#include "THCApply.cuh"
#include "THCTensorTriangular.h"

// A pointwise functor is not told which element it has, so this one works out the row and column
// from the output's address. The input's would not do: an expanded input has one address for many
// elements.
template <typename T, bool Upper>
struct TensorTriOp {
  const T* start;
  int64_t rowStride, columnStride, k;

  __device__ bool keeps(const T* out) const {
    const int64_t offset = out - start;
    int64_t row, column;
    if (rowStride > columnStride) {
      row = offset / rowStride;
      column = offset % rowStride / columnStride;
    } else {
      column = offset / columnStride;
      row = offset % columnStride / rowStride;
    }
    return Upper ? column - row >= k : column - row <= k;
  }

  __device__ void operator()(T* out, T* in) const { *out = keeps(out) ? *in : T{}; }
  __device__ void operator()(T* self) const {
    if (!keeps(self)) *self = T{};
  }
};

#include "generic/THCTensorTriangular.cu"

#include "THCGenerateAllTypes.h"
