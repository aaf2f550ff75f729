#include <ATen/Dispatch.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include "kernel.h"

template <class T>
__global__ void triu_all(at::PackedTensorAccessor64<T, 3> out,
                         const at::PackedTensorAccessor64<const T, 3> self, int64_t diagonal) {
  const int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int64_t line = index / self.size(2), column = index % self.size(2);
  const int64_t matrix = line / self.size(1), row = line % self.size(1);
  if (matrix >= self.size(0)) return;
  out[matrix][row][column] = column - row >= diagonal ? self[matrix][row][column] : T{};
}

void triu_cuda(const at::TensorBase& out, const at::TensorBase& self, int64_t diagonal) {
  constexpr int kThreads = 256;
  const int64_t blocks = (self.numel() + kThreads - 1) / kThreads;
  AT_DISPATCH_ALL_TYPES(self.scalar_type(), "triu", [&] {
    triu_all<scalar_t><<<blocks, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(
        out.packed_accessor64<scalar_t, 3>(), self.packed_accessor64<const scalar_t, 3>(),
        diagonal);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}
