#include "arithmetic.h"
#include "common/cuda/loops.cuh"

namespace atenport::cuda {

void mul(const Pointwise& call, c10::ArrayRef<c10::Scalar>) {
  ATENPORT_DISPATCH_ALL(call.dtype, "mul", [&] {
    using math_t = at::opmath_type<scalar_t>;
    loop<scalar_t, 2>(call,
                      [=] __device__(math_t self, math_t other) -> math_t { return self * other; });
  });
}

ATENPORT_KERNEL(mul_kernel, cuda, mul);

}  // namespace atenport::cuda
