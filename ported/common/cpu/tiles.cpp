#define TORCH_ASSERT_NO_OPERATORS
#include "common/cpu/tiles.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>
#include <vector>

#include "common/bits.h"
#include "common/cpu/copy.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kGrain = 32768;       // Fewer elements are not worth a thread.
constexpr int64_t kJoinedBytes = 4096;  // Per operand, so that all buffers stay in L1.
constexpr int64_t kTileBytes = 65536;   // Long enough for the hardware to prefetch.
constexpr int64_t kPage = 4096;  // Shorter rows have too many partial lines to go past the cache.
constexpr int64_t kTransposedRows = 128, kWovenBytes = 2048;
// Memory is read fastest in long rows, though their buffer then outgrows L2.
constexpr int64_t kWideCols = 4608, kTilesPerThread = 4;

struct TileShape {
  int64_t cols, rows;
  bool joined, past_cache;
};

TileShape shape_for(const Layout& layout, const Dim& across, const Dim& down, bool transposed,
                    int64_t short_row) {
  const int64_t size = layout.item_size;
  const bool large = outgrows_cache(layout.numel() * size) && layout.address[0] % size == 0;
  bool stepped = false, dense_or_broadcast = true;
  for (int k = 0; k < layout.operands; ++k) {
    stepped |= across.stride[k] > layout.size_of(k);
    dense_or_broadcast &=
        !across.stride[k] || !down.stride[k] || down.stride[k] == across.size * layout.size_of(k);
  }
  if (transposed) {
    const int64_t rows = std::min({down.size, kTransposedRows, 512 / size});
    const int64_t wide = ceil_div(across.size, ceil_div(across.size, kWideCols));
    const bool are_many = layout.numel() / (wide * rows) >= kTilesPerThread * at::get_num_threads();
    const int64_t narrow = std::min(across.size, kPage / size);
    const int64_t cols = large && are_many ? std::max(wide, narrow) : narrow;
    return {cols, rows, cols < short_row, large && cols * size >= kPage};
  }
  if (large && dense_or_broadcast && !stepped && across.size * size < kPage) {
    return {across.size, std::min(down.size, 4 * kPage / (across.size * size)), true, true};
  }
  const bool joined = across.size < short_row;
  const int64_t budget = (joined ? kJoinedBytes : kTileBytes) / size;
  const int64_t cols = std::min(across.size, budget);
  return {cols, std::min(down.size, budget / cols), joined, large && cols * size >= kPage};
}

// The dim beyond the second along which an input's short rows follow each other, as the heads of a
// permuted attention tensor do. Otherwise 0.
size_t woven_dim(const Layout& layout) {
  for (size_t d = 2; d < layout.dims.size(); ++d) {
    for (int k = 1; k < layout.operands; ++k) {
      const int64_t row_bytes = layout.dims[0].size * layout.size_of(k);
      const bool lie_apart = layout.dims[1].stride[k] >= kWovenBytes;  // Too far for the hardware.
      if (row_bytes <= 2 * kLine && lie_apart && layout.dims[d].stride[k] == row_bytes) return d;
    }
  }
  return 0;
}

// Only whole lines go past the cache, so a row is run in up to three parts.
void run_past_cache(Row row, const Layout& layout, c10::function_ref<void(const Row&)> work) {
  const int64_t item_size = layout.item_size;
  const int64_t bytes = row.count * item_size, head = bytes_before_line(row.data[0], bytes);
  const int64_t body = (bytes - head) / kLine * kLine;
  if (head + body < bytes) __builtin_prefetch(row.data[0] + bytes - 1, 1);
  for (const int64_t part : {head, body, bytes - head - body}) {
    if (part == 0) continue;
    row.count = part / item_size;
    row.past_cache = part >= kLine;
    work(row);
    for (int k = 0; k < layout.operands; ++k) {
      if (!row.repeats[k]) row.data[k] += row.count * layout.size_of(k);
    }
  }
}

}  // namespace

Plane Tile::buffer(int operand, bool packed) const {
  thread_local std::array<std::vector<Bits128>, kMaxOperands> buffers;
  // An odd number of cache lines per row spreads a column over every cache set.
  const int64_t pitch = packed ? cols * item_size : (ceil_div(cols * item_size, kLine) | 1) * kLine;
  const size_t needed = ceil_div(pitch * rows + kLine, sizeof(Bits128));
  if (buffers[operand].size() < needed) buffers[operand].resize(needed);
  const auto address = reinterpret_cast<int64_t>(buffers[operand].data());
  return {ceil_div(address, kLine) * kLine, item_size, pitch};
}

void Tile::copy(const Plane& to, const Plane& from) const {
  dispatch_by_size(item_size, [&](auto zero) { copy_plane<decltype(zero)>(to, from, cols, rows); });
}

