// Cuts a layout into 2-D tiles, shares them among threads, and turns them into contiguous rows.
//
// A tile's columns run along the output's fastest dim. Its rows run along the dim where a
// transposed input is contiguous, if there is one, so that both are read in whole cache lines.
// An operand that is not contiguous along a row goes through a small buffer. So an op needs just
// one loop, over contiguous rows, and all else here is compiled once for every op and dtype.
#pragma once

#include "common/cpu/cache.h"
#include "common/layout.h"

namespace atenport::cpu {

template <class T>
T& element(int64_t address) {
  return *reinterpret_cast<T*>(address);
}

// Short rows in a random order get no help from the hardware.
inline void prefetch(int64_t address, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += kLine) __builtin_prefetch(&element<char>(address + i));
  __builtin_prefetch(&element<char>(address + bytes - 1));
  keep_prefetches();
}

// One operand's part of a tile, in bytes.
struct Plane {
  int64_t address, col_stride, row_stride;

  // How far ahead to prefetch. The hardware finds the rest of a long row, but not the next row.
  int64_t ahead(int64_t cols) const {
    constexpr int64_t kLongRow = 8192;
    const int64_t row_bytes = cols * col_stride;
    return row_bytes > kLongRow || row_stride == row_bytes || !row_stride ? kNear : row_stride;
  }

  Plane at(int64_t col, int64_t row) const {
    return {address + col * col_stride + row * row_stride, col_stride, row_stride};
  }

  char* row(int64_t index) const { return reinterpret_cast<char*>(address + index * row_stride); }
};

struct Tile {
  int64_t cols, rows, item_size;
  bool joined;      // Its rows are short, and best run as one.
  bool past_cache;  // The output is worth writing past the cache.
  std::array<Plane, kMaxOperands> planes;

  // This thread's buffer for `operand`, with contiguous rows. `packed` leaves no gap between them.
  Plane buffer(int operand, bool packed) const;
  void copy(const Plane& to, const Plane& from) const;
};

// Calls `work` on ranges of [0, tasks) from several threads, if there are enough elements.
void for_each_range(int64_t tasks, int64_t elements_per_task,
                    c10::function_ref<void(int64_t, int64_t)> work);

constexpr int64_t kShortRow = 128;

// Rows of fewer elements than `short_row` are joined into one.
void for_each_tile(const Layout& layout, c10::function_ref<void(const Tile&)> work,
                   int64_t short_row = kShortRow);

struct Row {
  int64_t count;
  std::array<char*, kMaxOperands> data;
  std::array<bool, kMaxOperands> repeats;  // An input that is one element, broadcast along the row.
  PerOperand ahead;
  bool past_cache = false;  // Then each output is whole cache lines.
  int64_t lines = 1;        // It stands for this many rows, which lie `pitch` bytes apart.
  PerOperand pitch;
};

// Work that names its `shortest_line` gets a tile's rows in one call, unless they are shorter.
void for_each_row(const Layout& layout, int outputs, c10::function_ref<void(const Row&)> work,
                  int64_t shortest_line = 0);

}  // namespace atenport::cpu
