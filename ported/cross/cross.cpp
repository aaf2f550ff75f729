// The cross product along a dim of size 3. The other dims broadcast.
#include "common/registration.h"

#include "cross.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/TensorIterator.h>
#include <c10/core/DeviceGuard.h>

#include "common/outputs.h"

namespace atenport {
namespace {

using at::Tensor;

int64_t resolve_dim(c10::SymIntArrayRef sizes, std::optional<int64_t> dim) {
  if (dim) return c10::maybe_wrap_dim(*dim, sizes.size(), /*wrap_scalar=*/false);
  const auto first = std::find(sizes.begin(), sizes.end(), 3);
  TORCH_CHECK(first != sizes.end(), "cross: no dimension of size 3 in the shape ", sizes);
  return first - sizes.begin();
}

Tensor readable(const Tensor& input, const Tensor& result) {
  const Tensor safe = safe_from(result, input);
  return safe.sizes() == result.sizes() ? safe : safe.expand(result.sizes());
}

Tensor cross(const Tensor& out, const Tensor& self, const Tensor& other,
             std::optional<int64_t> optional_dim) {
  TORCH_CHECK(self.dim() == other.dim(), "cross: inputs must have the same number of dimensions, ",
              "but have ", self.dim(), " and ", other.dim());
  const int64_t dim = resolve_dim(self.sym_sizes(), optional_dim);
  TORCH_CHECK(self.sym_size(dim) == 3 && other.sym_size(dim) == 3, "cross: dimension ", dim,
              " must have length 3, but has ", self.sym_size(dim), " and ", other.sym_size(dim));
  TORCH_CHECK(self.dtype() == other.dtype(), "cross: inputs must have one dtype, but have ",
              self.dtype(), " and ", other.dtype());
  TORCH_CHECK_NOT_IMPLEMENTED(self.dtype() != at::kBool, "cross is not implemented for 'Bool'");
  check_device("cross", other, self.device());

  const c10::DeviceGuard guard(self.device());
  const auto sizes = at::infer_size_symdimvector(self.sym_sizes(), other.sym_sizes());
  const Tensor result = contiguous_output("cross", out, sizes, self.options());
  if (result.is_meta() || result.numel() == 0) return result;
  at::assert_no_overlap(result, self);
  at::assert_no_overlap(result, other);

  const Tensor a = readable(self, result), b = readable(other, result);
  const auto iter = at::TensorIteratorConfig()
                        .set_check_mem_overlap(false)
                        .resize_outputs(false)
                        .declare_static_shape(result.sizes(), /*squash_dims=*/dim)
                        .add_output(result)
                        .add_const_input(a)
                        .add_const_input(b)
                        .build();
  const int64_t size = result.element_size();
  cross_kernel.on(result.device())(
      {result.scalar_type(),
       Layout::of(iter),
       {result.stride(dim) * size, a.stride(dim) * size, b.stride(dim) * size}});
  return result;
}

// The default dim comes from self's shape, which the gradient need not share.
int64_t saved_dim(const Saved& saved) {
  return resolve_dim(saved.sizes("self"), saved["dim"].toOptional<int64_t>());
}

const Gradients kGradients{
    {"self",
     {"other"},
     [](const Tensor& grad, const Saved& saved) {
       return saved.call("cross", {saved.tensor("other").conj(), grad, saved_dim(saved)});
     }},
    {"other",
     {"self"},
     [](const Tensor& grad, const Saved& saved) {
       return saved.call("cross", {grad, saved.tensor("self").conj(), saved_dim(saved)});
     }},
};

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<cross>::functional>(library, "cross", kGradients);
  implement<Forms<cross>::out>(library, "cross.out");
}

}  // namespace atenport
