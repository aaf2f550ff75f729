#include "arithmetic.h"
#include "common/cuda/loops.cuh"

namespace atenport::cuda {

void muladd(const Pointwise& call, c10::ArrayRef<c10::Scalar>) {
  ATENPORT_DISPATCH_ALL(call.dtype, "muladd", [&] {
    using math_t = at::opmath_type<scalar_t>;
    loop<scalar_t, 3>(call, [=] __device__(math_t self, math_t other, math_t c) -> math_t {
      return self * other + c;
    });
  });
}

ATENPORT_KERNEL(muladd_kernel, cuda, muladd);

}  // namespace atenport::cuda
