// TH/THTensorMath.h for CUDA tensors of every type but half, and the questions about devices.
#pragma once

#include "TH/THTensorMath.h"
#include "THCTensor.h"

// The device that holds the tensor's elements, or -1 if it has none.
THC_API int THCRawTensor_getDevice(const THRawTensor* self);
// Whether each tensor that has elements is on the current device.
THC_API int THCRawTensor_checkGPU(unsigned count, va_list tensors);

#define THCAssertSameGPU(same) \
  ((same) ? (void)0 : THError("arguments are located on different GPUs"))

#include "generic/THCTensorDevice.h"

#include "THCGenerateAllTypes.h"

#define THMath_(NAME) THCTensor_(NAME)
#define THMathTensor THCTensor
#define THMathStorage THCStorage
#define THMathIndex THCudaLongTensor
#define TH_MATH_IS_CUDA 1
#define TH_MATH_STATE_PARAMETER THC_UNUSED_STATE,
#define TH_MATH_STATE state,

TH_BEGIN_DEFAULTS
#define THC_GENERIC_FILE "TH/generic/THTensorMath.h"
#include "THCGenerateIntTypes.h"
#define THC_GENERIC_FILE "TH/generic/THTensorMath.h"
#include "THCGenerateFloatType.h"
#define THC_GENERIC_FILE "TH/generic/THTensorMath.h"
#include "THCGenerateDoubleType.h"
TH_END_DEFAULTS

#undef THMath_
#undef THMathTensor
#undef THMathStorage
#undef THMathIndex
#undef TH_MATH_IS_CUDA
#undef TH_MATH_STATE_PARAMETER
#undef TH_MATH_STATE
