// Scans a tile of bfloat16 where it lies. Widening it to a buffer would take as long as the scan.
#pragma once

#include "common/cpu/pairs.h"
#include "tiles_cpu.h"

namespace atenport::cpu {

using Floats = Pairs::Floats;

template <class Op>
C10_ALWAYS_INLINE Floats scan_lanes(Floats x) {
  const Floats identity = Floats{} + Op::kIdentity;
  x = Op::combine(Pairs::pick<0, 8, 2, 10, 4, 12, 6, 14>(identity, x), x);
  x = Op::combine(Pairs::pick<0, 1, 9, 9, 4, 5, 13, 13>(identity, x), x);
  return Op::combine(Pairs::pick<0, 1, 2, 3, 11, 11, 11, 11>(identity, x), x);
}

template <class Op>
C10_ALWAYS_INLINE Pairs::Mask is_within(Floats values, float most) {
  const Floats sizes = Pairs::magnitudes(values);
  return std::is_same_v<Op, Sum> ? sizes < most : (sizes < most) & (sizes > 1 / most);
}

// Scans in floats for as long as they are far from the ends of their range. Returns how many it
// did.
template <class Op>
C10_ALWAYS_INLINE int64_t scan_while_in_range(c10::BFloat16* out, const c10::BFloat16* in,
                                              int64_t count, double& carry, bool past_cache) {
  constexpr bool kSums = std::is_same_v<Op, Sum>;
  constexpr float kMostOwn = 0x1p60f, kMostRunning = 0x1p120f;
  const bool is_final = !std::isfinite(carry) || (!kSums && carry == 0);
  Floats before = static_cast<float>(carry) - Floats{}, added{};
  if (!is_final && !is_within<Op>(before, kMostRunning)[0]) return 0;
  int64_t i = 0;
  for (; i + Pairs::kSize <= count; i += Pairs::kSize) {
    __builtin_prefetch(reinterpret_cast<const char*>(in + i) + kNear);
    if (!past_cache) __builtin_prefetch(reinterpret_cast<char*>(out + i) + kNear, 1);
    const Pairs given = Pairs::load(in + i);
    const Floats own = scan_lanes<Op>(Op::combine(given.even, given.odd));
    const Floats odd = Op::combine(before, own);
    Pairs::Mask is_safe = is_within<Op>(own, kMostOwn);
    if (!kSums && !is_final) is_safe &= is_within<Op>(odd, kMostRunning);
    if (!Pairs::all(is_safe)) [[unlikely]]
      break;
    const Floats even =
        Op::combine(Pairs::pick<0, 8, 9, 10, 11, 12, 13, 14>(before, odd), given.even);
    Pairs{even, odd}.store(out + i, past_cache);
    const Floats total = Pairs::pick<7, 7, 7, 7, 7, 7, 7, 7>(own, own);
    before = Op::combine(before, total);
    added += total;
  }
  // A float would drop what a long chain adds to a large sum.
  if (i > 0)
    carry = kSums && 16 * std::abs(added[0]) < std::abs(carry) ? carry + added[0] : before[0];
  return i;
}

template <class Op>
void scan_bfloat16_rows(const Tile& tile, Plane out, Plane in, double* carries) {
  const int64_t rows = tile.rows, cols = tile.cols;
  for (int64_t row = 0; row < rows; ++row) {
    auto* to = reinterpret_cast<c10::BFloat16*>(out.row(row));
    const auto* from = reinterpret_cast<const c10::BFloat16*>(in.row(row));
    const bool past_cache = tile.past_cache && Pairs::fill_lines(to, cols);
    double carry = carries[row];
    for (int64_t i = 0; i < cols;) {
      i += scan_while_in_range<Op>(to + i, from + i, cols - i, carry, past_cache);
      for (const int64_t end = std::min(i + Pairs::kSize, cols); i < end; ++i) {
        carry = Op::template combine<double>(carry, from[i]);
        to[i] = static_cast<float>(carry);
      }
    }
    carries[row] = carry;
  }
}

template <int Half>
C10_ALWAYS_INLINE Quad widened(Floats x) {
#ifdef __AVX__
  return Quad(_mm256_cvtps_pd(_mm256_extractf128_ps(__m256(x), Half)));
#else
  return Quad{x[4 * Half], x[4 * Half + 1], x[4 * Half + 2], x[4 * Half + 3]};
#endif
}

// Of each sixteen carries, the even columns' come first.
template <class Op>
void scan_bfloat16_columns(const Tile& tile, Plane out, Plane in, double* carries) {
  const auto advance = [](double* held, Floats x) {
    Quad low, high;
    std::memcpy(&low, held, sizeof(low));
    std::memcpy(&high, held + 4, sizeof(high));
    low = Op::combine(low, widened<0>(x));
    high = Op::combine(high, widened<1>(x));
    std::memcpy(held, &low, sizeof(low));
    std::memcpy(held + 4, &high, sizeof(high));
    return Pairs::floats_of(held);
  };
  const int64_t rows = tile.rows, cols = tile.cols, grouped = cols / Pairs::kSize * Pairs::kSize;
  for (int64_t row = 0; row < rows; ++row) {
    auto* to = reinterpret_cast<c10::BFloat16*>(out.row(row));
    const auto* from = reinterpret_cast<const c10::BFloat16*>(in.row(row));
    const bool past_cache = tile.past_cache && Pairs::fill_lines(to, cols);
    const int64_t ahead = in.ahead(cols);
    for (int64_t col = 0; col < grouped; col += Pairs::kSize) {
      __builtin_prefetch(reinterpret_cast<const char*>(from + col) + ahead);
      if (!past_cache) __builtin_prefetch(reinterpret_cast<char*>(to + col) + out.row_stride, 1);
      const Pairs given = Pairs::load(from + col);
      Pairs{advance(carries + col, given.even), advance(carries + col + Pairs::kLanes, given.odd)}
          .store(to + col, past_cache);
    }
    for (int64_t col = grouped; col < cols; ++col) {
      carries[col] = Op::template combine<double>(carries[col], from[col]);
      to[col] = static_cast<float>(carries[col]);
    }
  }
}

}  // namespace atenport::cpu
