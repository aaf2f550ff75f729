#pragma once

#include "common/kernel.h"

namespace atenport {

inline PointwiseKernel add_kernel;     // Inputs: self, other. Factor: alpha.
inline PointwiseKernel mul_kernel;     // Inputs: self, other.
inline PointwiseKernel muladd_kernel;  // Inputs: self, other, c.

}  // namespace atenport
