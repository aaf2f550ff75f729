#include "common/cuda/loops.cuh"
#include "modulo.h"

namespace atenport::cuda {

// Adding this to a float below 2^22 rounds it to an integer, which its low bits then hold.
constexpr float kRounder = 0x1.8p23f;

// The general routines are long, and would be inlined for every lane.
template <class T>
__device__ __noinline__ T general_modulo(T dividend, T divisor) {
  if constexpr (std::is_integral_v<T>) {
    return integer_fmod(dividend, divisor);
  } else {
    return ::fmod(dividend, divisor);
  }
}

// The approximate reciprocal gives a quotient that is nearly always the true one's floor or
// ceiling. An integer that leaves something in [0, b) is the floor, and what it leaves is
// representable, so the last fma was exact. Anything else, such as a huge quotient or NaN, goes the
// general way.
__device__ __forceinline__ float float_modulo(float dividend, float divisor) {
  const float a = fabsf(dividend), b = fabsf(divisor);
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(b));
  float quotient = fmaf(a, reciprocal, kRounder) - kRounder;
  if (fmaf(-quotient, b, a) < 0) quotient -= 1;
  const float rest = fmaf(-quotient, b, a);
  if (__float_as_uint(rest) >= __float_as_uint(b)) return general_modulo(dividend, divisor);
  return copysignf(rest, dividend);
}

// Plain conversions would queue with the reciprocal, for the slowest unit.
__device__ __forceinline__ int short_modulo(int dividend, int divisor) {
  const int zero = __float_as_int(kRounder);
  const float rest = float_modulo(__int_as_float(zero + dividend) - kRounder,
                                  __int_as_float(zero + divisor) - kRounder);
  return __float_as_int(rest + kRounder) - zero;
}

template <class T>
__device__ __forceinline__ T truncated_modulo(T dividend, T divisor) {
  if constexpr (sizeof(T) == 8) {
    return general_modulo(dividend, divisor);
  } else if constexpr (sizeof(T) <= 2) {
    return divisor ? short_modulo(dividend, divisor) : 0;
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
