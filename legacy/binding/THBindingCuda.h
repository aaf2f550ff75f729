// Makes TH_FUNCTION and TH_LIBRARY_IMPL mean THC's functions and CUDA.
#pragma once

#include "THBinding.h"
#include "THC/THC.h"

#define TH_BACKEND th::Backend::CUDA

// clang-format off
#define TH_INT_INSTANCES(NAME)                    \
  TH_INSTANCE(Byte, THCudaByteTensor_##NAME),     \
  TH_INSTANCE(Char, THCudaCharTensor_##NAME),     \
  TH_INSTANCE(Short, THCudaShortTensor_##NAME),   \
  TH_INSTANCE(Int, THCudaIntTensor_##NAME),       \
  TH_INSTANCE(Long, THCudaLongTensor_##NAME)
#define TH_FLOAT_INSTANCES(NAME)                  \
  TH_INSTANCE(Half, THCudaHalfTensor_##NAME),     \
  TH_INSTANCE(Float, THCudaTensor_##NAME),        \
  TH_INSTANCE(Double, THCudaDoubleTensor_##NAME)
// clang-format on
