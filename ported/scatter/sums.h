// How scatter_add adds, on both devices. Integers wrap, so unsigned ones serve for all.
#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include "common/bits.h"
#include "scatter/scatter.h"

namespace atenport {

// Adding it changes nothing, where adding +0 would change -0.
template <class Sum>
constexpr Sum kNothing = Sum(-0.0);

template <class T, class Sum>
C10_HOST_DEVICE Sum plus(Sum a, Sum b) {
  if constexpr (std::is_same_v<T, bool>) {
    return a | b;
  } else {
    return a + b;
  }
}

// A complex number becomes two lines of real ones.
inline Pairing in_real_numbers(Pairing call) {
  if (!c10::isComplexType(call.dtype)) return call;
  call.dtype = c10::toRealValueType(call.dtype);
  const int64_t size = call.lines.item_size /= 2;
  call.lines.dims.push_back({2, {size, size, 0, size, 0}});
  call.lines.coalesce();
  return call;
}

// Calls `function` with a zero of the type to add as, if `dtype` is a real floating one.
template <class Function>
bool dispatch_floats(c10::ScalarType dtype, const Function& function) {
  if (dtype == c10::kHalf) function(c10::Half{});
  if (dtype == c10::kBFloat16) function(c10::BFloat16{});
  if (dtype == c10::kFloat) function(float{});
  if (dtype == c10::kDouble) function(double{});
  return c10::isFloatingType(dtype);
}

template <class Function>
void dispatch_terms(c10::ScalarType dtype, const Function& function) {
  if (dispatch_floats(dtype, function)) return;
  if (dtype == c10::kBool) return function(bool{});
  dispatch_by_size(c10::elementSize(dtype), [&]<class T>(T zero) {
    if constexpr (sizeof(T) <= 8) function(zero);
  });
}

}  // namespace atenport
