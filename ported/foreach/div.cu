#include "common/cuda/loops.cuh"
#include "foreach.h"

namespace atenport::cuda {

void div(const Pointwise& call, c10::ArrayRef<c10::Scalar>) {
  ATENPORT_DISPATCH_FLOATS(call.dtype, "div", [&] {
    using math_t = at::opmath_type<scalar_t>;
    loop<scalar_t, 2>(call,
                      [=] __device__(math_t self, math_t other) -> math_t { return self / other; });
  });
}

ATENPORT_KERNEL(div_kernel, cuda, div);

}  // namespace atenport::cuda
