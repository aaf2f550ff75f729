#include <ATen/Dispatch.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include "triple.h"

template <class T, class Index>
__global__ void cross_all(const __grid_constant__ Triples call) {
  const int64_t triple = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (triple < call.count) cross_triple<T>(call, Index(triple));
}

void cross_cuda(const Triples& call) {
  constexpr int kThreads = 256;
  const int64_t blocks = (call.count + kThreads - 1) / kThreads;
  AT_DISPATCH_ALL_TYPES(call.dtype, "cross", [&] {
    auto* kernel = call.fits_32_bits ? cross_all<scalar_t, int32_t> : cross_all<scalar_t, int64_t>;
    kernel<<<blocks, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(call);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}
