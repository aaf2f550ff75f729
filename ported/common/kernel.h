// What a device-free front end and its CPU and CUDA kernels share.
#pragma once

#include <ATen/Dispatch.h>
#include <c10/core/Device.h>
#include <c10/core/Scalar.h>
#include <c10/util/TypeCast.h>

#include <optional>

#include "common/layout.h"

namespace atenport {

// One function per device. Each kernel's own file fills its slot, with ATENPORT_KERNEL.
template <class Signature>
struct Kernel {
  Signature* cpu = nullptr;
  Signature* cuda = nullptr;

  Signature& on(c10::Device device) const {
    Signature* function = device.is_cpu() ? cpu : device.is_cuda() ? cuda : nullptr;
    TORCH_CHECK(function, "this port was built with no kernel for ", device);
    return *function;
  }
};

#define ATENPORT_KERNEL(kernel, device, function) \
  [[maybe_unused]] static const auto kernel##_registered = (kernel.device = function)

// An operand wraps or overflows as a tensor would; only factors such as alpha are range-checked.
template <class T>
T operand_as(const c10::Scalar& value) {
  if (value.isComplex()) return c10::convert<T>(value.toComplexDouble());
  if (value.isFloatingPoint()) return c10::convert<T>(value.toDouble());
  if (value.type() == c10::kUInt64) return c10::convert<T>(value.toUInt64());
  return c10::convert<T>(value.toLong());
}

// One call of a pointwise op, after checks, promotion and broadcasting.
struct Pointwise {
  c10::ScalarType dtype;
  Layout layout;  // The output, then each input that is not a constant.
  c10::SmallVector<std::optional<c10::Scalar>, 4> constants;  // One entry for every input.
  // The dtype of each operand of the layout, if the loop has to convert any. Otherwise empty.
  c10::SmallVector<c10::ScalarType, 4> stored;

  // The input's place in the layout. A constant has none.
  int operand_of(int input) const {
    int operand = 1;
    for (int i = 0; i < input; ++i) operand += !constants[i];
    return operand;
  }

  template <class T>
  T constant(int input) const {
    return operand_as<T>(*constants[input]);
  }
};

using PointwiseKernel = Kernel<void(const Pointwise&, c10::ArrayRef<c10::Scalar>)>;

// Each runs its last argument with `scalar_t` set to the element type.
#define ATENPORT_DISPATCH_FLOATS(dtype, name, ...) \
  AT_DISPATCH_FLOATING_AND_COMPLEX_TYPES_AND2(c10::kHalf, c10::kBFloat16, dtype, name, __VA_ARGS__)
#define ATENPORT_DISPATCH_NUMBERS(dtype, name, ...) \
  AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND2(c10::kHalf, c10::kBFloat16, dtype, name, __VA_ARGS__)
#define ATENPORT_DISPATCH_ALL(dtype, name, ...)                                               \
  AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND3(c10::kBool, c10::kHalf, c10::kBFloat16, dtype, name, \
                                         __VA_ARGS__)

}  // namespace atenport
