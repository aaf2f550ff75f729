// cumsum and cumprod: the running sum or product along one dim.
#include "common/registration.h"

#include "cumulative.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/ones_like.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/GradMode.h>

#include "common/dimwise.h"
#include "scaled.h"

namespace atenport {
namespace {

using at::Tensor;

at::ScalarType default_dtype(const Tensor& out, const Tensor& self) {
  if (out.defined()) return out.scalar_type();
  return at::isIntegralType(self.scalar_type(), /*includeBool=*/true) ? at::kLong
                                                                      : self.scalar_type();
}

template <class Op>
Tensor scan(const Tensor& out, const Tensor& self, int64_t dim,
            std::optional<at::ScalarType> asked) {
  constexpr bool kSums = std::is_same_v<Op, Sum>;
  const char* op = kSums ? "cumsum" : "cumprod";
  dim = c10::maybe_wrap_dim(dim, self.dim());
  const at::ScalarType dtype = asked.value_or(default_dtype(out, self));
  const c10::DeviceGuard guard(self.device());
  if (dtype == at::kBool && (!out.defined() || out.scalar_type() == dtype)) {
    TORCH_CHECK_NOT_IMPLEMENTED(self.dim() == 0 || self.sym_numel() == 0, op,
                                " is not implemented for 'Bool'");
  }
  const Tensor result = contiguous_output(op, out, self.sym_sizes(), self.options().dtype(dtype));
  if (result.is_meta() || result.numel() == 0) return result;

  Tensor input = same_or_apart(result, self);
  if (input.scalar_type() != dtype) input = result.copy_(input);
  auto [along, chains] = single_out(result, input, dim);
  const auto& kernel = kSums ? cumsum_kernel : cumprod_kernel;
  // A lone bool is only copied, as a byte is.
  kernel.on(self.device())({dtype == at::kBool ? at::kByte : dtype, along, std::move(chains)});
  return result;
}

// The ports themselves, along the dim of the forward call.
struct Scans {
  const Saved& saved;
  const int64_t dim = saved["dim"].toInt();

  Tensor cumsum(const Tensor& x) const { return saved.call("cumsum", {x, dim, {}}); }
  Tensor cumprod(const Tensor& x) const { return saved.call("cumprod", {x, dim, {}}); }
  Tensor sum_from_end(const Tensor& x) const { return cumsum(x.flip(dim)).flip(dim); }
};

// Before a chain's first zero, an element can be divided out of each product. That zero gets the
// products with a 1 in its place, and what follows it gets nothing. The masks have no derivative.
Tensor cumprod_gradient_by_masks(const Tensor& grad, const Tensor& x, const Scans& scans) {
  const Tensor is_zero = x.eq(0), zeros_so_far = scans.cumsum(is_zero);
  const Tensor before = zeros_so_far.eq(0), first = zeros_so_far.eq(1).logical_and(is_zero);
  const Tensor terms = grad.mul(scans.cumprod(x.masked_fill(first, 1)));
  const Tensor divided = scans.sum_from_end(terms.where(before, 0)).div(x);
  // Those products can overflow where the result is 0, and must not turn a term of 0 into NaN.
  const Tensor counts = zeros_so_far.eq(1).logical_and(grad.ne(0));
  const Tensor at_zero = terms.where(counts, 0).sum(scans.dim, /*keepdim=*/true);
  return divided.where(before, at_zero.where(first, 0));
}

// Element i gets the product before it, times s[i] = grad[i] + x[i + 1] * s[i + 1]. Each round
// doubles the terms that s holds. It is slower, but a polynomial: right at zeros to any order.
// The product of a run can leave the range where the gradient does not, so numbers are scaled.
Tensor cumprod_gradient_by_doubling(const Tensor& grad, const Tensor& x, const Scans& scans) {
  const int64_t dim = scans.dim, length = x.size(dim);
  Scaled sums = Scaled::of(grad), factors = Scaled::of(x.slice(dim, 1));
  for (int64_t reach = 1; reach < length; reach *= 2) {
    const Scaled longer = sums.slice(dim, 0, -reach) + factors * sums.slice(dim, reach);
    sums = longer.followed_by(sums.slice(dim, -reach), dim);
    factors = factors.slice(dim, 0, -reach) * factors.slice(dim, reach);
  }
  const Tensor shifted = at::cat({at::ones_like(x.slice(dim, 0, 1)), x.slice(dim, 0, -1)}, dim);
  return (sums * Scaled::of(scans.cumprod(shifted))).value();
}

Tensor cumprod_gradient(const Tensor& grad, const Saved& saved) {
  if (grad.dim() == 0) return grad;
  const at::ScalarType wide = at::toOpMathType(grad.scalar_type());
  const Tensor x = saved.tensor("self").to(grad.scalar_type()).to(wide).conj();
  const bool differentiated_again = c10::GradMode::is_enabled() || x._fw_grad(0).defined();
  const auto formula =
      differentiated_again ? cumprod_gradient_by_doubling : cumprod_gradient_by_masks;
  return formula(grad.to(wide), x, Scans{saved});
}

const Gradients kCumsumGradients{{"self", {}, [](const Tensor& grad, const Saved& saved) {
                                    return Scans{saved}.sum_from_end(grad);
                                  }}};
const Gradients kCumprodGradients{{"self", {"self"}, cumprod_gradient}};

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<scan<Sum>>::functional>(library, "cumsum", kCumsumGradients);
  implement<Forms<scan<Sum>>::in_place>(library, "cumsum_", kCumsumGradients);
  implement<Forms<scan<Sum>>::out>(library, "cumsum.out");
  implement<Forms<scan<Product>>::functional>(library, "cumprod", kCumprodGradients);
  implement<Forms<scan<Product>>::in_place>(library, "cumprod_", kCumprodGradients);
  implement<Forms<scan<Product>>::out>(library, "cumprod.out");
}

}  // namespace atenport
