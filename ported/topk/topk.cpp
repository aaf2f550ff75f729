// topk. The results are always sorted, and equal elements come in the order of their positions. So
// every device gives the same answer, which ATen leaves open.
#include "common/registration.h"

#include "topk/topk.h"

#include <c10/core/DeviceGuard.h>

#include "common/outputs.h"

namespace atenport {
namespace {

using at::Tensor;

Selection selection_of(const Tensor& self, const Tensor& values, const Tensor& indices, int64_t dim,
                       bool largest) {
  const int64_t size = self.element_size();
  Selection call{self.scalar_type(), {3, size}, {1, {size}}, 1, largest};
  call.slices.address = {reinterpret_cast<int64_t>(self.const_data_ptr()),
                         reinterpret_cast<int64_t>(values.mutable_data_ptr()),
                         reinterpret_cast<int64_t>(indices.mutable_data_ptr())};
  for (int64_t d = 0; d < self.dim(); ++d) {
    const Dim own{self.size(d),
                  {self.stride(d) * size, values.stride(d) * size,
                   indices.stride(d) * int64_t{sizeof(int64_t)}}};
    (d == dim ? call.along : call.slices.dims.emplace_back()) = own;
  }
  if (self.dim() > 0) call.k = values.size(dim);
  call.slices.coalesce();
  return call;
}

// An undefined result is made afresh.
std::tuple<Tensor, Tensor> select(const Tensor& values_out, const Tensor& indices_out,
                                  const Tensor& self, const c10::SymInt& k, int64_t dim,
                                  bool largest) {
  const char* op = "topk";
  dim = c10::maybe_wrap_dim(dim, self.dim());
  const c10::SymInt length = self.dim() ? self.sym_size(dim) : 1;
  TORCH_SYM_CHECK(k.sym_ge(0) & k.sym_le(length), op, ": k is ", k,
                  ", which is out of range for a dimension of size ", length);
  const at::ScalarType dtype = self.scalar_type();
  TORCH_CHECK(dtype == at::kByte || (c10::isIntegralType(dtype, false) && self.is_signed()) ||
                  (self.is_floating_point() && self.element_size() > 1),
              op, " does not support ", dtype);
  c10::SymDimVector sizes(self.sym_sizes());
  if (!sizes.empty()) sizes[dim] = k;

  const c10::DeviceGuard guard(self.device());
  const at::TensorOptions longs = self.options().dtype(at::kLong);
  if (indices_out.defined()) check_output(op, indices_out, longs);
  // A result that is the input has to keep its elements until they are read.
  const auto holds_input = [&](const Tensor& out) { return out.defined() && out.is_same(self); };
  const Tensor kept = holds_input(values_out) || holds_input(indices_out) ? self.clone() : self;
  const Tensor values = contiguous_output(op, values_out, sizes, self.options());
  const Tensor indices = contiguous_output(op, indices_out, sizes, longs);
  if (self.is_meta() || values.numel() == 0) return {values, indices};

  const Tensor input = values_out.defined() ? safe_from(indices, safe_from(values, kept)) : kept;
  selection_kernel.on(self.device())(selection_of(input, values, indices, dim, largest));
  return {values, indices};
}

std::tuple<Tensor, Tensor> topk(const Tensor& self, c10::SymInt k, int64_t dim, bool largest,
                                bool /*sorted*/) {
  return select({}, {}, self, k, dim, largest);
}

std::tuple<Tensor&, Tensor&> topk_out(const Tensor& self, c10::SymInt k, int64_t dim, bool largest,
                                      bool /*sorted*/, Tensor& values, Tensor& indices) {
  select(values, indices, self, k, dim, largest);
  return {values, indices};
}

Tensor self_gradient(const Tensor& grad, const Saved& saved) {
  return grad.new_zeros_symint(saved.sizes("self"))
      .scatter(saved["dim"].toInt(), saved.tensor("indices"), grad);
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<topk>(library, "topk", {{"self", {"indices"}, self_gradient}});
  implement<topk_out>(library, "topk.values");
}

}  // namespace atenport
