// Turns an element's bits into a key: an unsigned integer that is larger for a better element. So
// the kernels need only the size of a dtype, and serve `largest` either way.
//
// NaN is larger than any number, and the two zeros are equal.
#pragma once

#include <c10/core/ScalarType.h>

#include <bit>
#include <limits>
#include <type_traits>

namespace atenport {

// An element that is narrower than Key lies in its top bits, and so does its key.
template <class Key>
struct Order {
  static constexpr int kBits = 8 * sizeof(Key);
  static constexpr Key kAll = Key(~Key{0}), kMagnitude = kAll >> 1;

  // As it is made by default, it takes elements that are keys already.
  Key if_float = 0, infinity = kMagnitude, nan = 0, flip = 0;

  static Order of(c10::ScalarType dtype, bool largest) {
    const int unused = kBits - 8 * c10::elementSize(dtype);
    const Key used = kAll << unused;
    Order order;
    order.flip = (dtype == c10::kByte ? 0 : Key(~kMagnitude)) ^ (largest ? 0 : used);
    if (c10::isFloatingType(dtype)) {
      const int exponent_bits = dtype == c10::kHalf ? 5 : dtype == c10::kDouble ? 11 : 8;
      order.if_float = kAll;
      order.infinity = kMagnitude & ~(uint64_t{kMagnitude} >> exponent_bits);
      order.nan = kMagnitude & used;
    }
    return order;
  }

  C10_HOST_DEVICE Key operator()(Key bits) const {
    const Key negative = Key(std::make_signed_t<Key>(bits) >> (kBits - 1)) & if_float;
    const Key twos_complement = Key(bits ^ (negative & kMagnitude)) - negative;
    return (Key(bits & kMagnitude) > infinity ? nan : twos_complement) ^ flip;
  }
};

}  // namespace atenport
