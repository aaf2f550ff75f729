// THCState, device memory and CUDA error checks.
#pragma once

#include <cuda_runtime_api.h>

#include "TH/THRawStorage.h"

#define THC_API TH_EXTERNC

// Every THC function takes the state first, whether it needs it or not.
#define THC_UNUSED_STATE THCState* state __attribute__((unused))

// What the host application lends to THC. Each hook acts on the current device. A NULL hook, as in
// a zeroed state, means the default stream, cudaMalloc or cudaFree.
typedef struct THCState {
  cudaStream_t (*currentStream)(void);
  void* (*deviceMalloc)(size_t bytes);  // raises on failure
  void (*deviceFree)(void* pointer);    // must be safe while the current stream still uses it
} THCState;

THC_API cudaStream_t THCState_getCurrentStream(THCState* state);
THC_API struct cudaDeviceProp* THCState_getCurrentDeviceProperties(THCState* state);
THC_API void* THCudaMalloc(THCState* state, size_t bytes);
THC_API void THCudaFree(THCState* state, void* pointer);

// Its context is the THCState.
THC_API const THAllocator THCDeviceAllocator;

#define THCudaCheck(status) THCudaCheckAt(status, __FILE__, __LINE__)
THC_API void THCudaCheckAt(cudaError_t status, const char* file, int line);
