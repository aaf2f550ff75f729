#pragma once

#include "common/layout.h"

namespace atenport {

// Whether two elements of a coalesced layout's output may lie at one address, as in a view made by
// unfold(). A kernel that changes only some elements in place must then write no others: writing
// one back as it was could undo the change made through its twin.
inline bool output_may_overlap_itself(const Layout& layout) {
  int64_t reach = layout.item_size;
  for (const Dim& dim : layout.dims) {
    if (dim.size > 1 && dim.stride[0] < reach) return true;
    reach += (dim.size - 1) * dim.stride[0];
  }
  return false;
}

}  // namespace atenport
