#include "common/registration.h"

#include <ATen/TensorIterator.h>

#include "../kernel.h"

namespace atenport {
namespace {

using at::Scalar;
using at::Tensor;

Tensor addcdiv(const Tensor& out, const Tensor& self, const Tensor& tensor1, const Tensor& tensor2,
               const Scalar& value) {
  TORCH_CHECK(
      !isIntegralType(tensor1.scalar_type(), true) || !isIntegralType(tensor2.scalar_type(), true),
      "Integer division with addcdiv is not supported: make tensor1 or tensor2 floating");
  auto iter = at::TensorIteratorConfig()
                  .promote_inputs_to_common_dtype(true)
                  .cast_common_dtype_to_outputs(true)
                  .enforce_safe_casting_to_output(true)
                  .add_output(out)
                  .add_const_input(self)
                  .add_const_input(tensor1)
                  .add_const_input(tensor2)
                  .build();
  addcdiv_kernel.on(iter.device())(iter, value);
  return iter.output();
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<addcdiv>::functional>(library, "addcdiv");
  implement<Forms<addcdiv>::in_place>(library, "addcdiv_");
  implement<Forms<addcdiv>::out>(library, "addcdiv.out");
}

}  // namespace atenport
