// What addcdiv and addcmul refuse, beyond what every pointwise op does.
#pragma once

#include "common/pointwise.h"

namespace atenport {

inline void refuse_cpu_scalar(const char* op, const at::Tensor& tensor, const at::Tensor& a,
                              const at::Tensor& b) {
  TORCH_CHECK(!tensor.is_cpu() || (a.is_cpu() && b.is_cpu()), op,
              ": all tensors must be on the same device, but got cpu and ",
              (a.is_cpu() ? b : a).device());
}

inline void check_addcdiv(const at::Tensor& self, const at::Tensor& tensor1,
                          const at::Tensor& tensor2) {
  TORCH_CHECK(
      !isIntegralType(tensor1.scalar_type(), true) || !isIntegralType(tensor2.scalar_type(), true),
      "Integer division with addcdiv is not supported: make tensor1 or tensor2 floating");
  TORCH_CHECK_NOT_IMPLEMENTED(result_type({self, tensor1, tensor2}) != at::kComplexHalf,
                              "addcdiv is not implemented for 'ComplexHalf'");
  refuse_cpu_scalar("addcdiv", self, tensor1, tensor2);
  refuse_cpu_scalar("addcdiv", tensor1, self, tensor2);
  refuse_cpu_scalar("addcdiv", tensor2, self, tensor1);
}

inline void check_addcmul(const at::Tensor& self, const at::Tensor& tensor1,
                          const at::Tensor& tensor2) {
  TORCH_CHECK_NOT_IMPLEMENTED(result_type({self, tensor1, tensor2}) != at::kBool,
                              "addcmul is not implemented for 'Bool'");
  refuse_cpu_scalar("addcmul", self, tensor1, tensor2);
  refuse_cpu_scalar("addcmul", tensor1, self, tensor2);
}

}  // namespace atenport
