// Elements are only moved or zeroed, so all of this works on bytes.
#include <algorithm>
#include <cstring>
#include <vector>

#include "common/bits.h"
#include "common/cpu/tiles.h"
#include "common/overlap.h"
#include "triangular.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kMaskBytes = 16384;

// The columns of a row that are kept, given the height of its first and the slope along it.
std::pair<int64_t, int64_t> kept_range(int64_t height, int64_t slope, int64_t cols) {
  if (slope > 0) return {std::clamp<int64_t>(-height, 0, cols), cols};
  if (slope < 0) return {0, std::clamp<int64_t>(height + 1, 0, cols)};
  return {0, height >= 0 ? cols : 0};
}

void mask_tile(const Tile& tile, bool in_place) {
  const Plane &out = tile.planes[kOut], &height = tile.planes[kHeight];
  const int64_t size = tile.item_size;
  Plane from = tile.planes[kSelf];
  if (from.col_stride != size) {
    from = tile.buffer(kSelf, false);
    // What is zeroed need not be read. The highest row keeps the most.
    const int64_t highest = height.at(0, height.row_stride > 0 ? tile.rows - 1 : 0).address;
    const auto [begin, end] = kept_range(highest, height.col_stride, tile.cols);
    Tile{end - begin, tile.rows, size}.copy(from.at(begin, 0), tile.planes[kSelf].at(begin, 0));
  }
  const Plane to = out.col_stride == size ? out : tile.buffer(kOut, false);
  const bool copies = !in_place || to.address != out.address;
  const RowWriter writer{tile.past_cache && to.address == out.address, from.ahead(tile.cols)};
  for (int64_t row = 0; row < tile.rows; ++row) {
    const auto [begin, end] =
        kept_range(height.address + row * height.row_stride, height.col_stride, tile.cols);
    char* data = to.row(row);
    writer.zero(data, begin * size);
    if (copies)
      writer.copy(data + begin * size, from.row(row) + begin * size, (end - begin) * size);
    writer.zero(data + end * size, (tile.cols - end) * size);
  }
  if (to.address != out.address) tile.copy(out, to);
}

void zero_only_dropped(const Tile& tile) {
  const Plane &out = tile.planes[kOut], &height = tile.planes[kHeight];
  dispatch_by_size(tile.item_size, [&]<class T>(T zero) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      for (int64_t col = 0; col < tile.cols; ++col) {
        if (height.at(col, row).address >= 0) continue;
        std::memcpy(out.at(col, row).row(0), &zero, sizeof(T));
      }
    }
  });
}

// Rows of small matrices are too short for memcpy and memset. But a dense batch of them repeats one
// pattern, which is built once and applied with a bitwise AND.
void mask_batch(const Layout& layout, int64_t matrix_bytes, bool in_place) {
  const Dim &cols = layout.dims[0], &rows = layout.dims[1];
  const int64_t total = layout.numel() * layout.item_size;
  const int64_t period = std::min(total, kMaskBytes / matrix_bytes * matrix_bytes);
  const int64_t row_bytes = cols.size * layout.item_size;
  std::vector<uint8_t> pattern(period);
  for (int64_t row = 0; row * row_bytes < period; ++row) {
    const int64_t height = layout.address[kHeight] + row % rows.size * rows.stride[kHeight];
    const auto [begin, end] = kept_range(height, cols.stride[kHeight], cols.size);
    std::fill_n(pattern.data() + row * row_bytes + begin * layout.item_size,
                (end - begin) * layout.item_size, 0xFF);
  }
  const int64_t tasks = (total + period - 1) / period;
  const bool past_cache =
      outgrows_cache(total) && !in_place && (layout.address[kOut] | period | total) % kLine == 0;
  for_each_range(tasks, period / layout.item_size, [&](int64_t begin, int64_t end) {
    const uint8_t* mask = pattern.data();
    for (int64_t offset = begin * period; offset < end * period; offset += period) {
      auto* out = reinterpret_cast<uint8_t*>(layout.address[kOut] + offset);
      const auto* self = reinterpret_cast<const uint8_t*>(layout.address[kSelf] + offset);
      const int64_t count = std::min(period, total - offset);
      if (!past_cache) {
        for (int64_t i = 0; i < count; ++i) out[i] = self[i] & mask[i];
        continue;
      }
      for (int64_t start = 0; start < count; start += kLine) {
        __builtin_prefetch(self + start + kNear);
        uint8_t line[kLine];
        for (int i = 0; i < kLine; ++i) line[i] = self[start + i] & mask[start + i];
        store_past_cache<kLine>(out + start, line);
      }
    }
    if (past_cache) finish_past_cache();
  });
}

void triangle(const Triangle& call) {
  const Layout& layout = call.layout;
  if (call.in_place && output_may_overlap_itself(layout)) {
    return for_each_tile(layout, zero_only_dropped);
  }
  if (layout.dims.size() == 3 && layout.dims[2].stride[kHeight] == 0 && layout.is_dense(kOut) &&
      layout.is_dense(kSelf)) {
    const int64_t matrix_bytes = layout.dims[2].stride[kOut];
    if (matrix_bytes <= kMaskBytes) return mask_batch(layout, matrix_bytes, call.in_place);
  }
  for_each_tile(layout, [&](const Tile& tile) { mask_tile(tile, call.in_place); });
}

}  // namespace

ATENPORT_KERNEL(triangle_kernel, cpu, triangle);

}  // namespace atenport::cpu
