// THC, and the headers that came with it in an extension's build.
#pragma once

#include "../../../THC/THC.h"

#ifdef ATENPORT_FFI
#include "../TH/TH.h"
#define TH_MORE_IS_CUDA 1
#define THC_GENERIC_FILE "atenport/more_functions.h"
#include "../../../THC/THCGenerateIntTypes.h"
#define THC_GENERIC_FILE "atenport/more_functions.h"
#include "../../../THC/THCGenerateFloatType.h"
#define THC_GENERIC_FILE "atenport/more_functions.h"
#include "../../../THC/THCGenerateDoubleType.h"
#undef TH_MORE_IS_CUDA
#endif

// Old code leans on THC.h for these. Some of the ffi era includes THC.h inside extern "C".
#ifdef __cplusplus
extern "C++" {
#endif
#include <assert.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>
#ifdef __cplusplus
}
#endif
#if defined(__cplusplus) && !defined(ATENPORT_FFI)
#include <ATen/cuda/CUDAContext.h>
#endif

THC_API THCState* atenport_thc_state(void);
