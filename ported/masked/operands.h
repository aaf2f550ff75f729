// Turns the arguments of the masked and index ports into what their kernels take.
#pragma once

#include <ATen/core/Tensor.h>

#include "masked/fill.h"

namespace atenport {

void check_value_shape(const char* op, const at::Tensor& tensor);

// The value to fill with. Making one checks it, and converts it to the dtype of `self`.
// A tensor must be 0-dim, and on the CPU or with `self`.
class Value {
 public:
  Value(const char* op, const at::Tensor& self, const at::Scalar& number);
  Value(const char* op, const at::Tensor& self, const at::Tensor& tensor);

  // For a kernel that writes `out`. It is valid while this object lives.
  FillValue for_writing(const at::Tensor& out);

 private:
  void convert(const at::Scalar& number, at::ScalarType dtype);
  void repeat(const void* element, size_t size);

  Bits128 repeated_{};
  at::Tensor on_device_;
};

// Resizing an `out` that is also an input would change that input.
void check_keeps_shape(const char* op, const at::Tensor& out, c10::SymIntArrayRef sizes,
                       std::initializer_list<const at::Tensor*> inputs);

// As contiguous_output(), but `self` may be expanded: all that reach one address bring one value.
at::Tensor fill_output(const char* op, const at::Tensor& out, const at::Tensor& self,
                       c10::SymIntArrayRef sizes);

// Operands that broadcast to the first, with dims in its own order and not yet merged. A 0-dim
// tensor gets one dim. A null operand has an address and strides of 0.
Layout broadcast_layout(std::initializer_list<const at::Tensor*> operands);

}  // namespace atenport
