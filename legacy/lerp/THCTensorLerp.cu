#include "THCApply.cuh"
#include "THCNumerics.cuh"
#include "THCTensorLerp.h"

template <typename T>
struct TensorLerpOp {
  T weight;

  __device__ void operator()(T* out, T* start, T* end) const {
    using N = THCNumerics<T>;
    *out = N::add(*start, N::mul(weight, N::sub(*end, *start)));
  }
};

#include "generic/THCTensorLerp.cu"

#include "THCGenerateFloatTypes.h"
