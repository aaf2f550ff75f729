#include "THCApply.cuh"
#include "THCNumerics.cuh"
#include "THCTensorBorrowed.h"
#include "THCTensorSubDiv.h"

template <typename T>
struct TensorDivConstantOp {
  T value;

  __device__ void operator()(T* out, T* in) const { *out = THCNumerics<T>::div(*in, value); }
};

template <typename T>
struct TensorDivOp {
  __device__ void operator()(T* out, T* a, T* b) const { *out = THCNumerics<T>::div(*a, *b); }
};

#include "generic/THCTensorSubDiv.cu"

#include "THCGenerateAllTypes.h"
