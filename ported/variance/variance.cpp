// var over any set of dims. The front end merges them into two kept and two reduced ones.
#include "common/registration.h"

#include "variance.h"

#include <ATen/OpMathType.h>
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>
#include <c10/core/DeviceGuard.h>

#include "common/outputs.h"

namespace atenport {
namespace {

using at::Tensor;
using Dims = std::bitset<at::dim_bitset_size>;

// No list, or an empty one, means all.
Dims reduced_dims(at::OptionalIntArrayRef dim, int64_t rank) {
  return at::dim_list_to_bitset(dim && !dim->empty() ? dim : std::nullopt, rank);
}

double correction_of(const std::optional<at::Scalar>& correction) {
  return correction ? correction->toDouble() : 1;
}

// Returns false if the kept or the reduced dims do not merge into two. `out` is contiguous.
bool describe(const Tensor& self, Dims reduced, Variance& call) {
  for (const bool of_reduced : {false, true}) {
    Layout layout{/*operands=*/2, /*item_size=*/1};
    int64_t out_stride = !of_reduced;
    for (int64_t d = self.dim() - 1; d >= 0; --d) {
      if (reduced[d] != of_reduced || self.size(d) == 1) continue;
      layout.dims.push_back({self.size(d), {self.stride(d), out_stride}});
      out_stride *= self.size(d);
    }
    layout.coalesce();
    if (layout.dims.size() > 2) return false;
    Variance::Extent* extent = of_reduced ? call.reduced : call.kept;
    for (const Dim& dim : layout.dims) *extent++ = {dim.size, dim.stride[0], dim.stride[1]};
  }
  return call.reduced[1].size == 1 || call.reduced[0].size <= Variance::kLongestRun;
}

void var_of_reals(const Tensor& out, const Tensor& self, Dims reduced, double divisor) {
  Variance call{self.scalar_type(), self.const_data_ptr(), out.mutable_data_ptr()};
  call.divisor = divisor;
  if (describe(self, reduced, call)) return variance_kernel.on(self.device())(call);
  at::DimVector order(self.dim());
  std::iota(order.begin(), order.end(), 0);
  const auto kept_end =
      std::stable_partition(order.begin(), order.end(), [&](int64_t d) { return !reduced[d]; });
  const Dims last = Dims().set() << (kept_end - order.begin());
  var_of_reals(out, self.permute(order).contiguous(), last, divisor);
}

void compute(const Tensor& out, const Tensor& self, Dims reduced, double correction) {
  const double divisor = std::max(self.numel() / out.numel() - correction, 0.0);
  if (divisor == 0) TORCH_WARN("var: the correction leaves no degree of freedom");
  if (self.numel() == 0) return void(out.fill_(NAN));
  if (!self.is_complex()) return var_of_reals(out, self.to(out.dtype()), reduced, divisor);
  const Tensor of_imaginary = out.new_empty(out.sizes());
  compute(out, at::real(self), reduced, correction);
  var_of_reals(of_imaginary, at::imag(self).to(out.dtype()), reduced, divisor);
  out.add_(of_imaginary);
}

// As in ATen, an `out` of another dtype is also the dtype that the input is cast to.
Tensor var(const Tensor& out, const Tensor& self, at::OptionalIntArrayRef dim,
           const std::optional<at::Scalar>& correction, bool keepdim) {
  TORCH_CHECK(self.is_floating_point() || self.is_complex(),
              "var: input must be floating point or complex, not ", self.scalar_type());
  TORCH_CHECK(!out.defined() || out.is_floating_point(), "var: out must be floating point, not ",
              out.scalar_type());
  const Dims reduced = reduced_dims(dim, self.dim());
  c10::SmallVector<c10::SymInt, 5> sizes;
  for (int64_t d = 0; d < self.dim(); ++d) {
    if (keepdim || !reduced[d]) sizes.push_back(reduced[d] ? 1 : self.sym_size(d));
  }
  const auto options = self.options().dtype(
      out.defined() ? out.scalar_type() : c10::toRealValueType(self.scalar_type()));
  const c10::DeviceGuard guard(self.device());
  const Tensor input = out.is_same(self) ? self.alias() : self;  // Resizing must not change it.
  const Tensor result = contiguous_output("var", out, sizes, options);
  if (result.is_meta() || result.numel() == 0) return result;

  const bool is_direct = result.is_contiguous() && !result.is_alias_of(input);
  const Tensor dense = is_direct ? result : result.new_empty(result.sizes());
  compute(dense, input, reduced, correction_of(correction));
  return is_direct ? result : result.copy_(dense);
}

Tensor var_gradient(const Tensor& grad, const Saved& saved) {
  const Tensor self = saved.tensor("self");
  const auto dim = saved["dim"].toOptional<std::vector<int64_t>>().value_or(std::vector<int64_t>());
  const Dims reduced = reduced_dims(dim, self.dim());
  Tensor spread = grad.to(at::toOpMathType(grad.scalar_type()));
  c10::SymInt length = 1;
  for (int64_t d = 0; d < self.dim(); ++d) {
    if (!reduced[d]) continue;
    length *= self.sym_size(d);
    if (!saved["keepdim"].toBool()) spread = spread.unsqueeze(d);
  }
  const double correction = correction_of(saved["correction"].toOptional<at::Scalar>());
  const Tensor divisor = spread.new_full({}, length).sub(correction).clamp_min(0);
  const Tensor x = self.to(at::toOpMathType(self.scalar_type()));
  return x.sub(x.mean(dim, /*keepdim=*/true)).mul(spread.mul(2).div(divisor));
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<var>::functional>(library, "var.correction", {{"self", {"self"}, var_gradient}});
  implement<Forms<var>::out>(library, "var.correction_out");
}

}  // namespace atenport
