// What nll_loss and its backward do for one target, on either device.
#pragma once

#include <ATen/OpMathType.h>

#include <algorithm>

#include "common/kernel.h"

namespace atenport {

// An input of any rank is samples x classes x positions. Strides are in elements.
struct Loss {
  struct Strided {
    const void* data;
    int64_t of_sample, of_position;

    template <class T>
    C10_HOST_DEVICE const T* at(int64_t sample, int64_t position) const {
      return static_cast<const T*>(data) + sample * of_sample + position * of_position;
    }
  };

  c10::ScalarType dtype;
  int64_t samples, classes, positions, ignore_index;
  Strided targets;
  const void* weights;  // Contiguous, or null.
  bool is_mean;

  C10_HOST_DEVICE int64_t count() const { return samples * positions; }
  C10_HOST_DEVICE bool is_class(int64_t target) const { return target >= 0 && target < classes; }

  template <class T>
  C10_HOST_DEVICE at::opmath_type<T> weight_of(int64_t target) const {
    return weights ? at::opmath_type<T>(static_cast<const T*>(weights)[target]) : 1;
  }
};

struct Totals {
  double loss, weight;

  C10_HOST_DEVICE Totals operator+(Totals other) const {
    return {loss + other.loss, weight + other.weight};
  }
};

struct LossForward : Loss {
  Strided scores;
  int64_t class_stride;
  void* each;    // The contiguous losses, if they are not reduced.
  void* output;  // Or else their sum or mean.
  void* total_weight;

  template <class T>
  C10_HOST_DEVICE void finish(Totals totals) const {
    *static_cast<T*>(total_weight) = static_cast<T>(each ? 0 : totals.weight);
    if (!each)
      *static_cast<T*>(output) = static_cast<T>(totals.loss / (is_mean ? totals.weight : 1));
  }
};

struct LossBackward : Loss {
  Strided incoming;  // Its strides are 0 for a reduced loss.
  const void* total_weight;
  void* gradient;  // Contiguous.

  template <class T>
  C10_HOST_DEVICE T* place_of(int64_t sample, int64_t target, int64_t position) const {
    return static_cast<T*>(gradient) + (sample * classes + target) * positions + position;
  }

  template <class T>
  C10_HOST_DEVICE at::opmath_type<T> divisor() const {
    return is_mean ? at::opmath_type<T>(*static_cast<const T*>(total_weight)) : 1;
  }

  template <class T, class Wide>
  C10_HOST_DEVICE T slope(int64_t target, T grad, Wide divisor) const {
    return -weight_of<T>(target) * (is_mean ? Wide(grad) / divisor : Wide(grad));
  }
};

// The gradient is nearly all zeros. It is cleared in tiles, and each tile gets its other values
// while it is still in the cache, so memory is written once. ATen takes two passes.
struct GradientTiles {
  struct Range {
    int64_t begin, size;

    C10_HOST_DEVICE bool holds(int64_t index) const {
      return uint64_t(index - begin) < uint64_t(size);
    }
  };

  // A tile is contiguous, unless it has only some of the positions. Then it has a strip for each
  // class.
  struct Tile {
    Range samples, classes, positions;
  };

  int64_t samples, classes, positions;  // Of a whole tile.
  int64_t along_classes, along_positions, count;

  GradientTiles(const Loss& call, int64_t elements, int64_t strip)
      : positions(call.positions <= 2 * strip ? call.positions : strip) {
    classes = std::clamp<int64_t>(elements / positions, 1, call.classes);
    const bool is_whole = classes == call.classes && positions == call.positions;
    samples = is_whole ? std::max<int64_t>(elements / (classes * positions), 1) : 1;
    along_classes = ceil_div(call.classes, classes);
    along_positions = ceil_div(call.positions, positions);
    count = ceil_div(call.samples, samples) * along_classes * along_positions;
  }

  C10_HOST_DEVICE Tile at(const Loss& call, uint32_t index) const {
    const auto range = [](int64_t number, int64_t size, int64_t all) {
      return Range{number * size, std::min(size, all - number * size)};
    };
    const uint32_t line = index / uint32_t(along_positions);
    return {range(line / uint32_t(along_classes), samples, call.samples),
            range(line % uint32_t(along_classes), classes, call.classes),
            range(index % uint32_t(along_positions), positions, call.positions)};
  }
};

inline Kernel<void(const LossForward&)> loss_kernel;
inline Kernel<void(const LossBackward&)> loss_backward_kernel;

}  // namespace atenport
