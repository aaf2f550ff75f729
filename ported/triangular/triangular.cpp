// triu and tril of a batch of matrices. TensorIterator does not fit: it would merge rows with
// columns, and the result depends on both.
#include "common/registration.h"

#include "triangular.h"

#include <c10/core/DeviceGuard.h>

#include "common/outputs.h"

namespace atenport {
namespace {

using at::Tensor;

enum Side { kLower = -1, kUpper = 1 };

Layout layout_of(const Tensor& out, const Tensor& self, Side side, int64_t diagonal) {
  const int64_t rank = self.dim(), item_size = self.element_size();
  Layout layout{3, item_size};
  layout.address[kOut] = reinterpret_cast<int64_t>(out.mutable_data_ptr());
  layout.address[kSelf] = reinterpret_cast<int64_t>(self.const_data_ptr());
  // Clamped first, so that the ends of int64 cannot overflow.
  layout.address[kHeight] = -side * std::clamp(diagonal, -self.size(-2), self.size(-1));
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t slope = d == rank - 1 ? side : d == rank - 2 ? -side : 0;
    layout.dims.push_back(
        {self.size(d), {out.stride(d) * item_size, self.stride(d) * item_size, slope}});
  }
  layout.coalesce();
  return layout;
}

template <Side side>
Tensor triangle(const Tensor& out, const Tensor& self, c10::SymInt diagonal) {
  const char* op = side == kUpper ? "triu" : "tril";
  TORCH_CHECK(self.dim() >= 2, op, ": input tensor must have at least 2 dimensions, but has ",
              self.dim());
  const c10::DeviceGuard guard(self.device());
  const Tensor result = contiguous_output(op, out, self.sym_sizes(), self.options());
  if (result.is_meta() || result.numel() == 0) return result;

  const bool in_place =
      result.const_data_ptr() == self.const_data_ptr() && result.strides() == self.strides();
  const Tensor input = in_place ? self : safe_from(result, self);
  triangle_kernel.on(self.device())(
      {layout_of(result, input, side, diagonal.expect_int()), in_place});
  return result;
}

template <Side side>
Gradients gradients() {
  return {{"self", {}, [](const Tensor& grad, const Saved& saved) {
             return saved.call(side == kUpper ? "triu" : "tril", {grad, saved["diagonal"]});
           }}};
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<triangle<kUpper>>::functional>(library, "triu", gradients<kUpper>());
  implement<Forms<triangle<kUpper>>::in_place>(library, "triu_", gradients<kUpper>());
  implement<Forms<triangle<kUpper>>::out>(library, "triu.out");
  implement<Forms<triangle<kLower>>::functional>(library, "tril", gradients<kLower>());
  implement<Forms<triangle<kLower>>::in_place>(library, "tril_", gradients<kLower>());
  implement<Forms<triangle<kLower>>::out>(library, "tril.out");
}

}  // namespace atenport
