// Elements are only moved, so there is one loop for each element size, picked by layout:
//
//   rows     whole rows are copied
//   lines    along the fastest dim. The next line's bins are prefetched meanwhile.
//   columns  across it, in strips. A strip's bins are first packed, so that they stay in the cache.
#include "common/bits.h"
#include "scatter/patches.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kLongRow = 1024, kCachedBytes = 256 << 10;

// A call of memcpy would cost a short row more than its bytes do. It has at least 8.
C10_ALWAYS_INLINE void copy_short_row(char* to, const char* from, int64_t bytes) {
  const auto copy_in = [&]<class Word>(Word) {
    constexpr int64_t kSize = sizeof(Word);
    for (int64_t i = 0; i < bytes - kSize; i += kSize) {
      std::memcpy(to + i, from + i, kSize);
      asm("");  // Or the compiler would make that call of this loop.
    }
    std::memcpy(to + bytes - kSize, from + bytes - kSize, kSize);
  };
  typedef char Wide __attribute__((vector_size(32)));
  bytes >= 32 ? copy_in(Wide{}) : copy_in(uint64_t{});
}

void gather_rows(const Pairing& call) {
  const int64_t size = call.lines.item_size, lines = call.lines.dims[0].size;
  const int64_t width = ceil_div(lines, ceil_div(lines, 2 * kPatch));
  const bool is_large = outgrows_cache(call.lines.numel() * call.along.size * size);
  const int64_t warmed = call.bins * width * size > kCachedBytes ? kLongRow : 0;
  const Patches patches{call, width, std::min(call.along.size, ceil_div(kPatch, width))};
  patches.for_each([=, &call](const Patch patch, int64_t) {
    const int64_t bytes = patch.width * size, ahead = bytes > 256 ? kRowsAhead : 3 * kRowsAhead;
    const auto source = [&](int64_t row) {
      return patch.indexed.row(checked_index(call, patch.index.at(0, row).address));
    };
    for (int64_t row = 0; row < patch.length; ++row) {
      if (warmed && row + ahead < patch.length) {
        prefetch(reinterpret_cast<int64_t>(source(row + ahead)), std::min(bytes, warmed));
      }
      if (bytes >= 8 && bytes < kLongRow) {
        copy_short_row(patch.dense.row(row), source(row), bytes);
      } else {
        RowWriter{is_large}.copy(patch.dense.row(row), source(row), bytes);
      }
    }
  });
}

template <class T, class Index>
void gather_lines(const Pairing& call) {
  const LineWalk<T, Index> walk(call, /*uses_bins=*/true);
  const int64_t length = std::min(call.along.size, 4 * kPatch), bins = call.bins;
  Patches{call, ceil_div(kPatch, length), length}.for_each([=](const Patch patch, int64_t) {
    for (int64_t line = 0; line < patch.width; ++line) {
      const Plane indexed = patch.indexed.at(line, 0);
      walk.run(patch, line, indexed, [=](Plane dense, Plane index, int64_t count) {
        for (int64_t i = 0; i < count; ++i) {
          const int64_t bin = checked_index<Index>(index.at(0, i).address, bins);
          element<T>(dense.at(0, i).address) = element<T>(indexed.at(0, bin).address);
        }
      });
    }
  });
}

template <class T, class Index>
void gather_columns(const Pairing& call) {
  const int64_t strip = std::min<int64_t>(call.lines.dims[0].size, kStripBytes / sizeof(T));
  const bool packs = strip < call.lines.dims[0].size && call.along.size >= 64 && call.bins >= 64 &&
                     reaches_most_bins(call, strip);
  const int64_t width = packs ? strip : std::min(call.lines.dims[0].size, kPatch), bins = call.bins;
  const int64_t length = std::min(call.along.size, packs ? 8 * bins : kPatch / width);
  Patches{call, width, length}.for_each([=](const Patch patch, int64_t) {
    Plane indexed = patch.indexed;
    if (packs) {
      const Tile row{patch.width, 1, sizeof(T)};
      indexed = Tile{patch.width, bins, sizeof(T)}.buffer(kIndexed, /*packed=*/true);
      for (int64_t bin = 0; bin < bins; ++bin) {
        patch.prefetch_row(patch.indexed, bin + 2 * kRowsAhead);
        row.copy(indexed.at(0, bin), patch.indexed.at(0, bin));
      }
    }
    for (int64_t i = 0; i < patch.length; ++i) {
      if (packs) patch.prefetch_row(patch.index, i + kRowsAhead);
      if (packs) patch.prefetch_row(patch.dense, i + kRowsAhead);
      for (int64_t line = 0; line < patch.width; ++line) {
        const int64_t bin = checked_index<Index>(patch.index.at(line, i).address, bins);
        element<T>(patch.dense.at(line, i).address) = element<T>(indexed.at(line, bin).address);
      }
    }
  });
}

void gather_along(const Pairing& call) {
  const int64_t row_bytes = call.lines.dims[0].size * call.lines.item_size;
  if (has_whole_rows(call.lines) && call.lines.dims[0].size > 1 && row_bytes >= 8)
    return gather_rows(call);
  dispatch_by_size(call.lines.item_size, [&]<class T>(T) {
    const auto run = [&]<class Index>(Index) {
      runs_along(call) ? gather_lines<T, Index>(call) : gather_columns<T, Index>(call);
    };
    call.has_narrow_indices ? run(int32_t{}) : run(int64_t{});
  });
}

// An index is in range if neither it nor its distance from the last bin has a sign.
template <class Index>
void check_tile(const Tile& tile, int64_t bins) {
  const Plane plane = tile.planes[0];
  for (int64_t row = 0; row < tile.rows; ++row) {
    int64_t signs = 0;
    const auto scan = [&](auto stride) {
      for (int64_t col = 0; col < tile.cols; ++col) {
        const int64_t index = reinterpret_cast<const Index*>(plane.row(row))[col * stride];
        signs |= index | (bins - 1 - index);
      }
    };
    const int64_t stride = plane.col_stride / sizeof(Index);
    stride == 1 ? scan(std::integral_constant<int64_t, 1>()) : scan(stride);
    for (int64_t col = 0; signs < 0 && col < tile.cols; ++col) {
      checked_index<Index>(plane.at(col, row).address, bins);
    }
  }
}

void check_indices(const Pairing& call) {
  Layout distinct{1, call.has_narrow_indices ? 4 : 8, {call.lines.address[kIndex]}};
  for (const Dim& dim : call.elements().dims) {
    if (dim.stride[kIndex]) distinct.dims.push_back({dim.size, {dim.stride[kIndex]}});
  }
  distinct.coalesce();
  for_each_tile(distinct, [&](const Tile& tile) {
    call.has_narrow_indices ? check_tile<int32_t>(tile, call.bins)
                            : check_tile<int64_t>(tile, call.bins);
  });
}

}  // namespace

void refuse_index(int64_t index, int64_t bins) {
  TORCH_CHECK(false, "index ", index, " is out of bounds for a dimension with size ", bins);
}

ATENPORT_KERNEL(gather_along_kernel, cpu, gather_along);
ATENPORT_KERNEL(index_check_kernel, cpu, check_indices);

}  // namespace atenport::cpu
