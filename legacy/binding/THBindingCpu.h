// Makes TH_FUNCTION and TH_LIBRARY_IMPL mean TH's functions and the CPU.
#pragma once

#include "THBinding.h"

#define TH_BACKEND th::Backend::CPU

// clang-format off
#define TH_INT_INSTANCES(NAME)                \
  TH_INSTANCE(Byte, THByteTensor_##NAME),     \
  TH_INSTANCE(Char, THCharTensor_##NAME),     \
  TH_INSTANCE(Short, THShortTensor_##NAME),   \
  TH_INSTANCE(Int, THIntTensor_##NAME),       \
  TH_INSTANCE(Long, THLongTensor_##NAME)
#define TH_FLOAT_INSTANCES(NAME)              \
  TH_INSTANCE(Float, THFloatTensor_##NAME),   \
  TH_INSTANCE(Double, THDoubleTensor_##NAME)
// clang-format on
