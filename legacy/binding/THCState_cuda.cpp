#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>

#include "THBindingCuda.h"

THCState* th::cudaState() {
  static THCState state{
      [] { return c10::cuda::getCurrentCUDAStream().stream(); },
      [](size_t bytes) { return c10::cuda::CUDACachingAllocator::raw_alloc(bytes); },
      [](void* pointer) { c10::cuda::CUDACachingAllocator::raw_delete(pointer); },
  };
  return &state;
}
