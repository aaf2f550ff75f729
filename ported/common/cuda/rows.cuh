// One slot for each thread, row after row, for rows that start anywhere in a word.
//
// Tiles would cut such rows at fixed columns, and leave narrow strips and part-written sectors.
// Here neighbouring threads always touch neighbouring words, and a thread needs so few registers
// that a multiprocessor can be full.
#pragma once

#include <optional>

#include "common/cuda/packs.cuh"

namespace atenport::cuda {

struct RowSlot : Slot {
  uint32_t row;
};

// An operand that is contiguous along each row, or broadcast along it.
struct RowOperand {
  Walk rows;
  bool repeats;

  RowOperand() = default;
  RowOperand(const Layout& layout, int operand)
      : rows(layout, operand, 1), repeats(layout.dims[0].stride[operand] == 0) {}

  template <class T>
  __device__ __forceinline__ void start(Load<T>& load, const RowSlot& slot) const {
    const int64_t row = rows.at(slot.row).address;
    if (repeats) {
      load.start_repeated(row);
    } else {
      load.start(rows, row + int64_t{slot.col} * static_cast<int>(sizeof(T)));
    }
  }
};

struct Rows {
  Walk output;
  uint32_t slots;
  int cols;
  Divider slots_per_row;

  // Empty if rows are so short that most slots are partial, or if one of the first `operands` is
  // neither contiguous nor broadcast along them.
  static std::optional<Rows> of(const Layout& layout, int operands) {
    const int64_t cols = layout.dims[0].size, lanes = 16 / layout.item_size;
    if (cols < 2 * lanes || layout.dims[0].stride[0] != layout.item_size) return std::nullopt;
    for (int k = 1; k < operands; ++k) {
      if (layout.dims[0].stride[k] > layout.item_size) return std::nullopt;
    }
    const int64_t per_row = ceil_div(cols + lanes - 1, lanes);
    return Rows{Walk(layout, 0, 1), static_cast<uint32_t>(layout.numel() / cols * per_row),
                static_cast<int>(cols), Divider(per_row)};
  }

  int64_t blocks() const { return ceil_div(slots, kThreads); }

  template <class T>
  __device__ __forceinline__ RowSlot of_thread() const {
    const uint32_t number = blockIdx.x * kThreads + threadIdx.x;
    const auto place = slots_per_row.divmod(number);
    Slot slot = slot_of_run<T>(output.at(place.div).address, cols, place.mod);
    if (number >= slots) slot.count = 0;
    return {slot, place.div};
  }
};

}  // namespace atenport::cuda
