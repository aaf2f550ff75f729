// Elements are only moved, so there is one loop for each element size. In a tile either each row
// lies in one slice, and moves as a whole, or each column does.
#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "common/cpu/tiles.h"
#include "index/index.h"
#include "masked/line.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kLongRow = 1024, kRowsAhead = 8;  // Shorter rows are prefetched.

// Writes one row of the tile's output. A stride of 0 makes it a fill.
template <class T>
void move_row(const Tile& tile, int64_t to, int64_t from, int64_t from_stride, bool past_cache) {
  constexpr int64_t kSize = sizeof(T);
  const int64_t cols = tile.cols, to_stride = tile.planes[kOut].col_stride;
  const RowWriter writer{past_cache && cols * kSize >= kLongRow};
  if (to_stride != kSize || from_stride > kSize) {
    for (int64_t col = 0; col < cols; ++col) {
      element<T>(to + col * to_stride) = element<T>(from + col * from_stride);
    }
  } else if (from_stride) {
    writer.copy(&element<char>(to), &element<char>(from), cols * kSize);
  } else if (writer.past_cache) {
    writer.fill(&element<char>(to), line_of(element<T>(from)), cols * kSize);
  } else {
    std::fill_n(&element<T>(to), cols, T{element<T>(from)});
  }
}

template <class T>
void scatter_tile(const Scatter& call, const Tile& tile) {
  const Indices indices = call.indices;
  const int64_t out_stride = call.out_stride, cols = tile.cols, row_bytes = cols * sizeof(T);
  const Plane out = tile.planes[kOut], positions = tile.planes[kPosition];
  Plane source = tile.planes[kSource];
  if (call.value) source.address = reinterpret_cast<int64_t>(&call.value->repeated);
  if (source.col_stride > tile.item_size && source.row_stride == tile.item_size) {
    source = tile.buffer(kSource, false);
    tile.copy(source, tile.planes[kSource]);
  }
  auto target = [&](int64_t col, int64_t row) {
    const int64_t position = positions.at(col, row).address;
    return out.at(col, row).address + (indices.slice(indices[position]) - position) * out_stride;
  };
  for (int64_t row = -kRowsAhead; row < tile.rows; ++row) {
    if (!positions.col_stride && row_bytes < kLongRow && row + kRowsAhead < tile.rows) {
      prefetch(target(0, row + kRowsAhead), row_bytes);
    }
    if (row < 0) continue;
    const int64_t from = source.at(0, row).address;
    if (!positions.col_stride) {
      move_row<T>(tile, target(0, row), from, source.col_stride, tile.past_cache);
      continue;
    }
    const int64_t first_slice = out.at(-positions.address, row).address;
    for (int64_t col = 0; col < cols; ++col) {
      const int64_t slice = indices.slice(indices[positions.address + col]);
      element<T>(first_slice + slice * out_stride) = element<T>(from + col * source.col_stride);
    }
  }
}

template <class T>
void gather_rows(const Gather& call, const Tile& tile) {
  const Plane &out = tile.planes[kOut], &self = tile.planes[kSelf], &source = tile.planes[kSource];
  const int64_t row_bytes = tile.cols * sizeof(T);
  auto source_of = [&](int64_t row) {
    const int64_t entry = call.table[tile.planes[kPosition].at(0, row).address];
    return entry ? source.at(0, row).address + (entry - 1) * call.source_stride : 0;
  };
  for (int64_t row = -kRowsAhead; row < tile.rows; ++row) {
    if (row_bytes < kLongRow && row + kRowsAhead < tile.rows) {
      if (const int64_t coming = source_of(row + kRowsAhead)) prefetch(coming, row_bytes);
    }
    if (row < 0) continue;
    const int64_t to = out.at(0, row).address;
    if (const int64_t from = source_of(row)) {
      move_row<T>(tile, to, from, source.col_stride, tile.past_cache);
    } else if (!call.in_place) {
      move_row<T>(tile, to, self.at(0, row).address, self.col_stride, tile.past_cache);
    }
  }
}

// A row is copied from self, and its `named` columns are replaced while it is still in the cache.
template <class T>
void gather_columns(const Gather& call, const std::vector<int64_t>& named, const Tile& tile) {
  const Plane out = tile.planes[kOut], self = tile.planes[kSelf], source = tile.planes[kSource];
  const int64_t left = tile.planes[kPosition].address, source_stride = call.source_stride;
  const std::span slices(std::ranges::lower_bound(named, left),
                         std::ranges::lower_bound(named, left + tile.cols));
  const uint32_t* table = call.table;
  for (int64_t row = 0; row < tile.rows; ++row) {
    if (call.source_slices <= tile.cols && source_stride == sizeof(T)) {
      prefetch(source.at(0, row).address, call.source_slices * sizeof(T));
    }
    if (!call.in_place) {
      move_row<T>(tile, out.at(0, row).address, self.at(0, row).address, self.col_stride, false);
    }
    const int64_t to = out.at(-left, row).address, from = source.at(0, row).address - source_stride;
    for (const int64_t slice : slices) {
      element<T>(to + slice * out.col_stride) = element<T>(from + table[slice] * source_stride);
    }
  }
}

void scatter(const Scatter& call) {
  dispatch_by_size(call.layout.item_size, [&]<class T>(T) {
    for_each_tile(call.layout, [&](const Tile& tile) { scatter_tile<T>(call, tile); });
  });
}

void gather(const Gather& call) {
  const Dim& cols = call.layout.dims[0];
  std::vector<int64_t> named;
  for (int64_t slice = 0; cols.stride[kPosition] && slice < cols.size; ++slice) {
    if (call.table[slice]) named.push_back(slice);
  }
  dispatch_by_size(call.layout.item_size, [&]<class T>(T) {
    for_each_tile(call.layout, [&](const Tile& tile) {
      cols.stride[kPosition] ? gather_columns<T>(call, named, tile) : gather_rows<T>(call, tile);
    });
  });
}

void invert(const Inversion& call) {
  const Indices indices = call.indices;
  std::memset(call.table, 0, indices.slices * call.entry_size);
  for (int64_t position = 0; position < indices.count; ++position) {
    const int64_t slice = indices.slice(indices[position]);
    if (call.entry_size == 1) {
      static_cast<uint8_t*>(call.table)[slice] = 1;
    } else {
      static_cast<uint32_t*>(call.table)[slice] = position + 1;
    }
  }
}

}  // namespace

ATENPORT_KERNEL(scatter_kernel, cpu, scatter);
ATENPORT_KERNEL(gather_kernel, cpu, gather);
ATENPORT_KERNEL(inversion_kernel, cpu, invert);

}  // namespace atenport::cpu
