// Code that only moves elements needs their size, not their dtype: 5 instantiations serve all.
#pragma once

#include <c10/util/Exception.h>

#include <cstdint>
#include <tuple>

namespace atenport {

struct alignas(16) Bits128 {
  uint64_t low, high;
};

template <size_t Size>
using Bits = std::tuple_element_t<__builtin_ctz(Size),
                                  std::tuple<uint8_t, uint16_t, uint32_t, uint64_t, Bits128>>;

// Calls `function` with a zero of an integer type that has `item_size` bytes.
template <class Function>
void dispatch_by_size(int64_t item_size, const Function& function) {
  switch (item_size) {
    case 1:
      return function(uint8_t{});
    case 2:
      return function(uint16_t{});
    case 4:
      return function(uint32_t{});
    case 8:
      return function(uint64_t{});
    case 16:
      return function(Bits128{});
  }
  TORCH_CHECK(false, "elements of ", item_size, " bytes are not supported");
}

}  // namespace atenport
