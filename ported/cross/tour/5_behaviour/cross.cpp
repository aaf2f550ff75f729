#include "common/registration.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/native/CanUse32BitIndexMath.h>
#include <c10/core/DeviceGuard.h>

#include "../3_narrow_index/triple.h"
#include "common/outputs.h"

namespace atenport {
namespace {

using at::Tensor;

int64_t resolve_dim(at::IntArrayRef sizes, std::optional<int64_t> dim) {
  if (dim) return c10::maybe_wrap_dim(*dim, sizes.size(), /*wrap_scalar=*/false);
  const auto first = std::find(sizes.begin(), sizes.end(), 3);
  TORCH_CHECK(first != sizes.end(), "cross: no dimension of size 3 in the shape ", sizes);
  return first - sizes.begin();
}

Tensor cross(const Tensor& out, const Tensor& self, const Tensor& other,
             std::optional<int64_t> optional_dim) {
  TORCH_CHECK(self.dtype() == other.dtype(), "cross: inputs must have one dtype");
  check_device("cross", other, self.device());
  TORCH_CHECK(self.dim() == other.dim(), "cross: inputs must have the same number of dimensions");
  const int64_t dim = resolve_dim(self.sizes(), optional_dim);
  TORCH_CHECK(self.size(dim) == 3 && other.size(dim) == 3, "cross: dimension ", dim,
              " must have length 3");
  const auto sizes = at::infer_size_symdimvector(self.sym_sizes(), other.sym_sizes());
  const Tensor result = contiguous_output("cross", out, sizes, self.options());
  if (result.numel() == 0) return result;
  at::assert_no_overlap(result, self);
  at::assert_no_overlap(result, other);

  const Tensor a = safe_from(result, self).expand_as(result);
  const Tensor b = safe_from(result, other).expand_as(result);
  const bool fits_32_bits = at::native::canUse32BitIndexMath(result) &&
                            at::native::canUse32BitIndexMath(a) &&
                            at::native::canUse32BitIndexMath(b);
  const c10::DeviceGuard guard(result.device());
  cross_kernel.on(result.device())({result.scalar_type(), result.numel() / 3, fits_32_bits,
                                    Lines(result, dim), Lines(a, dim), Lines(b, dim)});
  return result;
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<cross>::functional>(library, "cross");
  implement<Forms<cross>::out>(library, "cross.out");
}

}  // namespace atenport
