#pragma once

#include "common/kernel.h"

namespace atenport {

// Inputs: self, tensor1, tensor2. Factor: value.
inline PointwiseKernel addcdiv_kernel, addcmul_kernel;

}  // namespace atenport
