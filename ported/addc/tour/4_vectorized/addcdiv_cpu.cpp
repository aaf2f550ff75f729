#define TORCH_ASSERT_NO_OPERATORS
#include <ATen/Dispatch.h>
#include <ATen/native/cpu/Loops.h>

#include "../kernel.h"

void addcdiv_cpu(at::TensorIteratorBase& iter, const c10::Scalar& value) {
  AT_DISPATCH_FLOATING_TYPES_AND(at::kLong, iter.common_dtype(), "addcdiv", [&] {
    using Vec = at::vec::Vectorized<scalar_t>;
    const auto factor = value.to<scalar_t>();
    const Vec factors(factor);
    at::native::cpu_kernel_vec(
        iter, [=](scalar_t self, scalar_t a, scalar_t b) { return self + factor * a / b; },
        [=](Vec self, Vec a, Vec b) { return self + factors * a / b; });
  });
}
