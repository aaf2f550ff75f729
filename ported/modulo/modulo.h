#pragma once

#include "common/kernel.h"

namespace atenport {

// Inputs: self, other. Factor: true for remainder, whose sign is other's; fmod's is self's.
inline PointwiseKernel modulo_kernel;

#define ATENPORT_DISPATCH_REALS(dtype, name, ...) \
  AT_DISPATCH_ALL_TYPES_AND2(c10::kHalf, c10::kBFloat16, dtype, name, __VA_ARGS__)

// The result jumps with its operands, so a number is rounded just as a tensor of T would be.
template <class T>
Pointwise with_rounded_constants(Pointwise call) {
  for (size_t i = 0; i < call.constants.size(); ++i) {
    if (call.constants[i]) call.constants[i] = c10::Scalar(call.constant<T>(i));
  }
  return call;
}

// Moves a remainder with the dividend's sign to the divisor's side of zero.
template <class T>
C10_HOST_DEVICE T floored(T remainder, T divisor) {
  if constexpr (std::is_unsigned_v<T>) {
    return remainder;
  } else {
    return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
  }
}

// The least integer % -1 traps, as does % 0. Only a GPU gets this far with a zero.
template <class T>
C10_HOST_DEVICE T integer_fmod(T dividend, T divisor) {
  return divisor == 0 || (std::is_signed_v<T> && divisor == T(-1)) ? 0 : dividend % divisor;
}

}  // namespace atenport
