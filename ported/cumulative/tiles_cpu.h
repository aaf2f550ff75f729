// Scans one tile, with a carry for each chain. Its chains are its rows, or its columns.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "common/cpu/tiles.h"
#include "cumulative.h"

namespace atenport::cpu {

// Floats are carried as doubles, as in TH and ATen, so that a long chain loses no digits.
template <class T>
using Carry =
    std::conditional_t<std::is_floating_point_v<T>, double,
                       std::conditional_t<c10::is_complex<T>::value, c10::complex<double>, T>>;

typedef double Quad __attribute__((vector_size(32)));
typedef float FloatQuad __attribute__((vector_size(16)));

// Lanes 0 to 3 are a's, and 4 to 7 are b's.
template <int... Lane>
Quad pick(Quad a, Quad b) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Lane...);
#else
  typedef int64_t Lanes __attribute__((vector_size(32)));
  return __builtin_shuffle(a, b, Lanes{Lane...});
#endif
}

template <class Op, class T>
Carry<T> scan_in_turn(T* out, int64_t out_step, const T* in, int64_t in_step, int64_t count,
                      Carry<T> carry) {
  for (int64_t i = 0; i < count; ++i) {
    carry = Op::combine(carry, static_cast<Carry<T>>(in[i * in_step]));
    out[i * out_step] = static_cast<T>(carry);
  }
  return carry;
}

// Whether four floats could take a product out of a double's range, and bring it back.
inline bool is_near_an_end(double product) {
  const uint64_t size = std::bit_cast<uint64_t>(product) << 1;
  constexpr uint64_t kLow = std::bit_cast<uint64_t>(0x1p-400) << 1;
  constexpr uint64_t kHigh = std::bit_cast<uint64_t>(0x1p400) << 1;
  return size - kLow > kHigh - kLow && size != 0 && std::isfinite(product);
}

// Subnormals count: they round so coarsely that the order matters.
inline bool leaves_range(Quad products) {
  constexpr double kLeast = std::numeric_limits<double>::min();
  const auto left = ((products < kLeast) & (products > -kLeast)) | (products - products != 0);
  return left[0] | left[1] | left[2] | left[3];
}

// Four floats are scanned among themselves, so the carry waits for one operation and not for four.
// Their product cannot overflow a double, so the order changes no more than its last digit.
template <class Op, class T>
Carry<T> scan_run(T* out, const T* in, int64_t count, Carry<T> carry) {
  int64_t i = 0;
  if constexpr (std::is_same_v<T, float>) {
    const Quad identity = Quad{} + Op::kIdentity;
    Quad before{carry, carry, carry, carry};
#pragma GCC unroll 2
    for (; i + 4 <= count; i += 4) {
      __builtin_prefetch(reinterpret_cast<const char*>(in + i) + kNear);
      __builtin_prefetch(reinterpret_cast<char*>(out + i) + kNear, 1);
      Quad quad{in[i], in[i + 1], in[i + 2], in[i + 3]};
      quad = Op::combine(pick<0, 4, 2, 6>(identity, quad), quad);
      quad = Op::combine(pick<0, 1, 5, 5>(identity, quad), quad);
      const Quad running = Op::combine(before, quad);
      if (std::is_same_v<Op, Product> && is_near_an_end(before[0]) && leaves_range(running))
          [[unlikely]] {
        carry = scan_in_turn<Op>(out + i, 1, in + i, 1, 4, before[0]);
        before = Quad{carry, carry, carry, carry};
        continue;
      }
      const FloatQuad rounded = __builtin_convertvector(running, FloatQuad);
      std::memcpy(out + i, &rounded, sizeof(rounded));
      before = Op::combine(before, pick<3, 3, 3, 3>(quad, quad));
    }
    carry = before[0];
  }
  return scan_in_turn<Op>(out + i, 1, in + i, 1, count - i, carry);
}

template <class Op, class T>
void scan_rows(const Tile& tile, Plane out, Plane in, Carry<T>* carries) {
  const int64_t rows = tile.rows, cols = tile.cols;
  auto each_row = [&](const auto& scan_row) {
    for (int64_t row = 0; row < rows; ++row) {
      carries[row] = scan_row(reinterpret_cast<T*>(out.row(row)),
                              reinterpret_cast<const T*>(in.row(row)), carries[row]);
    }
  };
  if (cols >= 8) {
    each_row([&](T* to, const T* from, auto carry) { return scan_run<Op>(to, from, cols, carry); });
  } else {
    each_row([&](T* to, const T* from, auto carry) {
      return scan_in_turn<Op>(to, 1, from, 1, cols, carry);
    });
  }
}

template <class Op, class T>
void scan_columns(const Tile& tile, Plane out, Plane in, Carry<T>* carries) {
  constexpr int64_t kSize = sizeof(T), kGroup = std::max<int64_t>(32 / kSize, 4);
  const int64_t grouped = tile.cols / kGroup * kGroup, ahead = in.ahead(tile.cols);
  for (int64_t row = 0; row < tile.rows && grouped > 0; ++row) {
    T* to = reinterpret_cast<T*>(out.row(row));
    const T* from = reinterpret_cast<const T*>(in.row(row));
    for (int64_t first = 0; first < grouped; first += kGroup) {
      __builtin_prefetch(reinterpret_cast<const char*>(from + first) + ahead);
      __builtin_prefetch(reinterpret_cast<char*>(to + first) + out.row_stride, 1);
#pragma omp simd
      for (int64_t col = first; col < first + kGroup; ++col) {
        carries[col] = Op::combine(carries[col], static_cast<Carry<T>>(from[col]));
        to[col] = static_cast<T>(carries[col]);
      }
    }
  }
  for (int64_t col = grouped; col < tile.cols; ++col) {
    carries[col] = scan_in_turn<Op>(reinterpret_cast<T*>(out.row(0)) + col, out.row_stride / kSize,
                                    reinterpret_cast<const T*>(in.row(0)) + col,
                                    in.row_stride / kSize, tile.rows, carries[col]);
  }
}

}  // namespace atenport::cpu
