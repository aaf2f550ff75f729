// TH's rules for arguments and results, for the steps of a tour that do not change behaviour yet.
#pragma once

#include <ATen/core/Tensor.h>

#include "common/outputs.h"

namespace atenport::as_th {

inline void check_same_type(const char* op, const at::Tensor& tensor, const at::Tensor& other) {
  TORCH_CHECK(tensor.dtype() == other.dtype(), op, ": expected ", tensor.dtype(), " but got ",
              other.dtype());
  check_device(op, other, tensor.device());
}

// A fresh result is contiguous. `out` is resized, and not checked for overlap.
inline at::Tensor result(const char* op, const at::Tensor& out, const at::Tensor& self,
                         at::IntArrayRef sizes) {
  if (!out.defined()) return self.new_empty(sizes);
  check_same_type(op, self, out);
  if (out.sizes() == sizes) return out;
  TORCH_CHECK(!out.is_same(self), op, ": self cannot hold a result of shape ", sizes);
  return out.resize_(sizes);
}

}  // namespace atenport::as_th
