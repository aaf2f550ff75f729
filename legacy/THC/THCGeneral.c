#include "THCGeneral.h"

cudaStream_t THCState_getCurrentStream(THCState* state) {
  return state->currentStream ? state->currentStream() : NULL;
}

void* THCudaMalloc(THCState* state, size_t bytes) {
  if (state->deviceMalloc) return state->deviceMalloc(bytes);
  void* pointer = NULL;
  THCudaCheck(cudaMalloc(&pointer, bytes));
  return pointer;
}

// It runs while errors unwind, so it raises none of its own.
void THCudaFree(THCState* state, void* pointer) {
  if (!pointer) return;
  if (state->deviceFree) {
    state->deviceFree(pointer);
  } else {
    cudaFree(pointer);
  }
}

void THCudaCheckAt(cudaError_t status, const char* file, int line) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would be blamed for it
  THError("CUDA error %d (%s) at %s:%d", (int)status, cudaGetErrorString(status), file, line);
}

static void* deviceRealloc(void* state, void* data, ptrdiff_t oldBytes, ptrdiff_t newBytes) {
  void* moved = newBytes ? THCudaMalloc(state, newBytes) : NULL;
  const ptrdiff_t kept = THMin(oldBytes, newBytes);
  const cudaError_t status = kept ? cudaMemcpyAsync(moved, data, kept, cudaMemcpyDeviceToDevice,
                                                    THCState_getCurrentStream(state))
                                  : cudaSuccess;
  THCudaFree(state, status == cudaSuccess ? data : moved);
  THCudaCheck(status);
  return moved;
}

static void deviceFree(void* state, void* data) {
  THCudaFree(state, data);
}

const THAllocator THCDeviceAllocator = {deviceRealloc, deviceFree};
