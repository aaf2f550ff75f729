#include "common/registration.h"

#define AT_PER_OPERATOR_HEADERS  // Or the headers below would include every op, and take longer.
#include <ATen/CPUApplyUtils.h>
#include <ATen/Dispatch.h>
#include <ATen/ExpandUtils.h>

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
  AT_DISPATCH_FLOATING_TYPES_AND(at::kLong, result.scalar_type(), "addcdiv", [&] {
    const auto factor = value.to<scalar_t>();
    at::CPU_tensor_apply2<scalar_t, scalar_t>(result, self.expand(sizes),
                                              [](scalar_t& sum, scalar_t first) { sum = first; });
    at::CPU_tensor_apply3<scalar_t, scalar_t, scalar_t>(
        result, tensor1.expand(sizes), tensor2.expand(sizes),
        [factor](scalar_t& sum, scalar_t a, scalar_t b) { sum += factor * a / b; });
  });
  return result;
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<addcdiv>::functional>(library, "addcdiv");
  implement<Forms<addcdiv>::in_place>(library, "addcdiv_");
  implement<Forms<addcdiv>::out>(library, "addcdiv.out");
}

}  // namespace atenport
