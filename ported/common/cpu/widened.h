// A tile's operands as contiguous rows of the type that T computes in, with elements in order.
// Unlike a pointwise loop, a scan or a reduction cares which element is in which lane.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/cpu/vec/functional.h>
#include <ATen/cpu/vec/vec.h>

#include "common/cpu/tiles.h"

namespace atenport::cpu {

// A loop that converts T itself gives T as `Seen`, and then only gets its rows contiguous.
template <class T, class Seen = at::opmath_type<T>>
class Widened {
 public:
  using Wide = Seen;

  explicit Widened(const Tile& tile) : tile_(tile) {}

  static Wide* row(const Plane& plane, int64_t index) {
    return reinterpret_cast<Wide*>(plane.row(index));
  }

  Plane read(int operand) const {
    const Plane narrow = contiguous(operand);
    if (narrow.address != tile_.planes[operand].address) tile_.copy(narrow, tile_.planes[operand]);
    if constexpr (kIsHalf) {
      const Plane wide = floats();
      for_each_run(narrow, wide, [ahead = narrow.ahead(tile_.cols)](T* from, float* to, int64_t n) {
        int64_t i = 0;
        for (; i + 2 * kLanes <= n; i += 2 * kLanes) {
          __builtin_prefetch(reinterpret_cast<char*>(from + i) + ahead);
          for (const int64_t half : {i, i + kLanes}) {
            Floats values;
            at::vec::load_to_float(from + half, values);
            values.store(to + half);
          }
        }
        for (; i < n; ++i) to[i] = from[i];
      });
      return wide;
    }
    return narrow;
  }

  // `fill` gets a plane to write the operand's values to. It may be the one that `read` gave.
  template <class Fill>
  void write(int operand, const Fill& fill) const {
    const Plane narrow = contiguous(operand);
    if constexpr (kIsHalf) {
      const Plane wide = floats();
      fill(wide);
      for_each_run(narrow, wide, [ahead = narrow.ahead(tile_.cols)](T* to, float* from, int64_t n) {
        int64_t i = 0;
        for (; i + 2 * kLanes <= n; i += 2 * kLanes) {
          __builtin_prefetch(reinterpret_cast<char*>(to + i) + ahead, 1);
          const Floats low = Floats::loadu(from + i), high = Floats::loadu(from + i + kLanes);
          at::vec::convert_from_float<T>(low, high).store(to + i);
        }
        for (; i < n; ++i) to[i] = from[i];
      });
    } else {
      fill(narrow);
    }
    if (narrow.address != tile_.planes[operand].address) tile_.copy(tile_.planes[operand], narrow);
  }

 private:
  using Floats = at::vec::Vectorized<float>;
  static constexpr int64_t kLanes = Floats::size();
  static constexpr bool kIsHalf = !std::is_same_v<T, Wide>;

  Plane contiguous(int operand) const {
    const Plane& plane = tile_.planes[operand];
    return plane.col_stride == sizeof(T) ? plane : tile_.buffer(operand, tile_.cols < kLine);
  }

  Plane floats() const {
    Tile wide = tile_;
    wide.item_size = sizeof(float);
    return wide.buffer(kMaxOperands - 1, /*packed=*/true);
  }

  // Rows with no gap between them are one run.
  template <class Convert>
  void for_each_run(const Plane& narrow, const Plane& wide, const Convert& convert) const {
    const int64_t joined = narrow.row_stride == tile_.cols * narrow.col_stride ? tile_.rows : 1;
    for (int64_t index = 0; index < tile_.rows; index += joined) {
      convert(reinterpret_cast<T*>(narrow.row(index)), row(wide, index), tile_.cols * joined);
    }
  }

  const Tile& tile_;
};

}  // namespace atenport::cpu
