#pragma once

#include <c10/core/Scalar.h>

namespace atenport {

// alpha takes no part in promotion, so it must suit the type of the result.
inline void check_alpha(const char* op, const c10::Scalar& alpha, c10::ScalarType dtype) {
  TORCH_CHECK(!alpha.isBoolean() || dtype == c10::kBool, op,
              ": a Boolean alpha needs a Boolean result, not ", dtype);
  TORCH_CHECK(alpha.isIntegral(true) || !isIntegralType(dtype, true), op,
              ": alpha must not be a floating point number when the result is ", dtype);
  TORCH_CHECK(!alpha.isComplex() || isComplexType(dtype), op,
              ": alpha must not be a complex number when the result is ", dtype);
}

}  // namespace atenport
