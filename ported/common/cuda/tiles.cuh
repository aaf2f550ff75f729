// Square tiles, for an input that is contiguous along another dim than the output.
//
// Columns run along the output's fastest dim and rows along the input's. A block reads its tile of
// the input down the columns into shared memory, and then writes the output along the rows, so both
// use 16-byte accesses. When output rows are not aligned, a row's slots start up to one pack left
// of the tile, and that margin is staged as well.
#pragma once

#include <utility>

#include "common/cuda/packs.cuh"

namespace atenport::cuda {

struct Tile {
  uint32_t batch, row, col;
};

template <class T>
struct Tiles {
  static constexpr int kLanes = kWide<T>;
  static constexpr int kEdge = sizeof(T) == 1 ? 128 : sizeof(T) <= 4 ? 64 : 32;
  static constexpr int kPacksPerLine = kEdge / kLanes;
  static constexpr int kPacks = kEdge * kPacksPerLine;
  static constexpr int kStagedPacks = kPacks + kLanes * kPacksPerLine;
  static constexpr size_t kSharedBytes = kStagedPacks * sizeof(uint4);

  Slots<T, kLanes> slots;
  uint32_t rows, count;
  Divider across, down;

  Tiles() = default;

  // Dim 1 of `layout` must be the rows: see with_rows.
  explicit Tiles(const Layout& layout) : slots(layout, layout.dims[0].size) {
    rows = layout.dims[1].size;
    across = Divider(ceil_div(slots.per_run.divisor, kPacksPerLine));
    down = Divider(ceil_div(rows, kEdge));
    count = layout.numel() / slots.run / rows * across.divisor * down.divisor;
  }

  // The dim to use as rows for `operand`, or 0 if tiles would be mostly empty or not help.
  static int row_dim(const Layout& layout, int operand) {
    const int dim = layout.transposed_dim(operand);
    const bool fills = layout.dims[0].size >= kEdge / 2 && layout.dims[dim].size >= kEdge / 2;
    return fills && layout.dims[0].stride[0] == sizeof(T) ? dim : 0;
  }

  static Layout with_rows(Layout layout, int dim) {
    std::swap(layout.dims[1], layout.dims[dim]);
    return layout;
  }

  // The walk that `stage` needs: down the columns first.
  static Walk by_columns(Layout layout, int operand) {
    std::swap(layout.dims[0], layout.dims[1]);
    return Walk(layout, operand);
  }

  __device__ __forceinline__ Tile of_block() const {
    const auto horizontal = across.divmod(blockIdx.x);
    const auto vertical = down.divmod(horizontal.div);
    return {vertical.div, vertical.mod * kEdge, horizontal.mod * kEdge};
  }

  // XOR sends the columns that a warp reads together to different banks.
  static __device__ __forceinline__ int place(int column, int pack) {
    return column * kPacksPerLine + (pack ^ (column / kLanes & 7));
  }

  __device__ __forceinline__ void stage(uint4* shared, const Walk& input, const Tile& tile) const {
    constexpr int kSteps = kPacks / kThreads;
    auto slot_of = [&](int column) -> Slot {
      const uint32_t col = tile.col + column - kLanes;
      const uint32_t row = tile.row + threadIdx.x % kPacksPerLine * kLanes;
      if (col >= slots.run) return {};
      return {0, (tile.batch * slots.run + col) * rows + row, 0,
              min(kLanes, static_cast<int>(rows - row))};
    };
    auto column_of = [](int step) {
      return (step * kThreads + static_cast<int>(threadIdx.x)) / kPacksPerLine;
    };
    const bool in_margin = !slots.aligned && column_of(0) < kLanes;
    Load<T> loads[kSteps], margin;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const Slot slot = slot_of(kLanes + column_of(step));
      if (slot.count > 0) loads[step].start(input, slot);
    }
    if (in_margin) {
      const Slot slot = slot_of(column_of(0));
      if (slot.count > 0) margin.start(input, slot);
      shared[place(column_of(0), threadIdx.x % kPacksPerLine)] = bits_as<uint4>(margin.finish());
    }
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      shared[place(kLanes + column_of(step), threadIdx.x % kPacksPerLine)] =
          bits_as<uint4>(loads[step].finish());
    }
  }

  // The tile's slot number `pack`, of kPacks.
  __device__ __forceinline__ Slot slot(const Tile& tile, int pack) const {
    const uint32_t row = tile.row + pack / kPacksPerLine;
    if (row >= rows) return {};
    return slots.in_run(tile.batch * rows + row, tile.col / kLanes + pack % kPacksPerLine);
  }

  __device__ __forceinline__ Pack<T> read(const uint4* shared, const Tile& tile, int pack,
                                          const Slot& slot) const {
    const int row = pack / kPacksPerLine;
    const uint32_t row_start = (tile.batch * rows + tile.row + row) * slots.run;
    const uint32_t column = slot.index - slot.first - row_start - tile.col + kLanes;
    Pack<T> result;
#pragma unroll
    for (int j = 0; j < kLanes; ++j) {
      const uint4* word = shared + place(column + j, row / kLanes);
      result.lane[j] = reinterpret_cast<const T*>(word)[row % kLanes];
    }
    return result;
  }
};

}  // namespace atenport::cuda
