// THC as an extension sees it: the runtime in legacy/THC, and the rest of what old code calls.
#pragma once

#include "../TH/TH.h"

#include "../../../THC/THC.h"
#include "THCBlas.h"
#include "THCTensorMath.h"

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
THC_API cublasHandle_t THCState_getCurrentBlasHandle(THCState* state);
THC_API struct cudaDeviceProp* THCState_getCurrentDeviceProperties(THCState* state);

#define THCublasCheck(status) THCublasCheckAt(status, __FILE__, __LINE__)
THC_API void THCublasCheckAt(cublasStatus_t status, const char* file, int line);

#define THCAssertSameGPU(same) \
  ((same) ? (void)0 : THError("arguments are located on different GPUs"))

// Before PyTorch 1.0, THCudaMalloc took the address of a pointer, and both gave a status.
static inline cudaError_t THCudaMallocInto(THCState* state, void** pointer, size_t bytes) {
  *pointer = THCudaMalloc(state, bytes);
  return cudaSuccess;
}

static inline cudaError_t THCudaFreeWithStatus(THCState* state, void* pointer) {
  THCudaFree(state, pointer);
  return cudaSuccess;
}

#define THC_FOURTH(A, B, C, D, ...) D
#define THCudaMalloc(...) THC_FOURTH(__VA_ARGS__, THCudaMallocInto, THCudaMalloc, )(__VA_ARGS__)
#define THCudaFree THCudaFreeWithStatus
