// addcdiv and addcmul: self + value * (tensor1 / tensor2), or with a product.
#include "common/registration.h"

#include "addc.h"

#include "checks.h"
#include "common/pointwise.h"

namespace atenport {
namespace {

using at::Scalar;
using at::Tensor;

Tensor run_addcdiv(const Tensor& out, const Tensor& self, const Tensor& tensor1,
                   const Tensor& tensor2, const Scalar& value) {
  check_addcdiv(self, tensor1, tensor2);
  return pointwise("addcdiv", addcdiv_kernel, out, {self, tensor1, tensor2}, value);
}

Tensor run_addcmul(const Tensor& out, const Tensor& self, const Tensor& tensor1,
                   const Tensor& tensor2, const Scalar& value) {
  check_addcmul(self, tensor1, tensor2);
  return pointwise("addcmul", addcmul_kernel, out, {self, tensor1, tensor2}, value);
}

// An integer or bool operand is promoted before it meets `value`, as in the forward pass.
Tensor promoted(const Saved& saved, const char* name, const Tensor& grad) {
  return saved.tensor(name).to(grad.scalar_type());
}

const Gradient kSelf{"self", {}, [](const Tensor& grad, const Saved&) { return grad; }};

const Gradients kAddcdiv{
    kSelf,
    {"tensor1",
     {"tensor2"},
     [](const Tensor& grad, const Saved& saved) {
       return grad.mul(saved.scalar("value").conj()).div(promoted(saved, "tensor2", grad).conj());
     }},
    {"tensor2",
     {"tensor1", "tensor2"},
     [](const Tensor& grad, const Saved& saved) {
       const Tensor divisor = promoted(saved, "tensor2", grad);
       const Tensor slope = promoted(saved, "tensor1", grad).div(divisor).div(divisor).neg();
       return grad.mul(slope.mul(saved.scalar("value")).conj());
     }},
};

Tensor scaled_by(const char* factor, const Tensor& grad, const Saved& saved) {
  return grad.mul(promoted(saved, factor, grad).mul(saved.scalar("value")).conj());
}

const Gradients kAddcmul{
    kSelf,
    {"tensor1",
     {"tensor2"},
     [](const Tensor& grad, const Saved& saved) { return scaled_by("tensor2", grad, saved); }},
    {"tensor2",
     {"tensor1"},
     [](const Tensor& grad, const Saved& saved) { return scaled_by("tensor1", grad, saved); }},
};

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<run_addcdiv>::functional>(library, "addcdiv", kAddcdiv);
  implement<Forms<run_addcdiv>::in_place>(library, "addcdiv_", kAddcdiv);
  implement<Forms<run_addcdiv>::out>(library, "addcdiv.out");
  implement<Forms<run_addcmul>::functional>(library, "addcmul", kAddcmul);
  implement<Forms<run_addcmul>::in_place>(library, "addcmul_", kAddcmul);
  implement<Forms<run_addcmul>::out>(library, "addcmul.out");
}

}  // namespace atenport
