// What a stretch of a chain does to the carry, worked out before that carry is known.
#pragma once

#include <optional>

#include "tiles_cpu.h"

namespace atenport::cpu {

template <class T>
double squared_size(T value) {
  if constexpr (c10::is_complex<T>::value) {
    return value.real() * value.real() + value.imag() * value.imag();
  } else {
    return static_cast<double>(value) * value;
  }
}

template <class T>
Quad squared_sizes(const T* four) {
  if constexpr (c10::is_complex<T>::value) {
    const auto at = [four](int j) { return squared_size(Carry<T>(four[j])); };
    return Quad{at(0), at(1), at(2), at(3)};
  } else {
    const Quad values{double(four[0]), double(four[1]), double(four[2]), double(four[3])};
    return values * values;
  }
}

template <class Op, class T>
struct Total {
  static constexpr bool kSums = std::is_same_v<Op, Sum>;
  // Integers wrap alike in any order, and no sum of floats leaves a double's range.
  static constexpr bool kIsAlwaysSafe =
      std::is_integral_v<T> || (kSums && std::is_same_v<T, float>);

  Carry<T> value = Op::kIdentity;
  double most = 1, least = 1;  // Bound the squared size of any part of it.

  static Total of(const T* data, int64_t count) {
    constexpr int kQuads = kIsAlwaysSafe ? 4 : 2, kLanes = 4 * kQuads;
    const Quad one = Quad{} + 1;
    Carry<T> values[kLanes];
    Quad mosts[kQuads], leasts[kQuads];
    std::fill_n(values, kLanes, Carry<T>(Op::kIdentity));
    std::fill_n(mosts, kQuads, one);
    std::fill_n(leasts, kQuads, one);
    const auto take = [&](const T* group) C10_ALWAYS_INLINE_ATTRIBUTE {
#pragma omp simd
      for (int j = 0; j < kLanes; ++j) {
        values[j] = Op::combine(values[j], static_cast<Carry<T>>(group[j]));
      }
      for (int q = 0; q < kQuads && !kIsAlwaysSafe; ++q) {
        const Quad sizes = squared_sizes(group + 4 * q);
        mosts[q] = Op::combine(mosts[q], sizes < one ? one : sizes);
        if (!kSums) leasts[q] *= sizes < one ? sizes : one;
      }
    };
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      __builtin_prefetch(reinterpret_cast<const char*>(data + i) + kNear);
      take(data + i);
    }
    T rest[kLanes];
    std::fill(std::copy(data + i, data + count, rest), rest + kLanes, T(Op::kIdentity));
    take(rest);
    Total total;
    for (int j = 0; j < kLanes; ++j) {
      total.value = Op::combine(total.value, values[j]);
      total.most = Op::combine(total.most, mosts[j / 4][j % 4]);
      total.least *= leasts[j / 4][j % 4];
    }
    return total;
  }

  // Empty if a running value might leave the range on the way, so that the order matters.
  std::optional<Carry<T>> after(Carry<T> carry) const {
    if constexpr (!kIsAlwaysSafe) {
      constexpr double kMost = 0x1p900, kLeast = 0x1p-900;
      const double size = squared_size(carry);
      const bool stays_small = most < kMost && Op::combine(size, most) < kMost;
      const bool stays_large = least > kLeast && size * least > kLeast;
      if (!stays_small || !(kSums || stays_large || carry == Carry<T>(0))) return std::nullopt;
    }
    return Op::combine(carry, value);
  }
};

}  // namespace atenport::cpu
