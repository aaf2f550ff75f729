#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include "../kernel.h"

namespace {

using at::Scalar;
using at::Tensor;

// If `out` is undefined, the iterator makes the result.
Tensor run(const Tensor& out, const Tensor& self, const Tensor& tensor1, const Tensor& tensor2,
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
  addcdiv_kernel(iter, value);
  return iter.output();
}

Tensor functional(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& value) {
  return run({}, self, a, b, value);
}

Tensor in_place(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& value) {
  return run(self, self, a, b, value);
}

Tensor into(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& value,
            const Tensor& out) {
  return run(out, self, a, b, value);
}

}  // namespace

TORCH_LIBRARY_IMPL(TORCH_EXTENSION_NAME, CompositeExplicitAutograd, library) {
  library.impl("addcdiv", functional);
  library.impl("addcdiv_", in_place);
  library.impl("addcdiv.out", into);
}

// Without these, backward would only warn, and autograd would not notice a write.
TORCH_LIBRARY_FRAGMENT(TORCH_EXTENSION_NAME, library) {
  using namespace torch::autograd;
  for (const char* name : {"addcdiv", "addcdiv_", "addcdiv.out"}) {
    library.impl(name,
                 torch::dispatch(c10::DispatchKey::Autograd, autogradNotImplementedFallback()));
    library.impl(name, torch::dispatch(c10::DispatchKey::ADInplaceOrView,
                                       autogradNotImplementedInplaceOrViewFallback()));
  }
}
