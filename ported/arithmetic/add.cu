#include "arithmetic.h"
#include "common/cuda/loops.cuh"

namespace atenport::cuda {

void add(const Pointwise& call, c10::ArrayRef<c10::Scalar> factors) {
  ATENPORT_DISPATCH_ALL(call.dtype, "add", [&] {
    using math_t = at::opmath_type<scalar_t>;
    const auto alpha = factors[0].to<math_t>();
    loop<scalar_t, 2>(
        call, [=] __device__(math_t self, math_t other) -> math_t { return self + alpha * other; });
  });
}

ATENPORT_KERNEL(add_kernel, cuda, add);

}  // namespace atenport::cuda
