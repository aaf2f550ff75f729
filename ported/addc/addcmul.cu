#include "addc.h"
#include "common/cuda/loops.cuh"

namespace atenport::cuda {

void addcmul(const Pointwise& call, c10::ArrayRef<c10::Scalar> factors) {
  ATENPORT_DISPATCH_NUMBERS(call.dtype, "addcmul", [&] {
    using math_t = at::opmath_type<scalar_t>;
    const auto value = factors[0].to<math_t>();
    loop<scalar_t, 3>(call, [=] __device__(math_t self, math_t a, math_t b) -> math_t {
      return self + value * (a * b);
    });
  });
}

ATENPORT_KERNEL(addcmul_kernel, cuda, addcmul);

}  // namespace atenport::cuda
