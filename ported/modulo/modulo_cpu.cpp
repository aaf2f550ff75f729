#include <cmath>

#include "common/cpu/loops.h"
#include "modulo.h"

namespace atenport::cpu {
namespace {

// Below this, a quotient's whole part is exact, and one fused multiply-add gives the remainder.
template <class T>
constexpr T kExactQuotient = T(1) / std::numeric_limits<T>::epsilon();

template <class V>
C10_NOINLINE V library_fmod(V dividend, V divisor) {
  return per_lane([](auto a, auto b) { return std::fmod(a, b); }, dividend, divisor);
}

template <class V>
V float_fmod(const V& dividend, const V& divisor) {
#if defined(CPU_CAPABILITY_AVX2) || defined(CPU_CAPABILITY_AVX512)  // Where fmadd is fused.
  using T = typename V::value_type;
  const V x = dividend.abs(), y = divisor.abs(), whole = (x / y).trunc();
  const V is_easy = (whole < V(kExactQuotient<T>)) & (y < V(std::numeric_limits<T>::infinity()));
  if (is_easy.zero_mask() == 0) {
    const V rest = fmadd(whole.neg(), y, x);  // Negative if the quotient was rounded up.
    return (rest + (y & (rest < V(0)))) | (dividend & V(T(-0.0)));
  }
#endif
  return library_fmod(dividend, divisor);
}

// A half type has so few digits that a modest quotient is never rounded up to a whole number.
template <class T, class V>
V half_fmod(const V& dividend, const V& divisor) {
#if defined(CPU_CAPABILITY_AVX2) || defined(CPU_CAPABILITY_AVX512)
  const V whole = (dividend / divisor).trunc();
  const V nan_if_infinite = fmadd(divisor, V(0), whole.abs());
  if ((nan_if_infinite < V(1 << (21 - std::numeric_limits<T>::digits))).zero_mask() == 0)
      [[likely]] {
    return fmadd(whole.neg(), divisor, dividend) | (dividend & V(-0.0f));
  }
#endif
  return float_fmod(dividend, divisor);
}

template <class T, class V>
V fmod_of(const V& dividend, const V& divisor) {
  if constexpr (sizeof(T) == 2) {
    return half_fmod<T>(dividend, divisor);
  } else {
    return float_fmod(dividend, divisor);
  }
}

// A pass of its own, so that a refused call has written nothing.
template <class T>
void refuse_zero_divisor(const Pointwise& call) {
  const char* message = "ZeroDivisionError: an integer divisor is zero";
  if (call.constants[1]) {
    TORCH_CHECK(call.constant<T>(1) != 0 || call.layout.numel() == 0, message);
    return;
  }
  const int operand = call.operand_of(1);
  Pointwise divisor{call.dtype, call.layout};
  Layout& layout = divisor.layout;
  layout.operands = 1;
  layout.item_size = call.layout.size_of(operand);
  layout.address[0] = layout.address[operand];
  for (Dim& dim : layout.dims) dim.stride[0] = dim.stride[operand];
  if (!call.stored.empty()) divisor.stored = {call.stored[operand]};
  for_each_cast_row(divisor, 0, [&](const Row& row) {
    const T* data = reinterpret_cast<const T*>(row.data[0]);
    TORCH_CHECK(std::count(data, data + (row.repeats[0] ? 1 : row.count), T(0)) == 0, message);
  });
}

void modulo(const Pointwise& call, c10::ArrayRef<c10::Scalar> factors) {
  const bool floors = factors[0].toBool();
  ATENPORT_DISPATCH_REALS(call.dtype, "modulo", [&] {
    if constexpr (std::is_integral_v<scalar_t>) refuse_zero_divisor<scalar_t>(call);
    loop<scalar_t, 2>(with_rounded_constants<scalar_t>(call), [floors](auto self, auto other) {
      using V = decltype(self);
      if constexpr (std::is_integral_v<scalar_t>) {
        auto lane = [floors](scalar_t a, scalar_t b) {
          return floors ? floored(integer_fmod(a, b), b) : integer_fmod(a, b);
        };
        return per_lane(lane, self, other);
      } else {
        const V rest = fmod_of<scalar_t>(self, other), zero(0);
        if (!floors) return rest;
        return V::blendv(rest, rest + other, (rest != zero) & ((rest < zero) ^ (other < zero)));
      }
    });
  });
}

}  // namespace

ATENPORT_KERNEL(modulo_kernel, cpu, modulo);

}  // namespace atenport::cpu
