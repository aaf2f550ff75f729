#define TORCH_ASSERT_NO_OPERATORS
#include <ATen/Dispatch.h>
#include <ATen/native/cpu/Loops.h>

#include "../kernel.h"

void addcdiv_cpu(at::TensorIteratorBase& iter, const c10::Scalar& value) {
  AT_DISPATCH_FLOATING_TYPES_AND(at::kLong, iter.common_dtype(), "addcdiv", [&] {
    const auto factor = value.to<scalar_t>();
    at::native::cpu_kernel(
        iter, [=](scalar_t self, scalar_t a, scalar_t b) { return self + factor * a / b; });
  });
}
