#define TORCH_ASSERT_NO_OPERATORS
#include <ATen/Dispatch.h>

#include <ATen/native/cuda/Loops.cuh>

#include "../kernel.h"

void addcdiv_cuda(at::TensorIteratorBase& iter, const c10::Scalar& value) {
  AT_DISPATCH_FLOATING_TYPES_AND(at::kLong, iter.common_dtype(), "addcdiv", [&] {
    const auto factor = value.to<scalar_t>();
    at::native::gpu_kernel(iter, [=] GPU_LAMBDA(scalar_t self, scalar_t a, scalar_t b) -> scalar_t {
      return self + factor * (a / b);
    });
  });
}
