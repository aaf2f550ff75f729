#pragma once

#include <ATen/core/TensorBase.h>
#include <c10/core/DeviceGuard.h>

#include <algorithm>

// Both tensors have the dims matrix, row and column, and at least one element.
void triu_cpu(const at::TensorBase& out, const at::TensorBase& self, int64_t diagonal);
// Weak, so that it is null in a build with no CUDA file.
[[gnu::weak]] void triu_cuda(const at::TensorBase& out, const at::TensorBase& self,
                             int64_t diagonal);

inline void triu_kernel(const at::TensorBase& out, const at::TensorBase& self, int64_t diagonal) {
  diagonal = std::clamp(diagonal, -self.size(1), self.size(2));  // So that no sum overflows.
  if (self.is_cpu()) return triu_cpu(out, self, diagonal);
  TORCH_CHECK(self.is_cuda() && triu_cuda, "triu was built with no kernel for ", self.device());
  const c10::DeviceGuard guard(self.device());
  triu_cuda(out, self, diagonal);
}
