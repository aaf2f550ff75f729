#include "common/registration.h"

#include <ATen/core/Tensor.h>
#include <ATen/native/CanUse32BitIndexMath.h>

#include "../3_narrow_index/triple.h"
#include "common/tour/as_th.h"

namespace atenport {
namespace {

using at::Tensor;

// As in TH, any negative dim means the first of size 3.
int64_t resolve_dim(at::IntArrayRef sizes, std::optional<int64_t> dim) {
  if (dim && *dim >= 0) return *dim;
  const auto first = std::find(sizes.begin(), sizes.end(), 3);
  TORCH_CHECK(first != sizes.end(), "cross: no dimension of size 3 in the shape ", sizes);
  return first - sizes.begin();
}

Tensor cross(const Tensor& out, const Tensor& self, const Tensor& other,
             std::optional<int64_t> optional_dim) {
  as_th::check_same_type("cross", self, other);
  TORCH_CHECK(self.sizes() == other.sizes(), "cross: inputs must have the same shape");
  const int64_t dim = resolve_dim(self.sizes(), optional_dim);
  TORCH_CHECK(self.size(dim) == 3, "cross: dimension ", dim, " must have length 3");
  const Tensor result = as_th::result("cross", out, self, self.sizes());
  if (result.numel() == 0) return result;

  const bool fits_32_bits = at::native::canUse32BitIndexMath(result) &&
                            at::native::canUse32BitIndexMath(self) &&
                            at::native::canUse32BitIndexMath(other);
  cross_kernel(result.device(), {result.scalar_type(), result.numel() / 3, fits_32_bits,
                                 Lines(result, dim), Lines(self, dim), Lines(other, dim)});
  return result;
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<cross>::functional>(library, "cross");
  implement<Forms<cross>::out>(library, "cross.out");
}

}  // namespace atenport
