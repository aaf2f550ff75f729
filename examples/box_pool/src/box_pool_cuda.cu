#include <ATen/ATen.h>
#include <THC/THC.h>

#include <THC/THCAtomics.cuh>
#include <THC/THCDeviceUtils.cuh>

#include "box_pool.h"

THCState* state = at::globalContext().lazyInitCUDA();

const int64_t THREADS = 128;

template <typename T>
__global__ void pool_kernel(const T* features, const int64_t* boxes, int64_t count,
                            int64_t channels, int64_t height, int64_t width, T* output) {
  const int64_t i = blockIdx.x * THREADS + threadIdx.x;
  if (i >= count) return;
  const Box box = reinterpret_cast<const Box*>(boxes)[i / channels];
  const T* plane = features + (box.image * channels + i % channels) * height * width;
  T sum = 0;
  for (int64_t y = box.top; y < box.bottom; y++) {
    for (int64_t x = box.left; x < box.right; x++) sum += plane[y * width + x];
  }
  output[i] = sum / box.area();
}

// Boxes overlap, so several threads may add to one element.
template <typename T>
__global__ void spread_kernel(const T* grad_output, const int64_t* boxes, int64_t count,
                              int64_t channels, int64_t height, int64_t width, T* grad_features) {
  const int64_t i = blockIdx.x * THREADS + threadIdx.x;
  if (i >= count) return;
  const Box box = reinterpret_cast<const Box*>(boxes)[i / channels];
  T* plane = grad_features + (box.image * channels + i % channels) * height * width;
  const T share = grad_output[i] / box.area();
  for (int64_t y = box.top; y < box.bottom; y++) {
    for (int64_t x = box.left; x < box.right; x++) atomicAdd(plane + y * width + x, share);
  }
}

at::Tensor box_pool_forward_cuda(const at::Tensor& features, const at::Tensor& boxes) {
  at::Tensor output = at::empty({boxes.size(0), features.size(1)}, features.options());
  const int64_t count = output.numel();
  if (count == 0) return output;
  const int blocks = THCCeilDiv(count, THREADS);
  cudaStream_t stream = THCState_getCurrentStream(state);
  AT_DISPATCH_FLOATING_TYPES(features.type(), "box_pool_forward_cuda", [&] {
    pool_kernel<<<blocks, THREADS, 0, stream>>>(features.data<scalar_t>(), boxes.data<int64_t>(),
                                                count, features.size(1), features.size(2),
                                                features.size(3), output.data<scalar_t>());
  });
  THCudaCheck(cudaGetLastError());
  return output;
}

at::Tensor box_pool_backward_cuda(const at::Tensor& grad_output, const at::Tensor& boxes,
                                  int64_t batch, int64_t height, int64_t width) {
  AT_ASSERTM(boxes.type().is_cuda(), "boxes must be a CUDA tensor");
  const int64_t channels = grad_output.size(1);
  at::Tensor grad_features = at::zeros({batch, channels, height, width}, grad_output.options());
  const int64_t count = grad_output.numel();
  if (count == 0) return grad_features;
  const int blocks = THCCeilDiv(count, THREADS);
  cudaStream_t stream = THCState_getCurrentStream(state);
  AT_DISPATCH_FLOATING_TYPES(grad_output.type(), "box_pool_backward_cuda", [&] {
    spread_kernel<<<blocks, THREADS, 0, stream>>>(grad_output.data<scalar_t>(),
                                                  boxes.data<int64_t>(), count, channels, height,
                                                  width, grad_features.data<scalar_t>());
  });
  THCudaCheck(cudaGetLastError());
  return grad_features;
}
