#pragma once

#include "common/kernel.h"

namespace atenport {

// Operands: the result, self, tensor1, tensor2.
inline Kernel<void(at::TensorIteratorBase&, const c10::Scalar& value)> addcdiv_kernel;

}  // namespace atenport
