// 2-D tiles of slots, so that a block divides indices once and then only adds strides.
//
// Columns run along the output's fastest dim. If an input is contiguous along another dim, rows run
// along that one: a block reads its tile of that input down the columns into shared memory, and
// then writes the output along the rows, so both use 16-byte accesses. That needs every word to be
// aligned; patches.cuh takes the transposed layouts where they are not.
#pragma once

#include <algorithm>
#include <optional>

#include "common/cuda/packs.cuh"

namespace atenport::cuda {

constexpr int kTileSteps = 4;  // Slots for each thread.
constexpr int kTileSlots = kTileSteps * kThreads;
constexpr int kStagedRows = 64;
constexpr int kTileBytes = kTileSlots * 16;

// One operand of a tiled kernel.
struct Plane {
  Walk walk;
  int64_t col_stride, row_stride;
  bool transposed;
  int buffer;  // Its first word in shared memory, if it is read from there.
};

struct Tile {
  uint32_t row_start;  // The index of the first element in the tile's first row.
  int rows_left;       // From the tile's first row to the end of the matrix.
  int first_slot;

  // The address of column 0 in the tile's first row.
  __device__ __forceinline__ int64_t origin(const Plane& plane) const {
    return plane.walk.at(row_start).address;
  }
};

struct TileSlot : Slot {
  int row;  // Within the tile.
};

struct Tiles {
  int cols, rows, width_log2;
  Divider across, down;
  Plane output;

  __device__ __forceinline__ Tile at(uint32_t number) const {
    const auto horizontal = across.divmod(number);
    const auto vertical = down.divmod(horizontal.div);
    const int row = vertical.mod * (kTileSlots >> width_log2);
    return {(vertical.div * rows + row) * cols, rows - row,
            static_cast<int>(horizontal.mod << width_log2)};
  }

  // `origin` is the output's.
  template <class T, bool Aligned>
  __device__ __forceinline__ TileSlot slot(const Tile& tile, int64_t origin, int step) const {
    const int number = step * kThreads + threadIdx.x, row = number >> width_log2;
    Slot slot = slot_of_run<T, Aligned>(origin + row * output.row_stride, cols,
                                        tile.first_slot + number - (row << width_log2));
    if (row >= tile.rows_left) slot.count = 0;
    return {slot, row};
  }
};

// The host's choice of tiles for a layout.
class Tiling {
 public:
  // Only the first `operands` are memory. Empty if tiles would be mostly unused, or if an operand
  // is neither contiguous nor broadcast along the rows, nor contiguous down the columns.
  // Tiles are 2^width_log2 slots wide, unless another width wastes much less.
  static std::optional<Tiling> of(const Layout& original, int operands, int width_log2) {
    Tiling tiling{original};
    Layout& layout = tiling.layout_;
    const int64_t size = layout.item_size, lanes = 16 / size;
    if (layout.dims.size() == 1) layout.dims.emplace_back();
    if (layout.dims[0].stride[0] != size) return std::nullopt;
    bool output_aligned = true;
    tiling.aligned = layout.dims[0].size % lanes == 0;
    for (int k = 0; k < operands; ++k) {
      const bool transposed = layout.dims[0].stride[k] > size;
      if (transposed) {
        const int dim = layout.transposed_dim(k);
        if (dim == 0 || (tiling.transposes && dim != 1)) return std::nullopt;
        std::swap(layout.dims[1], layout.dims[dim]);
        tiling.transposes = true;
        tiling.aligned &= layout.dims[1].size % lanes == 0;
      }
      if (layout.dims[0].stride[k] == 0) continue;
      bool whole_words = layout.address[k] % 16 == 0;
      for (size_t d = 0; d < layout.dims.size(); ++d) {
        whole_words &= d == transposed || layout.dims[d].stride[k] % 16 == 0;
      }
      tiling.aligned &= whole_words;
      if (k == 0) output_aligned = whole_words;
    }

    if (tiling.transposes && !tiling.aligned) return std::nullopt;

    const int64_t cols = layout.dims[0].size, rows = layout.dims[1].size;
    const int64_t slots = ceil_div(cols + (output_aligned ? 0 : lanes - 1), lanes);
    auto tiles_at = [&](int log2) {
      return ceil_div(slots, 1 << log2) * ceil_div(rows, kTileSlots >> log2);
    };
    static_assert(kTileSlots / kStagedRows == 1 << 4 && kTileSlots == 1 << 10);
    int log2 = tiling.transposes ? 4 : width_log2;
    for (int other = 10; !tiling.transposes && other >= 0; --other) {
      if (tiles_at(other) * 9 < tiles_at(log2) * 8) log2 = other;
    }
    if (tiles_at(log2) * kTileSlots * lanes > (tiling.transposes ? 4 : 3) * cols * rows) {
      return std::nullopt;
    }
    tiling.blocks = layout.numel() / (cols * rows) * tiles_at(log2);
    tiling.tiles = {static_cast<int>(cols),
                    static_cast<int>(rows),
                    log2,
                    Divider(ceil_div(slots, 1 << log2)),
                    Divider(ceil_div(rows, kTileSlots >> log2)),
                    tiling.plane(0)};
    return tiling;
  }

