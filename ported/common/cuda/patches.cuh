// Transposed inputs whose words do not line up with the output's.
//
// A block copies the aligned words that cover its patch of each input into shared memory, without
// passing them through registers. Lines there are given a pitch that equals their stride in global
// memory modulo 16. So every word stays aligned, and yet an element's place is still just
// origin + row * row_stride + col * col_stride, whatever the input's layout. Warps then walk along
// the output's rows, one element for each thread.
#pragma once

#include <optional>

#include "common/cuda/packs.cuh"

namespace atenport::cuda {

constexpr int kWarp = 32;

constexpr int patch_rows(int item_size) {
  return item_size <= 4 ? 64 : 256 / item_size;
}

constexpr int patch_cols(int item_size) {
  return item_size == 1 ? 128 : item_size <= 8 ? 256 / item_size : kWarp;
}

struct Patch {
  uint32_t first;  // The index of its first element.
  int rows, cols;
  int col;  // Where it starts in its rows.
};

// One input's part of a patch. Its lines are the patch's columns if it is transposed, else its
// rows.
struct Window {
  Walk walk;
  int64_t line_stride;
  bool transposed;
  Divider words_per_line;
  int start, row_stride, col_stride;  // In bytes of shared memory.

  // Starts the copy, and returns where the patch's first element will be.
  template <class T>
  __device__ __forceinline__ const char* fetch(uint4* shared, const Patch& patch) const {
    const int64_t source = walk.at(patch.first).address;
    char* origin = reinterpret_cast<char*>(shared) + start + (source & 15);
    const int lines = transposed ? patch.cols : patch.rows;
    const int bytes = sizeof(T) * (transposed ? patch.rows : col_stride ? patch.cols : 1);
    const int pitch = transposed ? col_stride : row_stride;
    // A thread takes the same word of every few lines, so it divides only once.
    const auto [first_line, word] = words_per_line.divmod(threadIdx.x);
    const int apart = words_per_line.div(kThreads);
    if (first_line >= apart) return origin;
    const bool is_inside =
        walk.holds(source - 16, 0) && walk.holds(source + (lines - 1) * line_stride, bytes + 16);
    int64_t from = source + first_line * line_stride + word * 16;
    char* to = origin + first_line * pitch + word * 16;
#pragma unroll 1
    for (int line = first_line; line < lines; line += apart) {
      const int skew = from & 15;
      auto* place = reinterpret_cast<uint4*>(to - skew);
      if (int(word) * 16 - skew < bytes) {
        if (is_inside) {
          __pipeline_memcpy_async(place, &element_at<uint4>(from & ~int64_t{15}), 16);
        } else {
          *place = load_word<T>(walk, from - skew);
        }
      }
      from += apart * line_stride, to += apart * pitch;
    }
    return origin;
  }

  template <class T>
  __device__ __forceinline__ T read(const char* origin, int row, int col) const {
    return *reinterpret_cast<const T*>(origin + row * row_stride + col * col_stride);
  }
};

struct Patches {
  int cols, rows;
  Divider across, down;
  Walk output;
  int64_t output_row_stride;

  template <class T>
  __device__ __forceinline__ Patch at(uint32_t number) const {
    constexpr int kRows = patch_rows(sizeof(T)), kCols = patch_cols(sizeof(T));
    const auto horizontal = across.divmod(number);
    const auto vertical = down.divmod(horizontal.div);
    const int row = vertical.mod * kRows, col = horizontal.mod * kCols;
    return {(vertical.div * rows + row) * cols + col, min(kRows, rows - row),
            min(kCols, cols - col), col};
  }

  // Zeroes the output's patch in 16-byte words, and beyond it to the ends of the sectors that it
  // touches: memory takes whole sectors much faster. That is less than `kSpill` elements each way.
  static constexpr int kSpill = 32;

