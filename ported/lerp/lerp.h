#pragma once

#include "common/kernel.h"

namespace atenport {

inline PointwiseKernel lerp_kernel;  // Inputs: self, end, weight.

// Counts from the nearer end, so that a weight of 1 gives exactly `end`, however large `self` is.
template <class T>
C10_HOST_DEVICE T lerped(T self, T end, T weight) {
  bool near_self;
  if constexpr (c10::is_complex<T>::value) {
    near_self = weight.real() < 0.5f;
  } else {
    near_self = weight < 0.5f;
  }
  return (near_self ? self : end) + (near_self ? weight : weight - T(1)) * (end - self);
}

}  // namespace atenport
