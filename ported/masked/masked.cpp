// masked_fill. ATen copies self and then fills the copy; here every form is one pass.
#include "common/registration.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <c10/core/DeviceGuard.h>

#include "common/outputs.h"
#include "masked/operands.h"

namespace atenport {
namespace {

using at::Scalar;
using at::Tensor;

template <class ScalarOrTensor>
Tensor masked_fill(const Tensor& out, const Tensor& self, const Tensor& mask,
                   const ScalarOrTensor& given) {
  const char* op = "masked_fill";
  TORCH_CHECK(mask.scalar_type() == at::kBool, op,
              " only supports boolean masks, but got a mask with dtype ", mask.scalar_type());
  check_device(op, mask, self.device());
  const c10::DeviceGuard guard(self.device());
  Value value(op, self, given);
  const auto sizes = at::infer_size_symdimvector(self.sym_sizes(), mask.sym_sizes());
  check_keeps_shape(op, out, sizes, {&self, &mask});
  const Tensor result = fill_output(op, out, self, sizes);
  if (result.is_meta() || result.numel() == 0) return result;

  if (result.is_same(self)) at::assert_no_partial_overlap(self, mask);
  const bool in_place = is_same_view(result, self);
  const Tensor input = in_place ? self : safe_from(result, self), flags = safe_from(result, mask);
  Layout layout = broadcast_layout({&result, &input, &flags});
  layout.coalesce();
  masked_fill_kernel.on(self.device())({std::move(layout), value.for_writing(result), in_place});
  return result;
}

Tensor self_gradient(const Tensor& grad, const Saved& saved) {
  return saved.call("masked_fill.Scalar", {grad, saved["mask"], 0});
}

Tensor value_gradient(const Tensor& grad, const Saved& saved) {
  return saved.call("masked_fill.Scalar", {grad, saved.tensor("mask").logical_not(), 0}).sum();
}

}  // namespace

ATENPORT_LIBRARY(library) {
  const Gradient of_self{"self", {"mask"}, self_gradient};
  const Gradient of_value{"value", {"mask"}, value_gradient};
  using WithScalar = Forms<masked_fill<Scalar>>;
  using WithTensor = Forms<masked_fill<Tensor>>;
  implement<WithScalar::functional>(library, "masked_fill.Scalar", {of_self});
  implement<WithScalar::in_place>(library, "masked_fill_.Scalar", {of_self});
  implement<WithScalar::out>(library, "masked_fill.Scalar_out");
  implement<WithTensor::functional>(library, "masked_fill.Tensor", {of_self, of_value});
  implement<WithTensor::in_place>(library, "masked_fill_.Tensor", {of_self, of_value});
  implement<WithTensor::out>(library, "masked_fill.Tensor_out");
}

}  // namespace atenport