  template <class T>
  __device__ __forceinline__ void zero_around(const Patch& patch) const {
    constexpr int kSlots = patch_cols(sizeof(T)) / kWide<T> + 2;
    const int64_t origin = output.at(patch.first).address;
    for (int n = threadIdx.x; n < patch.rows * kSlots; n += kThreads) {
      const int64_t start = origin + n / kSlots * output_row_stride;
      const int before = min(static_cast<int>((start & 31) / sizeof(T)), patch.col);
      const int after = min(static_cast<int>((-(start + patch.cols * sizeof(T)) & 31) / sizeof(T)),
                            cols - patch.col - patch.cols);
      store(slot_of_run<T>(start - before * sizeof(T), before + patch.cols + after, n % kSlots),
            Pack<T>{});
    }
  }

  // Sets each element of the output's patch to `value_at(row, col)`.
  template <class T, class ValueAt>
  __device__ __forceinline__ void write(const Patch& patch, const ValueAt& value_at) const {
    constexpr int kCols = patch_cols(sizeof(T));
    const int64_t origin = output.at(patch.first).address;
#pragma unroll 1
    for (int row = threadIdx.x / kWarp; row < patch.rows; row += kThreads / kWarp) {
      T* line = &element_at<T>(origin + row * output_row_stride);
      // Rotating the columns makes a warp write whole 32-byte sectors.
      const int lane = threadIdx.x % kWarp - reinterpret_cast<uintptr_t>(line) % 32 / sizeof(T);
#pragma unroll
      for (int step = 0; step < kCols / kWarp; ++step) {
        // Writing the last column again costs less than a branch.
        const int col = min((step * kWarp + lane) & (kCols - 1), patch.cols - 1);
        line[col] = value_at(row, col);
      }
    }
  }
};

// The host's plan of patches for a layout.
class Patching {
 public:
  // Only the first `operands` are memory. Empty unless one is transposed and the others are
  // transposed alike, contiguous or broadcast; or if patches would be mostly unused.
  static std::optional<Patching> of(const Layout& original, int operands) {
    Patching patching{original};
    Layout& layout = patching.layout;
    const int64_t size = layout.item_size;
    int dim = 0;
    for (int k = 1; k < operands && !dim; ++k) dim = layout.transposed_dim(k);
    if (!dim || layout.dims[0].stride[0] != size) return std::nullopt;
    std::swap(layout.dims[1], layout.dims[dim]);
    const Dim &cols = layout.dims[0], &rows = layout.dims[1];
    for (int k = 1; k < operands; ++k) {
      if (cols.stride[k] > size && rows.stride[k] != size) return std::nullopt;
    }
    const int64_t across = ceil_div(cols.size, patch_cols(size));
    const int64_t down = ceil_div(rows.size, patch_rows(size));
    const int64_t covered = across * down * patch_cols(size) * patch_rows(size);
    if (covered > 4 * cols.size * rows.size || operands > 4) return std::nullopt;
    patching.blocks = layout.numel() / (cols.size * rows.size) * across * down;
    patching.patches = {static_cast<int>(cols.size),
                        static_cast<int>(rows.size),
                        Divider(across),
                        Divider(down),
                        Walk(layout, 0),
                        rows.stride[0]};
    return patching;
  }

  // Takes the next part of shared memory.
  Window add_window(int operand) { return add_window(operand, layout); }

  // For an operand with smaller elements, such as a mask. `own` has `layout`'s dims.
  Window add_window(int operand, const Layout& own) {
    const int size = own.item_size;
    const int rows = patch_rows(layout.item_size), cols = patch_cols(layout.item_size);
    const int64_t col_stride = own.dims[0].stride[operand];
    const bool transposed = col_stride > size;
    const int64_t line_stride = own.dims[!transposed].stride[operand];
    const int length = size * (transposed ? rows : col_stride ? cols : 1);
    const int words = ceil_div(length - size, 16) + 1;
    const int pitch = 16 * words + line_stride % 16, start = shared_bytes;
    shared_bytes += ceil_div(pitch * (transposed ? cols : rows), 16) * 16;
    return {Walk(own, operand),
            line_stride,
            transposed,
            Divider(words),
            start,
            transposed ? size : pitch,
            transposed ? pitch : static_cast<int>(col_stride)};
  }

  Layout layout;  // With the transposed dim second.
  Patches patches;
  int64_t blocks;
  int shared_bytes = 0;
};

}  // namespace atenport::cuda
