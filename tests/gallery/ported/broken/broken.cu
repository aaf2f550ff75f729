#include <c10/cuda/CUDAStream.h>

#include "broken.h"

template <class Functor>
__global__ void fill_kernel(int8_t* out, int64_t count, Functor functor) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) out[i] = functor(i);
}

template <class Functor>
void fill(int8_t* out, int64_t count, Functor functor) {
  const cudaStream_t stream = c10::cuda::getCurrentCUDAStream();
  fill_kernel<<<(count + 255) / 256, 256, 0, stream>>>(out, count, functor);
}

[[maybe_unused]] static const auto kAdd = Cuda<Add>::fill = fill<Add>;
[[maybe_unused]] static const auto kTriu = Cuda<Triu>::fill = fill<Triu>;
