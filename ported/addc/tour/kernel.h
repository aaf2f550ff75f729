#pragma once

#include <ATen/TensorIterator.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/Scalar.h>

// Operands: the result, self, tensor1, tensor2.
void addcdiv_cpu(at::TensorIteratorBase& iter, const c10::Scalar& value);
// Weak, so that it is null in a build with no CUDA file.
[[gnu::weak]] void addcdiv_cuda(at::TensorIteratorBase& iter, const c10::Scalar& value);

inline void addcdiv_kernel(at::TensorIteratorBase& iter, const c10::Scalar& value) {
  const c10::Device device = iter.device();
  if (device.is_cpu()) return addcdiv_cpu(iter, value);
  TORCH_CHECK(device.is_cuda() && addcdiv_cuda, "addcdiv was built with no kernel for ", device);
  const c10::DeviceGuard guard(device);
  addcdiv_cuda(iter, value);
}
