// For the front ends of ops that single out one dim, and whose result has the input's shape.
#pragma once

#include <ATen/MemoryOverlap.h>

#include "common/layout.h"
#include "common/outputs.h"

namespace atenport {

// `self` if it is `out` or lies apart from it. A dense partial overlap raises, as in ATen, and any
// other gives a copy.
inline at::Tensor same_or_apart(const at::Tensor& out, const at::Tensor& self) {
  if (is_same_view(out, self)) return self;
  at::assert_no_partial_overlap(out, self);
  return safe_from(out, self);
}

// `dim`, and the layout of all other dims. The operands are `out`, then `self`.
inline std::pair<Dim, Layout> single_out(const at::Tensor& out, const at::Tensor& self,
                                         int64_t dim) {
  const int64_t item_size = out.element_size();
  Dim chosen{1, {item_size, item_size}};
  Layout others{2, item_size};
  others.address = {reinterpret_cast<int64_t>(out.mutable_data_ptr()),
                    reinterpret_cast<int64_t>(self.const_data_ptr())};
  for (int64_t d = 0; d < out.dim(); ++d) {
    if (out.size(d) == 1) continue;
    const Dim own{out.size(d), {out.stride(d) * item_size, self.stride(d) * item_size}};
    (d == dim ? chosen : others.dims.emplace_back()) = own;
  }
  if (others.dims.empty()) others.dims.push_back(Dim{1, {item_size, item_size}});
  others.coalesce();
  return {chosen, others};
}

}  // namespace atenport
