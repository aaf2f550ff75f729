#include "THCApply.cuh"
#include "THCNumerics.cuh"
#include "THCTensorAddc.h"

template <typename T>
struct TensorAddCMulOp {
  T value;

  __device__ void operator()(T* out, T* a, T* b) const {
    using N = THCNumerics<T>;
    *out = N::add(*out, N::mul(value, N::mul(*a, *b)));
  }
};

// Divides first, where the CPU multiplies first: for integers the answers differ.
template <typename T>
struct TensorAddCDivOp {
  T value;

  __device__ void operator()(T* out, T* a, T* b) const {
    using N = THCNumerics<T>;
    *out = N::add(*out, N::mul(value, N::div(*a, *b)));
  }
};

#include "generic/THCTensorAddc.cu"

#include "THCGenerateAllTypes.h"
