// fmod and remainder. Either operand can be a Tensor or a Scalar.
#include "common/registration.h"

#include "modulo.h"

#include "common/pointwise.h"

namespace atenport {
namespace {

using at::Scalar;
using at::Tensor;

enum Rounding { kTruncated, kFloored };

template <Rounding rounding, class Self, class Other>
Tensor modulo(const Tensor& out, const Self& self, const Other& other) {
  const char* op = rounding == kFloored ? "remainder" : "fmod";
  const at::ScalarType dtype = result_type({self, other});
  TORCH_CHECK_NOT_IMPLEMENTED(dtype != at::kBool && !isComplexType(dtype), op,
                              " is not implemented for '", dtype, "'");
  return pointwise(op, modulo_kernel, out, {self, other}, Scalar(rounding == kFloored));
}

Tensor of_number(const Scalar& self, const Tensor& other) {
  return modulo<kFloored>({}, self, other);
}

Tensor& of_number_out(const Scalar& self, const Tensor& other, Tensor& out) {
  modulo<kFloored>(out, self, other);
  return out;
}

// The result is self - quotient * other, and the quotient is constant between its jumps.
template <Rounding rounding>
Gradients gradients() {
  return {{"self", {}, [](const Tensor& grad, const Saved&) { return grad; }},
          {"other", {"self", "other"}, [](const Tensor& grad, const Saved& saved) {
             const Tensor self = saved["self"].isTensor() ? saved.tensor("self")
                                                          : grad.new_full({}, saved.scalar("self"));
             const char* mode = rounding == kFloored ? "floor" : "trunc";
             return grad.mul(self.div(saved.tensor("other"), mode)).neg();
           }}};
}

template <Rounding rounding, class Other>
void implement_forms(torch::Library& library, const std::string& op, const std::string& overload) {
  using Each = Forms<modulo<rounding, Tensor, Other>>;
  implement<Each::functional>(library, (op + "." + overload).c_str(), gradients<rounding>());
  implement<Each::in_place>(library, (op + "_." + overload).c_str(), gradients<rounding>());
  implement<Each::out>(library, (op + "." + overload + "_out").c_str());
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement_forms<kTruncated, Tensor>(library, "fmod", "Tensor");
  implement_forms<kTruncated, Scalar>(library, "fmod", "Scalar");
  implement_forms<kFloored, Tensor>(library, "remainder", "Tensor");
  implement_forms<kFloored, Scalar>(library, "remainder", "Scalar");
  implement<of_number>(library, "remainder.Scalar_Tensor", gradients<kFloored>());
  implement<of_number_out>(library, "remainder.Scalar_Tensor_out");
}

}  // namespace atenport
