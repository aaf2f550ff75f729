#pragma once

#include "common/kernel.h"

namespace atenport {

// A call on real numbers, with elements. A slice is all the values behind one result.
struct Variance {
  struct Extent {
    int64_t size = 1, stride = 0, out_stride = 0;  // In elements.
  };

  static constexpr int64_t kLongestRun = int64_t{1} << 31;  // Of reduced[0], unless it is all.

  c10::ScalarType dtype;
  const void* in;
  void* out;
  Extent kept[2], reduced[2];  // The one with the smaller stride comes first.
  double divisor;

  C10_HOST_DEVICE int64_t slices() const { return kept[0].size * kept[1].size; }
  C10_HOST_DEVICE int64_t length() const { return reduced[0].size * reduced[1].size; }

  // Whether neighbours in memory belong to one slice, as in the rows of a matrix.
  bool has_rows() const {
    return kept[0].size == 1 || (reduced[0].size > 1 && reduced[0].stride < kept[0].stride);
  }
};

inline Kernel<void(const Variance&)> variance_kernel;

}  // namespace atenport
