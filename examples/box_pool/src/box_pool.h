#pragma once

#include <ATen/ATen.h>

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__
#else
#define HOST_DEVICE
#endif

// One row of the boxes tensor.
struct Box {
  int64_t image, left, top, right, bottom;

  HOST_DEVICE int64_t area() const { return (right - left) * (bottom - top); }
};

at::Tensor box_pool_forward_cuda(const at::Tensor& features, const at::Tensor& boxes);
at::Tensor box_pool_backward_cuda(const at::Tensor& grad_output, const at::Tensor& boxes,
                                  int64_t batch, int64_t height, int64_t width);
