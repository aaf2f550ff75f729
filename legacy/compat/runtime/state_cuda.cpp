// The one THCState, and what at::Context used to say about the current device.
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include "THC/THC.h"

namespace {

// It is constant, so it is ready before any initialiser of the extension runs.
constinit THCState theState{
    [] { return c10::cuda::getCurrentCUDAStream().stream(); },
    [](size_t bytes) {
      at::globalContext().lazyInitDevice(at::kCUDA);
      return c10::cuda::CUDACachingAllocator::raw_alloc(bytes);
    },
    [](void* pointer) { c10::cuda::CUDACachingAllocator::raw_delete(pointer); },
};

}  // namespace

// torch used to export this, for `extern THCState* state`. Some extensions define their own.
__attribute__((weak)) THCState* state = &theState;

THCState* atenport_thc_state() {
  return &theState;
}

extern "C" cudaStream_t atenport_current_stream() {
  return theState.currentStream();
}

extern "C" cudaDeviceProp* atenport_device_properties() {
  return at::cuda::getCurrentDeviceProperties();
}

cudaDeviceProp* THCState_getCurrentDeviceProperties(THCState*) {
  return atenport_device_properties();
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
