// What THC asks of torch and of CUDA about the current device.
#include "THCState.h"

#include <ATen/Context.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>

#include "THBindingCuda.h"

constinit THCState THCState_ofTorch{
    [] { return c10::cuda::getCurrentCUDAStream().stream(); },
    [](size_t bytes) {
      at::globalContext().lazyInitDevice(at::kCUDA);
      return c10::cuda::CUDACachingAllocator::raw_alloc(bytes);
    },
    [](void* pointer) { c10::cuda::CUDACachingAllocator::raw_delete(pointer); },
};

THCState* th::cudaState() {
  return &THCState_ofTorch;
}

cudaDeviceProp* THCState_getCurrentDeviceProperties(THCState*) {
  return at::cuda::getCurrentDeviceProperties();
}

int THCRawTensor_getDevice(const THRawTensor* self) {
  if (!self->storage->data) return -1;
  cudaPointerAttributes attributes;
  THCudaCheck(cudaPointerGetAttributes(&attributes, self->storage->data));
  return attributes.device;
}

int THCRawTensor_checkGPU(unsigned count, va_list tensors) {
  for (unsigned i = 0; i < count; i++) {
    const THRawTensor* tensor = va_arg(tensors, const THRawTensor*);
    const int device = tensor ? THCRawTensor_getDevice(tensor) : -1;
    if (device != -1 && device != c10::cuda::current_device()) return 0;
  }
  return 1;
}
