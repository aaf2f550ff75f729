// lerp: self + weight * (end - self). Only a 0-dim tensor weight takes part in promotion.
#include "common/registration.h"

#include "lerp.h"

#include "common/pointwise.h"

namespace atenport {
namespace {

using at::Scalar;
using at::Tensor;

void check_dtype(const char* name, const Tensor& tensor, at::ScalarType dtype) {
  TORCH_CHECK(tensor.scalar_type() == dtype, "lerp: expected dtype ", dtype, " for `", name,
              "` but got dtype ", tensor.scalar_type());
}

Tensor run(const Tensor& out, const Tensor& self, const Tensor& end, Input weight,
           at::ScalarType dtype) {
  check_dtype("end", end, self.scalar_type());
  TORCH_CHECK_NOT_IMPLEMENTED(!isIntegralType(dtype, true) && dtype != at::kComplexHalf,
                              "lerp is not implemented for '", dtype, "'");
  weight.is_operand = weight.tensor != nullptr;
  return pointwise("lerp", lerp_kernel, out, {self, end, weight}, {}, dtype);
}

Tensor by_number(const Tensor& out, const Tensor& self, const Tensor& end, const Scalar& weight) {
  TORCH_CHECK(self.is_complex() || !weight.isComplex() || weight.toComplexDouble().imag() == 0,
              "lerp: a complex weight needs complex tensors, not ", self.scalar_type());
  return run(out, self, end, weight, self.scalar_type());
}

Tensor by_tensor(const Tensor& out, const Tensor& self, const Tensor& end, const Tensor& weight) {
  if (weight.dim() > 0) {
    check_dtype("weight", weight, self.scalar_type());
    if (out.defined()) check_dtype("out", out, self.scalar_type());
  }
  return run(out, self, end, weight, result_type({self, end, weight}));
}

Tensor times_weight(const Tensor& grad, const Saved& saved) {
  const c10::IValue& weight = saved["weight"];
  return weight.isTensor() ? grad.mul(weight.toTensor().conj())
                           : grad.mul(weight.toScalar().conj());
}

// Not grad - grad * weight, which cancels for a weight near 1.
Tensor times_rest_of_weight(const Tensor& grad, const Saved& saved) {
  const c10::IValue& weight = saved["weight"];
  if (weight.isTensor()) {
    const Tensor& own = weight.toTensor();
    return grad.mul(
        own.to(promoteTypes(own.scalar_type(), grad.scalar_type())).conj().neg().add(1));
  }
  const Scalar number = weight.toScalar().conj();
  return grad.mul(number.isComplex() ? Scalar(1. - number.toComplexDouble())
                                     : Scalar(1 - number.toDouble()));
}

const Gradients kGradients{
    {"self", {"weight"}, times_rest_of_weight},
    {"end", {"weight"}, times_weight},
    {"weight",
     {"self", "end"},
     [](const Tensor& grad, const Saved& saved) {
       return grad.mul(saved.tensor("end").sub(saved.tensor("self")).conj());
     }},
};

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<by_number>::functional>(library, "lerp.Scalar", kGradients);
  implement<Forms<by_number>::in_place>(library, "lerp_.Scalar", kGradients);
  implement<Forms<by_number>::out>(library, "lerp.Scalar_out");
  implement<Forms<by_tensor>::functional>(library, "lerp.Tensor", kGradients);
  implement<Forms<by_tensor>::in_place>(library, "lerp_.Tensor", kGradients);
  implement<Forms<by_tensor>::out>(library, "lerp.Tensor_out");
}

}  // namespace atenport