  Plane plane(int operand) const {
    const int64_t col_stride = layout_.dims[0].stride[operand];
    return {Walk(layout_, operand), col_stride, layout_.dims[1].stride[operand],
            col_stride > layout_.item_size, (operand - 1) * kTileSlots};
  }

  Tiles tiles;
  int64_t blocks;
  bool aligned;  // Every slot is whole, and every load is of one aligned word.
  bool transposes = false;

 private:
  explicit Tiling(const Layout& layout) : layout_(layout) {}

  Layout layout_;
};

// A tile of a transposed input in shared memory, column after column.
template <class T>
struct Staged {
  static constexpr int kLanes = kWide<T>;
  static constexpr int kWordsPerColumn = kStagedRows / kLanes;

  // XOR sends the columns that a warp reads together to different banks.
  static __device__ __forceinline__ int place(uint32_t column, uint32_t word) {
    return column * kWordsPerColumn + (word ^ column / kLanes % min(kWordsPerColumn, 8));
  }

  // Starts the copy.
  static __device__ __forceinline__ void fetch(uint4* shared, const Tiles& tiles, const Tile& tile,
                                               const Plane& plane) {
    const int word = threadIdx.x % kWordsPerColumn;
    const int64_t origin = tile.origin(plane) + word * 16;
#pragma unroll
    for (int step = 0; step < kTileSteps; ++step) {
      const int column = (step * kThreads + threadIdx.x) / kWordsPerColumn;
      const int col = tile.first_slot * kLanes + column;
      if (col >= tiles.cols || word * kLanes >= tile.rows_left) continue;
      __pipeline_memcpy_async(shared + plane.buffer + place(column, word),
                              &element_at<uint4>(origin + col * plane.col_stride), 16);
    }
  }

  static __device__ __forceinline__ Pack<T> read(const uint4* shared, const Tile& tile,
                                                 const Plane& plane, const TileSlot& slot) {
    const uint32_t row = slot.row, column = slot.col - tile.first_slot * kLanes;
    // A slot's columns share one XOR pattern.
    const T* first =
        reinterpret_cast<const T*>(shared + plane.buffer + place(column, row / kLanes));
    Pack<T> pack;
#pragma unroll
    for (int j = 0; j < kLanes; ++j) pack.lane[j] = first[j * kStagedRows + row % kLanes];
    return pack;
  }
};

// A tile of any aligned input in shared memory. Copies take no registers, so those of all inputs
// are in flight at once.
template <class T>
struct Buffered {
  static __device__ __forceinline__ void fetch(uint4* shared, const Tiles& tiles, const Tile& tile,
                                               const Plane& plane) {
    if (plane.transposed) return Staged<T>::fetch(shared, tiles, tile, plane);
    const int64_t origin = tile.origin(plane);
#pragma unroll
    for (int step = 0; step < kTileSteps; ++step) {
      const TileSlot slot = tiles.slot<T, true>(tile, 0, step);
      if (slot.count <= 0) continue;
      uint4* own = shared + plane.buffer + step * kThreads + threadIdx.x;
      const int64_t row = origin + slot.row * plane.row_stride;
      if (plane.col_stride) {
        __pipeline_memcpy_async(own, &element_at<uint4>(row + slot.col * int64_t{sizeof(T)}), 16);
      } else {
        *own = repeated(element_at<T>(row));
      }
    }
  }

  static __device__ __forceinline__ Pack<T> read(const uint4* shared, const Tile& tile,
                                                 const Plane& plane, const TileSlot& slot,
                                                 int step) {
    if (plane.transposed) return Staged<T>::read(shared, tile, plane, slot);
    return bits_as<Pack<T>>(shared[plane.buffer + step * kThreads + threadIdx.x]);
  }
};

}  // namespace atenport::cuda
