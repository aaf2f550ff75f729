#include "common/cuda/loops.cuh"
#include "lerp.h"

namespace atenport::cuda {

void lerp(const Pointwise& call, c10::ArrayRef<c10::Scalar>) {
  ATENPORT_DISPATCH_FLOATS(call.dtype, "lerp", [&] {
    using math_t = at::opmath_type<scalar_t>;
    loop<scalar_t, 3>(call, [] __device__(math_t self, math_t end, math_t weight) -> math_t {
      return lerped(self, end, weight);
    });
  });
}

ATENPORT_KERNEL(lerp_kernel, cuda, lerp);

}  // namespace atenport::cuda
