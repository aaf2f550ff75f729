#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include "kernel.h"

namespace atenport::cuda {

template <class T>
__global__ void triu_all(const __grid_constant__ Triu call) {
  const int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= call.numel) return;
  const int64_t line = index / call.columns, column = index % call.columns;
  auto element = [=](const Lines& lines) -> T& {
    return static_cast<T*>(lines.data)[lines.start(line) + column * lines.step];
  };
  element(call.out) = column - line % call.rows >= call.diagonal ? element(call.self) : T{};
}

void triu(const Triu& call) {
  constexpr int kThreads = 256;
  const int64_t blocks = (call.numel + kThreads - 1) / kThreads;
  AT_DISPATCH_ALL_TYPES(call.dtype, "triu", [&] {
    triu_all<scalar_t><<<blocks, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(call);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

ATENPORT_KERNEL(triu_kernel, cuda, triu);

}  // namespace atenport::cuda
