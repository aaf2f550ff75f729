#include <ATen/ATen.h>
#include <ATen/ceil_div.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

#include <ATen/cuda/Atomic.cuh>

template <typename T>
using Matrix = at::PackedTensorAccessor64<T, 2>;

const int64_t THREADS = 128;

template <typename T>
__global__ void forward_kernel(const Matrix<T> rows, Matrix<T> sums) {
  const int64_t place = blockIdx.x * THREADS + threadIdx.x;
  const int64_t row = place / sums.size(1), i = place % sums.size(1);
  if (row >= sums.size(0)) return;
  for (int64_t k = 0; k <= rows.size(1) - sums.size(1); k++) sums[row][i] += rows[row][i + k];
}

// Windows overlap, so several threads add to one element.
template <typename T>
__global__ void backward_kernel(const Matrix<T> grad_sums, Matrix<T> grad_rows) {
  const int64_t place = blockIdx.x * THREADS + threadIdx.x;
  const int64_t row = place / grad_sums.size(1), i = place % grad_sums.size(1);
  if (row >= grad_sums.size(0)) return;
  for (int64_t k = 0; k <= grad_rows.size(1) - grad_sums.size(1); k++) {
    gpuAtomicAdd(&grad_rows[row][i + k], grad_sums[row][i]);
  }
}

void forward_cuda(const at::Tensor& rows, at::Tensor& sums) {
  if (sums.numel() == 0) return;
  const c10::cuda::CUDAGuard guard(rows.device());
  const int blocks = at::ceil_div(sums.numel(), THREADS);
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(rows.scalar_type(), "forward_cuda", [&] {
    forward_kernel<<<blocks, THREADS, 0, at::cuda::getCurrentCUDAStream()>>>(
        rows.packed_accessor64<scalar_t, 2>(), sums.packed_accessor64<scalar_t, 2>());
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

void backward_cuda(const at::Tensor& grad_sums, at::Tensor& grad_rows) {
  if (grad_sums.numel() == 0) return;
  const c10::cuda::CUDAGuard guard(grad_sums.device());
  const int blocks = at::ceil_div(grad_sums.numel(), THREADS);
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(grad_sums.scalar_type(), "backward_cuda", [&] {
    backward_kernel<<<blocks, THREADS, 0, at::cuda::getCurrentCUDAStream()>>>(
        grad_sums.packed_accessor64<scalar_t, 2>(), grad_rows.packed_accessor64<scalar_t, 2>());
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}
