#include "common/cuda/loops.cuh"
#include "modulo.h"

namespace atenport::cuda {

// The general routines are long, and would be inlined for every lane.
template <class T>
__device__ __noinline__ T general_modulo(T dividend, T divisor) {
  if constexpr (std::is_integral_v<T>) {
    return integer_fmod(dividend, divisor);
  } else {
    return ::fmod(dividend, divisor);
  }
}

// Below 2^20, a quotient from the approximate reciprocal rounds to the true one's floor or ceiling.
// The sign of what it leaves says which. A remainder is representable, so the last fma is exact.
__device__ __forceinline__ float float_modulo(float dividend, float divisor) {
  constexpr float kRounder = 0x1.8p23f;
  const float a = fabsf(dividend), b = fabsf(divisor);
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(b));
  float quotient = fmaf(a, reciprocal, kRounder) - kRounder;
  if (!(quotient < 0x1p20f && b < 0x1p120f)) return general_modulo(dividend, divisor);
  if (fmaf(-quotient, b, a) < 0) quotient -= 1;
  return copysignf(fmaf(-quotient, b, a), dividend);
}

template <class T>
__device__ __forceinline__ T truncated_modulo(T dividend, T divisor) {
  if constexpr (sizeof(T) == 8) {
    return general_modulo(dividend, divisor);
  } else if constexpr (std::is_integral_v<T>) {
    return integer_fmod(dividend, divisor);
  } else {
    return float_modulo(dividend, divisor);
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
