#include "THCApply.cuh"
#include "THCNumerics.cuh"
#include "THCTensorArithmetic.h"

// A tensor with a tensor. The shorter call of each functor is its in-place form.

template <typename T>
struct TensorCAddOp {
  T alpha;

  __device__ void operator()(T* out, T* a, T* b) const {
    *out = THCNumerics<T>::add(*a, THCNumerics<T>::mul(alpha, *b));
  }
  __device__ void operator()(T* self, T* b) const { (*this)(self, self, b); }
};

template <typename T>
struct TensorMulOp {
  __device__ void operator()(T* out, T* a, T* b) const { *out = THCNumerics<T>::mul(*a, *b); }
  __device__ void operator()(T* self, T* b) const { (*this)(self, self, b); }
};

#include "generic/THCTensorPointwise.cu"

#include "THCGenerateAllTypes.h"
