#pragma once

#include "common/kernel.h"

namespace atenport {

// The layout has one element for each triple, at its first component: out, self, other.
struct Cross {
  c10::ScalarType dtype;
  Layout layout;
  std::array<int64_t, 3> component_stride;  // In bytes, for each operand.

  // Whether every operand is one dense array of x, y, z, x, y, z...
  bool is_interleaved() const {
    bool interleaved = layout.dims.size() == 1;
    for (int k = 0; k < 3; ++k) {
      interleaved &= component_stride[k] == layout.item_size &&
                     layout.dims[0].stride[k] == 3 * layout.item_size;
    }
    return interleaved;
  }
};

inline Kernel<void(const Cross&)> cross_kernel;

}  // namespace atenport
