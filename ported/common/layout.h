// Where the operands of one kernel lie in memory: a shared shape, and for each operand an address
// and byte strides. Kernels see only this, so they compile without ATen's tensor headers.
//
// An address is a plain integer, so an operand need not be memory. Strides of +1 along columns and
// -1 along rows, say, make an operand whose "address" is each element's diagonal.
#pragma once

#include <c10/util/FunctionRef.h>
#include <c10/util/SmallVector.h>

#include <array>
#include <cstdint>

namespace at {
struct TensorIteratorBase;
}

namespace atenport {

constexpr int kMaxOperands = 9;
using PerOperand = std::array<int64_t, kMaxOperands>;

constexpr int64_t ceil_div(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

struct Dim {
  int64_t size = 1;
  PerOperand stride{};
};

struct Layout {
  int operands = 0;  // Outputs come first.
  int64_t item_size = 0;
  PerOperand address{};
  c10::SmallVector<Dim, 4> dims;                  // Fastest first, and never empty.
  std::array<uint8_t, kMaxOperands> own_sizes{};  // Where they are not 0, in place of item_size.

  static Layout of(const at::TensorIteratorBase& iter);

  int64_t numel() const;
  int64_t size_of(int operand) const { return own_sizes[operand] ? own_sizes[operand] : item_size; }
  bool is_dense(int operand) const;

  // Where each operand has the element of this number, counting with dim 0 fastest.
  PerOperand address_of(int64_t number) const {
    PerOperand found = address;
    for (size_t d = 0; number; number /= dims[d++].size) {
      for (int k = 0; k < operands; ++k) found[k] += number % dims[d].size * dims[d].stride[k];
    }
    return found;
  }

  // Sorts the dims by the first output's strides, and merges those that every operand allows.
  void coalesce();

  // The dim along which `operand` is contiguous if that is not dim 0, and both are long enough to
  // be worth tiling. Otherwise 0.
  int transposed_dim(int operand) const;

  // Calls `piece` on parts that each have at most `max_numel` elements and `max_dims` dims.
  void split(int64_t max_numel, size_t max_dims,
             c10::function_ref<void(const Layout&)> piece) const;
};

}  // namespace atenport
