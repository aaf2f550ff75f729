// The kernel of topk. A slice is one line of the input along `dim`.
#pragma once

#include "common/kernel.h"

namespace atenport {

enum SelectionOperand { kInput, kValues, kIndices };

// The results are sorted. Of equal elements, the one at the lower position comes first.
struct Selection {
  c10::ScalarType dtype;
  Layout slices;  // All dims but `dim`, in the input's order.
  Dim along;      // Its size is the input's.
  int64_t k;      // At least 1.
  bool largest;
};

inline Kernel<void(const Selection&)> selection_kernel;

}  // namespace atenport
