#include <ATen/core/Tensor.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#define AT_PER_OPERATOR_HEADERS  // Or the headers below would include every op, and take longer.
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/native/CanUse32BitIndexMath.h>
#include <ATen/native/Resize.h>

#include "../3_narrow_index/triple.h"

namespace {

using at::Tensor;

int64_t resolve_dim(at::IntArrayRef sizes, std::optional<int64_t> dim) {
  if (dim) return c10::maybe_wrap_dim(*dim, sizes.size(), /*wrap_scalar=*/false);
  const auto first = std::find(sizes.begin(), sizes.end(), 3);
  TORCH_CHECK(first != sizes.end(), "cross: no dimension of size 3 in the shape ", sizes);
  return first - sizes.begin();
}

Tensor cross_out(const Tensor& self, const Tensor& other, std::optional<int64_t> optional_dim,
                 const Tensor& result) {
  for (const Tensor& tensor : {other, result}) {
    TORCH_CHECK(tensor.dtype() == self.dtype() && tensor.device() == self.device(),
                "cross: all tensors must have one dtype and one device");
  }
  TORCH_CHECK(self.dim() == other.dim(), "cross: inputs must have the same number of dimensions");
  const int64_t dim = resolve_dim(self.sizes(), optional_dim);
  TORCH_CHECK(self.size(dim) == 3 && other.size(dim) == 3, "cross: dimension ", dim,
              " must have length 3");
  at::native::resize_output(result, at::infer_size(self.sizes(), other.sizes()));
  at::assert_no_internal_overlap(result);
  if (result.numel() == 0) return result;

  auto readable = [&](const Tensor& input) {
    at::assert_no_overlap(result, input);
    return (input.is_alias_of(result) ? input.clone() : input).expand_as(result);
  };
  const Tensor a = readable(self), b = readable(other);
  const bool fits_32_bits = at::native::canUse32BitIndexMath(result) &&
                            at::native::canUse32BitIndexMath(a) &&
                            at::native::canUse32BitIndexMath(b);
  cross_kernel(result.device(), {result.scalar_type(), result.numel() / 3, fits_32_bits,
                                 Lines(result, dim), Lines(a, dim), Lines(b, dim)});
  return result;
}

Tensor functional(const Tensor& self, const Tensor& other, std::optional<int64_t> dim) {
  return cross_out(self, other, dim, self.new_empty(at::infer_size(self.sizes(), other.sizes())));
}

}  // namespace

TORCH_LIBRARY_IMPL(TORCH_EXTENSION_NAME, CompositeExplicitAutograd, library) {
  library.impl("cross", functional);
  library.impl("cross.out", cross_out);
}

// Without these, backward would only warn, and autograd would not notice a write.
TORCH_LIBRARY_FRAGMENT(TORCH_EXTENSION_NAME, library) {
  using namespace torch::autograd;
  for (const char* name : {"cross", "cross.out"}) {
    library.impl(name,
                 torch::dispatch(c10::DispatchKey::Autograd, autogradNotImplementedFallback()));
    library.impl(name, torch::dispatch(c10::DispatchKey::ADInplaceOrView,
                                       autogradNotImplementedInplaceOrViewFallback()));
  }
}
