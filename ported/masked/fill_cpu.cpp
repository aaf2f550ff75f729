// Elements are only moved, so there is one loop for each element size.
#include <algorithm>
#include <cstring>

#include "common/cpu/tiles.h"
#include "common/overlap.h"
#include "masked/fill.h"
#include "masked/line.h"

namespace atenport::cpu {
namespace {

// `to` may be `from`. Masks are often random, so there is no branch.
template <class T>
C10_ALWAYS_INLINE void blend(T* to, const T* from, const uint8_t* mask, T value, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (sizeof(T) == 16) {
      const uint64_t kept = -uint64_t{mask[i] == 0};
      to[i] = {(from[i].low & kept) | (value.low & ~kept),
               (from[i].high & kept) | (value.high & ~kept)};
    } else {
      const T kept = -T{mask[i] == 0};
      to[i] = (from[i] & kept) | (value & ~kept);
    }
  }
}

bool is_clear(const uint8_t* line) {
  uint64_t words[kLine / 8], any = 0;
  std::memcpy(words, line, kLine);
  for (const uint64_t word : words) any |= word;
  return any == 0;
}

// Takes one cache line of the mask at a time. In place, a clear one leaves its elements unread.
template <class T>
void blend_row(T* to, const T* from, const uint8_t* mask, T value, int64_t count,
               const RowWriter writer) {
  int64_t done = 0;
  if (writer.past_cache) {
    done = bytes_before_line(to, count * sizeof(T)) / sizeof(T);
    blend(to, from, mask, value, done);
    for (; done + kLine <= count; done += kLine) {
      const char* ahead = reinterpret_cast<const char*>(from + done) + writer.ahead;
      for (size_t line = 0; line < sizeof(T); ++line) __builtin_prefetch(ahead + line * kLine);
      __builtin_prefetch(mask + done + kNear / 2);
      alignas(kLine) T lines[kLine];
      blend(lines, from + done, mask + done, value, kLine);
      store_past_cache<sizeof(lines)>(to + done, lines);
    }
  } else if (to == from) {
    for (; done + kLine <= count; done += kLine) {
      if (!is_clear(mask + done)) blend(to + done, to + done, mask + done, value, kLine);
    }
  }
  blend(to + done, from + done, mask + done, value, count - done);
}

bool has_rows(const Plane& plane, const Tile& tile) {
  return plane.col_stride == tile.item_size &&
         (!tile.joined || plane.row_stride == tile.cols * tile.item_size);
}

// `plane` if its rows are contiguous, and follow each other in a joined tile. Else such a copy.
Plane with_rows(const Plane& plane, const Tile& tile, int operand) {
  if (has_rows(plane, tile)) return plane;
  const Plane buffer = tile.buffer(operand, tile.joined);
  tile.copy(buffer, plane);
  return buffer;
}

template <class T>
void fill_tile(const Tile& tile, const Line& value) {
  constexpr int64_t kSize = sizeof(T);
  const Plane &out = tile.planes[kOut], &scaled = tile.planes[kMask];
  const Plane from = with_rows(tile.planes[kSelf], tile, kSelf);
  const Plane to = has_rows(out, tile) ? out : tile.buffer(kOut, tile.joined);
  const bool direct = to.address == out.address, in_place = to.address == from.address;
  const RowWriter writer{tile.past_cache && direct && !in_place, from.ahead(tile.cols)};

  Plane mask{scaled.address / kSize, scaled.col_stride / kSize, scaled.row_stride / kSize};
  const bool whole_rows = mask.col_stride == 0 && (!tile.joined || mask.row_stride == 0);
  if (!whole_rows) mask = with_rows(mask, {tile.cols, tile.rows, 1, tile.joined}, kMask);

  const int64_t count = tile.joined ? tile.cols * tile.rows : tile.cols;
  T element;
  std::memcpy(&element, &value, kSize);
  for (int64_t row = 0; row < (tile.joined ? 1 : tile.rows); ++row) {
    const auto* flags = reinterpret_cast<const uint8_t*>(mask.row(row));
    if (!whole_rows) {
      blend_row(reinterpret_cast<T*>(to.row(row)), reinterpret_cast<const T*>(from.row(row)), flags,
                element, count, writer);
    } else if (flags && *flags) {
      RowWriter{tile.past_cache && direct}.fill(to.row(row), value, count * kSize);
    } else if (!in_place) {
      writer.copy(to.row(row), from.row(row), count * kSize);
    }
  }
  if (!direct) tile.copy(out, to);
}

template <class T>
void fill_only_marked(const Tile& tile, const Line& value) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t col = 0; col < tile.cols; ++col) {
      const int64_t flag = tile.planes[kMask].at(col, row).address / sizeof(T);
      if (!flag || !*reinterpret_cast<const uint8_t*>(flag)) continue;
      std::memcpy(tile.planes[kOut].at(col, row).row(0), &value, sizeof(T));
    }
  }
}

void masked_fill(const MaskedFill& call) {
  const Line value = line_of(call.value.repeated);
  const bool overlaps = call.in_place && output_may_overlap_itself(call.layout);
  dispatch_by_size(call.layout.item_size, [&]<class T>(T) {
    const auto fill = overlaps ? fill_only_marked<T> : fill_tile<T>;
    for_each_tile(call.layout, [&](const Tile& tile) { fill(tile, value); });
  });
}

}  // namespace

ATENPORT_KERNEL(masked_fill_kernel, cpu, masked_fill);

}  // namespace atenport::cpu
