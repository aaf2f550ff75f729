// The kernel of masked_fill. The index ports use it too: to fill the slices that a mask made from
// their index marks, and with no mask as a plain copy.
#pragma once

#include "common/bits.h"
#include "common/kernel.h"

namespace atenport {

// A layout has one element size, but a mask's elements are bytes. So its address and strides are
// multiplied by that size, and it looks like any other operand until a kernel divides to read it.
enum FillOperand { kOut, kSelf, kMask };

struct FillValue {
  Bits128 repeated{};               // One element, as many times as fit.
  const void* on_device = nullptr;  // If set, the element is read from here instead.
};

struct MaskedFill {
  Layout layout;  // A mask at address 0 is false everywhere.
  FillValue value;
  bool in_place;
};

inline Kernel<void(const MaskedFill&)> masked_fill_kernel;

}  // namespace atenport
