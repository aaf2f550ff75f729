#include "THCApply.cuh"
#include "THCNumerics.cuh"
#include "THCTensorArithmetic.h"

// A tensor with a number. The shorter call of each functor is its in-place form.

template <typename T>
struct TensorAddConstantOp {
  T value;

  __device__ void operator()(T* out, T* in) const { *out = THCNumerics<T>::add(*in, value); }
  __device__ void operator()(T* self) const { (*this)(self, self); }
};

template <typename T>
struct TensorMulConstantOp {
  T value;

  __device__ void operator()(T* out, T* in) const { *out = THCNumerics<T>::mul(*in, value); }
  __device__ void operator()(T* self) const { (*this)(self, self); }
};

#include "generic/THCTensorPairwise.cu"

#include "THCGenerateAllTypes.h"
