// renorm scales down each slice whose p-norm is over a limit. trace sums a matrix's diagonal.
#include "common/registration.h"

#include "reduction.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/diagonal_backward.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/real.h>
#include <c10/core/DeviceGuard.h>

#include "common/dimwise.h"

namespace atenport {
namespace {

using at::Scalar;
using at::Tensor;

Tensor renorm(const Tensor& out, const Tensor& self, const Scalar& p, int64_t dim,
              const Scalar& maxnorm) {
  TORCH_CHECK(!p.isComplex() && p.toDouble() > 0, "renorm: p must be real and positive, not ", p);
  TORCH_CHECK(!maxnorm.isComplex() && maxnorm.toDouble() >= 0,
              "renorm: maxnorm must be real and 0 or more, not ", maxnorm);
  TORCH_CHECK(self.dim() > 1, "renorm: input needs at least 2 dimensions, but has ", self.dim());
  dim = c10::maybe_wrap_dim(dim, self.dim());
  TORCH_CHECK(self.is_floating_point() || self.is_complex(),
              "renorm: input must be floating point or complex, not ", self.scalar_type());
  for (int64_t d = 0; d < self.dim() && std::isinf(p.toDouble()); ++d) {
    TORCH_CHECK(d == dim || self.sym_size(d) != 0, "renorm: an empty slice has no inf norm");
  }
  const c10::DeviceGuard guard(self.device());
  const Tensor result = contiguous_output("renorm", out, self.sym_sizes(), self.options());
  if (result.is_meta() || result.numel() == 0) return result;

  const Tensor input = same_or_apart(result, self);
  auto [slices, within] = single_out(result, input, dim);
  renorm_kernel.on(self.device())(
      {self.scalar_type(), p.toDouble(), maxnorm.toDouble(), slices, std::move(within)});
  return result;
}

// The derivative of each slice's norm. It is 0 at an element that is 0, and ties share a maximum.
Tensor norm_slope(const Tensor& x, const Tensor& norm, double p, at::IntArrayRef within) {
  if (p == 2) return x.div(norm);
  if (p == 1) return x.sgn();
  if (std::isinf(p)) {
    const Tensor is_largest = x.abs().eq(norm);
    return x.sgn().mul(is_largest).div(is_largest.sum(within, /*keepdim=*/true).clamp_min(1));
  }
  return x.sgn().mul(x.abs().div(norm).masked_fill(x.eq(0), 1).pow(p - 1));
}

Tensor renorm_gradient(const Tensor& grad, const Saved& saved) {
  if (grad.sym_numel() == 0) return grad;
  const double p = saved.scalar("p").toDouble(), maxnorm = saved.scalar("maxnorm").toDouble();
  const int64_t dim = c10::maybe_wrap_dim(saved["dim"].toInt(), grad.dim());
  at::DimVector within;
  for (int64_t d = 0; d < grad.dim(); ++d) {
    if (d != dim) within.push_back(d);
  }
  const at::ScalarType wide = at::toOpMathType(grad.scalar_type());
  const Tensor self = saved.tensor("self").to(wide), wide_grad = grad.to(wide);
  auto norm_of = [&](const Tensor& x) {
    if (!x.is_cpu()) return at::linalg_vector_norm(x, p, within, true);
    // There ATen adds one term after another, and a float would lose digits in a long slice.
    const Tensor precise = x.to(x.is_complex() ? at::kComplexDouble : at::kDouble);
    return at::linalg_vector_norm(precise, p, within, true).to(c10::toRealValueType(wide));
  };

  // Ones stand in for the slices that are kept, so that no derivative divides by a norm of 0.
  const Tensor scaled = norm_of(self.detach()).gt(maxnorm);
  const Tensor x = self.where(scaled, 1), norm = norm_of(x);
  const Tensor inverse = norm.add(kRenormEpsilon).reciprocal();
  const Tensor pull = at::real(x.conj().mul(wide_grad)).sum(within, /*keepdim=*/true).mul(inverse);
  const Tensor direction = wide_grad.sub(norm_slope(x, norm, p, within).mul(pull));
  const Tensor factor = inverse.mul(maxnorm).where(scaled, 0);
  return direction.mul(factor).where(scaled, wide_grad);
}

Tensor trace(const Tensor& out, const Tensor& self) {
  TORCH_CHECK(self.dim() == 2, "trace: expected a matrix, but got ", self.dim(), " dimensions");
  const bool widens = at::isIntegralType(self.scalar_type(), /*includeBool=*/true);
  const auto options = self.options().dtype(widens ? at::kLong : self.scalar_type());
  const c10::DeviceGuard guard(self.device());
  const Tensor input = out.is_same(self) ? self.alias() : self;  // Resizing must not change it.
  const Tensor result = contiguous_output("trace", out, {}, options);
  if (result.is_meta()) return result;
  // Kernels write once, after all reads, so the result may lie anywhere in the input.
  trace_kernel.on(input.device())({input.scalar_type(), result.mutable_data_ptr(),
                                   input.const_data_ptr(), std::min(input.size(0), input.size(1)),
                                   input.stride(0) + input.stride(1)});
  return result;
}

Tensor trace_gradient(const Tensor& grad, const Saved& saved) {
  const auto sizes = saved.sizes("self");
  return at::diagonal_backward_symint(grad.expand_symint({sizes[0].min(sizes[1])}), sizes, 0, 0, 1);
}

const Gradients kRenormGradients{{"self", {"self"}, renorm_gradient}};

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<renorm>::functional>(library, "renorm", kRenormGradients);
  implement<Forms<renorm>::in_place>(library, "renorm_", kRenormGradients);
  implement<Forms<renorm>::out>(library, "renorm.out");
  implement<Forms<trace>::functional>(library, "trace", {{"self", {}, trace_gradient}});
  implement<Forms<trace>::out>(library, "trace.out");
}

}  // namespace atenport
