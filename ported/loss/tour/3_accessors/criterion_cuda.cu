#include <ATen/Dispatch.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include "criterion.h"

template <class T>
__global__ void visit_all(OneTarget<T> visit, int64_t count) {
  const int64_t number = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const bool is_in_range = number >= count || visit(number);
  CUDA_KERNEL_ASSERT(is_in_range);
}

void criterion_cuda(const Criterion& call) {
  constexpr int kThreads = 256;
  const int64_t count = call.targets.numel(), blocks = (count + kThreads - 1) / kThreads;
  AT_DISPATCH_FLOATING_TYPES(call.scores.scalar_type(), "nll_loss", [&] {
    visit_all<<<blocks, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(OneTarget<scalar_t>(call),
                                                                          count);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}
