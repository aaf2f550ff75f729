// The CUDA runtime's host interface. It compiles as C11 and as C++; kernels include THCApply.cuh.
#pragma once

#include "TH/TH.h"
#include "THCBlas.h"
#include "THCGeneral.h"
#include "THCStorage.h"
#include "THCTensor.h"
#include "THCTensorMath.h"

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
