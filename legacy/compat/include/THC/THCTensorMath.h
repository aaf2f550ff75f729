// TH/THTensorMath.h for CUDA tensors of every type but half, and the questions about devices.
#pragma once

#include <stdarg.h>

#include "../TH/THTensorMath.h"

#include "../../../THC/THC.h"

// The device that holds the tensor's elements, or -1 if it has none.
THC_API int THCRawTensor_getDevice(const THRawTensor* self);
// Whether each tensor that has elements is on the current device.
THC_API int THCRawTensor_checkGPU(unsigned count, va_list tensors);

#include "generic/THCTensorDevice.h"

#include "../../../THC/THCGenerateAllTypes.h"

#define THMath_(NAME) THCTensor_(NAME)
#define THMathTensor THCTensor
#define THMathStorage THCStorage
#define THMathIndex THCudaLongTensor
#define TH_MATH_IS_CUDA 1
#define TH_MATH_STATE_PARAMETER THC_UNUSED_STATE,
#define TH_MATH_STATE state,

#define THC_GENERIC_FILE "TH/generic/THTensorMath.h"
#include "../../../THC/THCGenerateIntTypes.h"
#define THC_GENERIC_FILE "TH/generic/THTensorMath.h"
#include "../../../THC/THCGenerateFloatType.h"
#define THC_GENERIC_FILE "TH/generic/THTensorMath.h"
#include "../../../THC/THCGenerateDoubleType.h"

#undef THMath_
#undef THMathTensor
#undef THMathStorage
#undef THMathIndex
#undef TH_MATH_IS_CUDA
#undef TH_MATH_STATE_PARAMETER
#undef TH_MATH_STATE
