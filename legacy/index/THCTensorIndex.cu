#include "THCBits.cuh"
#include "THCIndexApply.cuh"
#include "THCTensorIndex.h"
#include "THIndexChecks.h"

template <typename T>
struct TensorIndexFillOp {
  T value;

  __device__ void operator()(T* out) const { *out = value; }
};

template <typename T>
struct TensorIndexCopyOp {
  __device__ void operator()(T* out, T* in) const { *out = *in; }
};

#include "generic/THCTensorIndex.cu"

#include "THCGenerateAllTypes.h"
