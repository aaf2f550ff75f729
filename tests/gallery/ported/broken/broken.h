// Each functor computes one element of a contiguous result, on either device.
#pragma once

#include <c10/macros/Macros.h>

#include <cstdint>

struct Add {
  const int8_t *self, *other;
  int8_t alpha;

  C10_HOST_DEVICE int8_t operator()(int64_t i) const {
    return self[i] * (alpha * other[i]);  // The bug: it multiplies.
  }
};

struct Triu {
  const int8_t* self;
  int64_t rows, cols, row_stride, col_stride, diagonal;

  // A GPU does not trap on a zero divisor, so neither does this.
  C10_HOST_DEVICE static int64_t over(int64_t a, int64_t b) { return b ? a / b : 0; }

  C10_HOST_DEVICE int8_t operator()(int64_t i) const {
    const int64_t matrix = i - i % (rows * cols);
    const int64_t address = i / cols % rows * row_stride + i % cols * col_stride;
    // The bug: row and column come from the input's address, which a zero stride never moves.
    int64_t row, col;
    if (row_stride >= col_stride) {
      row = over(address, row_stride);
      col = over(address - row * row_stride, col_stride);
    } else {
      col = over(address, col_stride);
      row = over(address - col * col_stride, row_stride);
    }
    return col - row >= diagonal ? self[matrix + address] : 0;
  }
};

// Set by broken.cu, in a build that has it.
template <class Functor>
struct Cuda {
  static inline void (*fill)(int8_t* out, int64_t count, Functor functor) = nullptr;
};
