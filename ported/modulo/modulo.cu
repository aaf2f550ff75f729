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
// representable, so the last fma was exact. Anything else, such as a huge quotient, gives NaN.
__device__ __forceinline__ float quick_modulo(float dividend, float divisor) {
  const float a = fabsf(dividend), b = fabsf(divisor);
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(b));
  float quotient = fmaf(a, reciprocal, kRounder) - kRounder;
  if (fmaf(-quotient, b, a) < 0) quotient -= 1;
  const float rest = fmaf(-quotient, b, a);
  return rest >= 0 && rest < b ? copysignf(rest, dividend) : NAN;
}

// Plain conversions would queue with the reciprocal, for the slowest unit. No quotient is huge.
__device__ __forceinline__ int short_modulo(int dividend, int divisor) {
  const int zero = __float_as_int(kRounder);
  const float rest = quick_modulo(__int_as_float(zero + dividend) - kRounder,
                                  __int_as_float(zero + divisor) - kRounder);
  return __float_as_int(rest + kRounder) - zero;
}

template <class T>
struct Modulo {
  static constexpr bool kHasQuickForm = std::is_same_v<T, float>;
  uint32_t floors;  // The sign bit for remainder, and 0 for fmod.

  __device__ __forceinline__ float quick(float self, float other) const {
    const float rest = quick_modulo(self, other);
    const bool moves = (__float_as_uint(self) ^ __float_as_uint(other)) & floors;
    return moves && rest != 0 ? rest + other : rest;
  }

  __device__ __forceinline__ T operator()(T self, T other) const {
    T rest;
    if constexpr (sizeof(T) <= 2) {
      rest = other ? short_modulo(self, other) : 0;
    } else if constexpr (std::is_same_v<T, int32_t>) {
      rest = integer_fmod(self, other);
    } else {
      rest = general_modulo(self, other);
    }
    return floors ? floored(rest, other) : rest;
  }
};

void modulo(const Pointwise& call, c10::ArrayRef<c10::Scalar> factors) {
  const uint32_t floors = uint32_t{factors[0].toBool()} << 31;
  ATENPORT_DISPATCH_REALS(call.dtype, "modulo", [&] {
    loop<scalar_t, 2>(with_rounded_constants<scalar_t>(call),
                      Modulo<at::opmath_type<scalar_t>>{floors});
  });
}

ATENPORT_KERNEL(modulo_kernel, cuda, modulo);

}  // namespace atenport::cuda
