// Rounding for grid sizes, and the warp helpers that ATen still has.
#pragma once

#ifdef __CUDACC__
#include <ATen/cuda/DeviceUtils.cuh>
#else
#include <cuda_runtime_api.h>
#endif

template <typename T>
__host__ __device__ inline T THCCeilDiv(T dividend, T divisor) {
  return (dividend + divisor - 1) / divisor;
}

template <typename T>
__host__ __device__ inline T THCRoundUp(T value, T step) {
  return THCCeilDiv(value, step) * step;
}
