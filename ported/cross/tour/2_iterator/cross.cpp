#include "common/registration.h"

#include <ATen/Dispatch.h>
#include <ATen/TensorIterator.h>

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

  auto iter = at::TensorIteratorConfig()
                  .set_check_mem_overlap(false)
                  .resize_outputs(false)
                  .declare_static_shape(result.sizes(), /*squash_dims=*/dim)
                  .add_output(result)
                  .add_const_input(self)
                  .add_const_input(other)
                  .build();
  const int64_t so = result.stride(dim), sa = self.stride(dim), sb = other.stride(dim);
  AT_DISPATCH_ALL_TYPES(result.scalar_type(), "cross", [&] {
    iter.for_each([=](char** data, const int64_t* strides, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        auto* o = reinterpret_cast<scalar_t*>(data[0] + i * strides[0]);
        const auto* a = reinterpret_cast<const scalar_t*>(data[1] + i * strides[1]);
        const auto* b = reinterpret_cast<const scalar_t*>(data[2] + i * strides[2]);
        o[0 * so] = a[1 * sa] * b[2 * sb] - a[2 * sa] * b[1 * sb];
        o[1 * so] = a[2 * sa] * b[0 * sb] - a[0 * sa] * b[2 * sb];
        o[2 * so] = a[0 * sa] * b[1 * sb] - a[1 * sa] * b[0 * sb];
      }
    });
  });
  return result;
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<cross>::functional>(library, "cross");
  implement<Forms<cross>::out>(library, "cross.out");
}

}  // namespace atenport
