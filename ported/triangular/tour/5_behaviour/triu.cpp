#include <ATen/core/Tensor.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#define AT_PER_OPERATOR_HEADERS  // Or the headers below would include every op, and take longer.
#include <ATen/MemoryOverlap.h>
#include <ATen/native/Resize.h>

#include "../4_by_index/kernel.h"

namespace {

using at::Tensor;

Tensor triu_out(const Tensor& self, c10::SymInt diagonal, const Tensor& out) {
  TORCH_CHECK(self.dim() >= 2, "triu: input tensor must have at least 2 dimensions");
  TORCH_CHECK(out.dtype() == self.dtype() && out.device() == self.device(),
              "triu: out must have the dtype and the device of self");
  at::native::resize_output(out, self.sizes());
  at::assert_no_internal_overlap(out);
  if (out.numel() == 0) return out;

  const Tensor input = out.is_alias_of(self) && !out.is_set_to(self) ? self.clone() : self;
  // reshape gives a view if the batch dims merge into one, and else a copy.
  const Tensor matrices = out.reshape({-1, self.size(-2), self.size(-1)});
  triu_kernel(matrices, input.reshape(matrices.sizes()), diagonal.expect_int());
  if (!matrices.is_alias_of(out)) out.copy_(matrices.view(out.sizes()));
  return out;
}

Tensor functional(const Tensor& self, c10::SymInt diagonal) {
  return triu_out(self, diagonal, self.new_empty(self.sizes()));
}

Tensor in_place(const Tensor& self, c10::SymInt diagonal) {
  return triu_out(self, diagonal, self);
}

}  // namespace

TORCH_LIBRARY_IMPL(TORCH_EXTENSION_NAME, CompositeExplicitAutograd, library) {
  library.impl("triu", functional);
  library.impl("triu_", in_place);
  library.impl("triu.out", triu_out);
}

// Without these, backward would only warn, and autograd would not notice a write.
TORCH_LIBRARY_FRAGMENT(TORCH_EXTENSION_NAME, library) {
  using namespace torch::autograd;
  for (const char* name : {"triu", "triu_", "triu.out"}) {
    library.impl(name,
                 torch::dispatch(c10::DispatchKey::Autograd, autogradNotImplementedFallback()));
    library.impl(name, torch::dispatch(c10::DispatchKey::ADInplaceOrView,
                                       autogradNotImplementedInplaceOrViewFallback()));
  }
}
