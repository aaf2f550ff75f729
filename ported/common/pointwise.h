// The device-free front end of every pointwise port: promotion, broadcasting, overlap checks and
// the output's layout, by way of TensorIterator. It is the fake kernel too.
#pragma once

#include <ATen/core/Tensor.h>

#include "common/kernel.h"

namespace atenport {

// An input of a pointwise op: a tensor or a Python number. It borrows what it is given.
struct Input {
  Input(const at::Tensor& tensor) : tensor(&tensor) {}
  Input(const at::Scalar& number) : number(&number) {}

  const at::Tensor* tensor = nullptr;
  const at::Scalar* number = nullptr;
  bool is_operand = true;  // False for a number that ATen would not make a 0-dim tensor of.
};

// ATen's promotion: tensors with dims outrank 0-dim ones, which outrank numbers.
at::ScalarType result_type(c10::ArrayRef<Input> inputs);

// The tensor that decides the device. 0-dim CPU tensors may join tensors of any device.
const at::Tensor& leading_tensor(c10::ArrayRef<Input> inputs);

// Raises unless the result may be cast to `out`.
void check_castable(const char* op, at::ScalarType dtype, const at::Tensor& out);

// Runs `kernel` over the inputs, with `factors` as its second argument. The result goes to `out`,
// or to a fresh tensor if that is undefined. The kernel's loop gets its values in `result_dtype` if
// that is given, and else in the dtype that the inputs promote to.
at::Tensor pointwise(const char* op, const PointwiseKernel& kernel, const at::Tensor& out,
                     c10::ArrayRef<Input> inputs, c10::ArrayRef<at::Scalar> factors = {},
                     std::optional<at::ScalarType> result_dtype = {});

}  // namespace atenport
