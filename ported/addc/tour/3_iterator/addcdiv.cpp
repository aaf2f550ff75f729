#include "common/registration.h"

#define AT_PER_OPERATOR_HEADERS  // Or the headers below would include every op, and take longer.
#include <ATen/ExpandUtils.h>
#include <ATen/TensorIterator.h>

#include "../kernel.h"
#include "common/tour/as_th.h"

namespace atenport {
namespace {

using at::Scalar;
using at::Tensor;

Tensor addcdiv(const Tensor& out, const Tensor& self, const Tensor& tensor1, const Tensor& tensor2,
               const Scalar& value) {
  as_th::check_same_type("addcdiv", self, tensor1);
  as_th::check_same_type("addcdiv", self, tensor2);
  const auto sizes = at::infer_size(self.sizes(), at::infer_size(tensor1.sizes(), tensor2.sizes()));
  const Tensor result = as_th::result("addcdiv", out, self, sizes);
  auto iter = at::TensorIteratorConfig()
                  .set_check_mem_overlap(false)
                  .add_output(result)
                  .add_const_input(self)
                  .add_const_input(tensor1)
                  .add_const_input(tensor2)
                  .build();
  addcdiv_kernel(iter, value);
  return result;
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<addcdiv>::functional>(library, "addcdiv");
  implement<Forms<addcdiv>::in_place>(library, "addcdiv_");
  implement<Forms<addcdiv>::out>(library, "addcdiv.out");
}

}  // namespace atenport
