// The argument checks that TH and THC share.
#pragma once

#include "THCore.h"

static inline int THCross_checkedDimension(const THRawTensor* a, const THRawTensor* b,
                                           int64_t dimension) {
  THArgCheck(THRawTensor_isSameSizeAs(a, b), 2, "cross needs two tensors of the same size");
  for (int d = 0; dimension < 0 && d < a->nDimension; d++) {
    if (a->size[d] == 3) dimension = d;
  }
  THArgCheck(dimension >= 0, 3, "no dimension has size 3");
  THArgCheck(dimension < a->nDimension, 3, "dimension %lld is out of range", (long long)dimension);
  THArgCheck(a->size[dimension] == 3, 3, "dimension %d does not have size 3", (int)dimension);
  return (int)dimension;
}
