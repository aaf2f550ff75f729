// Copies one plane of a tile to another, with any strides. Transposes run on 16-byte registers,
// written with the compiler's vector extension so that SSE, AVX and NEON share the code.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/cpu/tiles.h"

namespace atenport::cpu {

template <class T>
struct Square {
  static constexpr int kSide = 16 / sizeof(T);
  typedef T Line __attribute__((vector_size(16)));

  // Alternates the lanes of a and b, starting from lane `First` of each.
  template <int First, size_t... Lane>
  static Line zip(Line a, Line b, std::index_sequence<Lane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * kSide)...);
#else
    return __builtin_shuffle(a, b, Line{(First + Lane / 2 + Lane % 2 * kSide)...});
#endif
  }

  template <size_t... Lane>
  static Line evens(Line a, Line b, std::index_sequence<Lane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (2 * Lane)...);
#else
    return __builtin_shuffle(a, b, Line{(2 * Lane)...});
#endif
  }

  // Zipping the first half of the lines with the second, log2(kSide) times, transposes them.
  static void transpose(char* to, int64_t to_pitch, const char* from, int64_t from_pitch) {
    constexpr auto kLanes = std::make_index_sequence<kSide>();
    Line lines[kSide], zipped[kSide];
    for (int i = 0; i < kSide; ++i) std::memcpy(&lines[i], from + i * from_pitch, 16);
    for (int width = 1; width < kSide; width *= 2) {
      for (int i = 0; i < kSide / 2; ++i) {
        zipped[2 * i] = zip<0>(lines[i], lines[i + kSide / 2], kLanes);
        zipped[2 * i + 1] = zip<kSide / 2>(lines[i], lines[i + kSide / 2], kLanes);
      }
      for (int i = 0; i < kSide; ++i) lines[i] = zipped[i];
    }
    for (int i = 0; i < kSide; ++i) std::memcpy(to + i * to_pitch, &lines[i], 16);
  }
};

template <class T>
void copy_every_other(char* __restrict out, const char* __restrict in, int64_t count) {
  constexpr int64_t kSize = sizeof(T), kStreams = 4, kShortestStream = 4096;
  int64_t done = 0;  // In bytes of the output.
  if constexpr (kSize < 16) {
    const auto copy_line = [&](int64_t start, int64_t ahead) {
      prefetch<2 * kLine, 0>(in + 2 * start, ahead);
      for (int64_t at = start; at < start + kLine; at += 16) {
        typename Square<T>::Line first, second;
        std::memcpy(&first, in + 2 * at, 16);
        std::memcpy(&second, in + 2 * at + 16, 16);
        first = Square<T>::evens(first, second, std::make_index_sequence<Square<T>::kSide>());
        std::memcpy(out + at, &first, 16);
      }
    };
    const int64_t whole = (count - 1) * kSize / kLine * kLine;  // The last has no gap to read.
    // One stream alone gets only part of a core's bandwidth.
    if (const int64_t part = whole / kLine / kStreams * kLine; part >= kShortestStream) {
      for (int64_t at = 0; at < part; at += kLine) {
        for (int64_t i = 0; i < kStreams; ++i) copy_line(i * part + at, kNear / 2);
      }
      done = kStreams * part;
    }
    for (; done < whole; done += kLine) copy_line(done, 4 * kNear);
  }
  for (; done < count * kSize; done += kSize) std::memcpy(out + done, in + 2 * done, kSize);
}

template <class T>
void copy_elements(Plane to, Plane from, int64_t cols, int64_t rows) {
  if (cols < 8 && rows > cols) {  // The inner loop should be the long one.
    std::swap(cols, rows);
    std::swap(to.col_stride, to.row_stride);
    std::swap(from.col_stride, from.row_stride);
  }
  constexpr int64_t kSize = sizeof(T);
  for (int64_t row = 0; row < rows; ++row) {
    char* __restrict out = to.row(row);
    const char* __restrict in = from.row(row);
    auto loop = [&](auto out_stride, auto in_stride) {
      for (int64_t col = 0; col < cols; ++col) {
        std::memcpy(out + col * out_stride, in + col * in_stride, kSize);
      }
    };
    // Strides that the compiler knows become vector code.
    constexpr std::integral_constant<int64_t, kSize> kOne;
    if (to.col_stride != kSize) {
      loop(to.col_stride, from.col_stride);
    } else if (from.col_stride == 0) {
      loop(kOne, std::integral_constant<int64_t, 0>());
    } else if (from.col_stride == kSize) {
      loop(kOne, kOne);
    } else if (from.col_stride == 2 * kSize) {
      copy_every_other<T>(out, in, cols);
    } else {
      loop(kOne, from.col_stride);
    }
  }
}

// Goes down a few columns at a time. They are too short for the hardware to prefetch.
template <class T>
void transpose_squares(const Plane to, const Plane from, int64_t cols, int64_t rows) {
  constexpr int64_t kSide = Square<T>::kSide, kPerLine = kLine / sizeof(T), kAhead = 16;
  for (int64_t col = 0; col < cols; col += kSide) {
    for (int64_t row = 0; row < rows; row += kSide) {
      if (row % kPerLine == 0) {
        for (int i = 0; i < kSide; ++i) __builtin_prefetch(from.at(col + kAhead + i, row).row(0));
      }
      Square<T>::transpose(to.at(col, row).row(0), to.row_stride, from.at(col, row).row(0),
                           from.col_stride);
    }
    for (int i = 0; i < kSide; ++i) __builtin_prefetch(from.at(col + kAhead + i, rows - 1).row(0));
  }
}

template <class T>
void copy_plane(const Plane to, const Plane from, int64_t cols, int64_t rows) {
  constexpr int64_t kSize = sizeof(T);
  int64_t done_cols = 0, done_rows = 0;
  if constexpr (kSize < 16) {
    constexpr int kSide = Square<T>::kSide;
    if (to.col_stride == kSize && from.row_stride == kSize && from.col_stride != 0) {
      done_cols = cols / kSide * kSide;
      done_rows = rows / kSide * kSide;
    }
    if (done_rows > 0) transpose_squares<T>(to, from, done_cols, done_rows);
  }
  copy_elements<T>(to.at(0, done_rows), from.at(0, done_rows), cols, rows - done_rows);
  if (done_cols < cols) {
    copy_elements<T>(to.at(done_cols, 0), from.at(done_cols, 0), cols - done_cols, done_rows);
  }
}

}  // namespace atenport::cpu
