#include "THCApply.cuh"
#include "THCBits.cuh"
#include "THCTensorMasked.h"

template <typename T>
struct TensorMaskedFillOp {
  T value;

  __device__ void operator()(T* out, uint8_t* mask) const {
    if (*mask) *out = value;
  }
};

#include "generic/THCTensorMasked.cu"

#include "THCGenerateAllTypes.h"
