// add, mul and muladd. `Other` is a Tensor or a Scalar: a pointwise input can be either.
#include "common/registration.h"

#include "arithmetic.h"

#include "checks.h"
#include "common/pointwise.h"

namespace atenport {
namespace {

using at::Scalar;
using at::Tensor;

template <class Other>
Tensor add(const Tensor& out, const Tensor& self, const Other& other, const Scalar& alpha) {
  check_alpha("add", alpha, result_type({self, other}));
  return pointwise("add", add_kernel, out, {self, other}, alpha);
}

template <class Other>
Tensor mul(const Tensor& out, const Tensor& self, const Other& other) {
  return pointwise("mul", mul_kernel, out, {self, other});
}

Tensor muladd(const Tensor& out, const Tensor& self, const Tensor& other, const Scalar& c) {
  if (result_type({self, other}) == result_type({self, other, c})) {
    return pointwise("muladd", muladd_kernel, out, {self, other, c});
  }
  // `c` is of a higher kind. The product keeps its own type first, in which integers wrap.
  const Tensor product = mul({}, self, other);
  TORCH_CHECK(!out.is_same(self) || product.sym_sizes() == self.sym_sizes(),
              "muladd: the output's shape doesn't match the broadcast shape");
  return add(out, product, c, 1);
}

const Gradient kUnchanged{"self", {}, [](const Tensor& grad, const Saved&) { return grad; }};

Tensor times_scalar(const char* factor, const Tensor& grad, const Saved& saved) {
  return saved.call("mul.Scalar", {grad, saved.scalar(factor).conj()});
}

Tensor times_tensor(const char* factor, const Tensor& grad, const Saved& saved) {
  return saved.call("mul.Tensor", {grad, saved.tensor(factor).conj()});
}

const Gradients kAddScalar{kUnchanged};

const Gradients kAddTensor{
    kUnchanged,
    {"other",
     {},
     [](const Tensor& grad, const Saved& saved) { return times_scalar("alpha", grad, saved); }},
};

const Gradients kMulScalar{
    {"self",
     {},
     [](const Tensor& grad, const Saved& saved) { return times_scalar("other", grad, saved); }},
};

const Gradients kProduct{
    {"self",
     {"other"},
     [](const Tensor& grad, const Saved& saved) { return times_tensor("other", grad, saved); }},
    {"other",
     {"self"},
     [](const Tensor& grad, const Saved& saved) { return times_tensor("self", grad, saved); }},
};

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<add<Tensor>>::functional>(library, "add.Tensor", kAddTensor);
  implement<Forms<add<Tensor>>::in_place>(library, "add_.Tensor", kAddTensor);
  implement<Forms<add<Tensor>>::out>(library, "add.out");
  implement<Forms<add<Scalar>>::functional>(library, "add.Scalar", kAddScalar);
  implement<Forms<add<Scalar>>::in_place>(library, "add_.Scalar", kAddScalar);
  implement<Forms<add<Scalar>>::out>(library, "add.Scalar_out");
  implement<Forms<mul<Tensor>>::functional>(library, "mul.Tensor", kProduct);
  implement<Forms<mul<Tensor>>::in_place>(library, "mul_.Tensor", kProduct);
  implement<Forms<mul<Tensor>>::out>(library, "mul.out");
  implement<Forms<mul<Scalar>>::functional>(library, "mul.Scalar", kMulScalar);
  implement<Forms<mul<Scalar>>::in_place>(library, "mul_.Scalar", kMulScalar);
  implement<Forms<mul<Scalar>>::out>(library, "mul.Scalar_out");
  implement<Forms<muladd>::functional>(library, "muladd", kProduct);
  implement<Forms<muladd>::in_place>(library, "muladd_", kProduct);
  implement<Forms<muladd>::out>(library, "muladd.out");
}

}  // namespace atenport
