// What compiled.py passes to a kernel: out = a * b, over rows x cols elements of int8.
#pragma once

#include <cstdint>

struct Call {
  int8_t* out;
  const int8_t *a, *b;
  int64_t count, rows, cols;
  int64_t row_stride, col_stride;  // Of `a`. The others are contiguous.
  void* stream;
};

#define KERNEL extern "C" __attribute__((visibility("default"))) void