void for_each_range(int64_t tasks, int64_t elements_per_task,
                    c10::function_ref<void(int64_t, int64_t)> work) {
  const int64_t useful = std::min(tasks, ceil_div(tasks * elements_per_task, kGrain));
  if (useful <= 1) return work(0, tasks);
  // Threads take ranges as they finish, because tasks can differ in cost: a triangle's rows do.
  const int64_t threads = std::min<int64_t>(useful, at::get_num_threads());
  const int64_t step = ceil_div(tasks, std::clamp(useful / 32, threads, 8 * threads));
  std::atomic<int64_t> next = 0;
  at::parallel_for(0, threads, 1, [&](int64_t, int64_t) {
    for (int64_t begin; (begin = next.fetch_add(step)) < tasks;) {
      work(begin, std::min(begin + step, tasks));
    }
  });
}

void for_each_tile(const Layout& layout, c10::function_ref<void(const Tile&)> work,
                   int64_t short_row) {
  if (layout.numel() == 0) return;
  auto dims = layout.dims;
  if (dims.size() == 1) dims.emplace_back();
  int transposed = 0;
  for (int k = 0; k < layout.operands && !transposed; ++k) transposed = layout.transposed_dim(k);
  if (transposed) std::swap(dims[1], dims[transposed]);

  const TileShape shape = shape_for(layout, dims[0], dims[1], transposed, short_row);
  // Low tiles that take turns along a woven dim read that input nearly in order.
  const size_t woven = transposed ? 0 : woven_dim(layout);
  if (woven) std::swap(dims[2], dims[woven]);
  const int64_t turns = woven ? dims[2].size : 1, cols = shape.cols;
  const int64_t rows =
      woven ? std::min(shape.rows, kWovenBytes / (cols * layout.item_size)) : shape.rows;
  const int64_t across = ceil_div(dims[0].size, cols), down = ceil_div(dims[1].size, rows);
  const int64_t batches = layout.numel() / (dims[0].size * dims[1].size);

  for_each_range(across * down * batches, cols * rows, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t col = task % across * cols, row = task / (across * turns) % down * rows;
      Tile tile;
      tile.cols = std::min(cols, dims[0].size - col);
      tile.rows = std::min(rows, dims[1].size - row);
      tile.item_size = layout.item_size;
      tile.joined = shape.joined && tile.rows > 1;
      tile.past_cache = shape.past_cache;
      for (int k = 0; k < layout.operands; ++k) {
        const int64_t col_stride = dims[0].stride[k], row_stride = dims[1].stride[k];
        tile.planes[k] = {layout.address[k] + col * col_stride + row * row_stride, col_stride,
                          row_stride};
      }
      int64_t batch = task / across % turns + task / (across * turns * down) * turns;
      for (size_t d = 2; d < dims.size(); batch /= dims[d++].size) {
        const int64_t index = batch % dims[d].size;
        for (int k = 0; k < layout.operands; ++k) {
          tile.planes[k].address += index * dims[d].stride[k];
        }
      }
      work(tile);
    }
    if (shape.past_cache) finish_past_cache();
  });
}

void for_each_row(const Layout& layout, int outputs, c10::function_ref<void(const Row&)> work,
                  int64_t shortest_line) {
  const auto run_tile = [&](const Tile& tile) {
    const bool joined = tile.joined;
    const auto tile_of = [&](int k) { return Tile{tile.cols, tile.rows, layout.size_of(k)}; };
    Row row;
    row.count = joined ? tile.cols * tile.rows : tile.cols;
    std::array<Plane, kMaxOperands> planes;
    bool past_cache = tile.past_cache;
    for (int k = 0; k < layout.operands; ++k) {
      const Plane& plane = tile.planes[k];
      const bool rows_follow = !joined || plane.row_stride == plane.col_stride * tile.cols;
      row.repeats[k] = k >= outputs && plane.col_stride == 0 && rows_follow;
      const bool direct = row.repeats[k] || (plane.col_stride == layout.size_of(k) && rows_follow);
      planes[k] = direct ? plane : tile_of(k).buffer(k, joined);
      if (!direct && k >= outputs) tile_of(k).copy(planes[k], plane);
      row.pitch[k] = planes[k].row_stride;
      row.ahead[k] = direct ? plane.ahead(tile.cols) : kNear;
      const Plane& first = tile.planes[0];
      const int64_t apart = (plane.address - first.address) | (plane.row_stride - first.row_stride);
      // Outputs must agree on where lines start. In place, the lines have been read anyway.
      past_cache &= k < outputs ? direct && apart % kLine == 0 : plane.address != first.address;
    }
    const int64_t rows = joined ? 1 : tile.rows;
    if (shortest_line && !past_cache) row.lines = rows;
    for (int64_t index = 0; index < rows; index += row.lines) {
      for (int k = 0; k < layout.operands; ++k) row.data[k] = planes[k].row(index);
      past_cache ? run_past_cache(row, layout, work) : work(row);
    }
    for (int k = 0; k < outputs; ++k) {
      if (planes[k].address != tile.planes[k].address) tile_of(k).copy(tile.planes[k], planes[k]);
    }
  };
  for_each_tile(layout, run_tile, shortest_line ? shortest_line : kShortRow);
}

}  // namespace atenport::cpu
