#include "common/cuda/loops.cuh"
#include "modulo.h"

namespace atenport::cuda {

// The 64-bit routines are long, and would be inlined for every lane.
template <class T>
__device__ __noinline__ T wide_modulo(T dividend, T divisor) {
  if constexpr (std::is_integral_v<T>) {
    return integer_fmod(dividend, divisor);
  } else {
    return ::fmod(dividend, divisor);
  }
}

template <class T>
__device__ __forceinline__ T truncated_modulo(T dividend, T divisor) {
  if constexpr (sizeof(T) == 8) {
    return wide_modulo(dividend, divisor);
  } else if constexpr (std::is_integral_v<T>) {
    return integer_fmod(dividend, divisor);
  } else {
    return fmodf(dividend, divisor);
  }
}

void modulo(const Pointwise& call, c10::ArrayRef<c10::Scalar> factors) {
  const bool floors = factors[0].toBool();
  ATENPORT_DISPATCH_REALS(call.dtype, "modulo", [&] {
    using math_t = at::opmath_type<scalar_t>;
    const Pointwise rounded = with_rounded_constants<scalar_t>(call);
    loop<scalar_t, 2>(rounded, [=] __device__(math_t self, math_t other) -> math_t {
      const math_t rest = truncated_modulo(self, other);
      return floors ? floored(rest, other) : rest;
    });
  });
}

ATENPORT_KERNEL(modulo_kernel, cuda, modulo);

}  // namespace atenport::cuda
