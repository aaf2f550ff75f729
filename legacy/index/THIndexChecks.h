// The argument checks that TH and THC share. A tensor of no dimensions counts as a vector of one.
//
// They come after the result is resized, since the result may also be the index or the source.
#pragma once

#include "THCore.h"

// The number of indices.
static inline int64_t THIndex_checkedCount(const THRawTensor* result, int dim,
                                           const THRawTensor* index) {
  THArgCheck(dim >= 0 && dim < THMax(result->nDimension, 1), 2, "dimension %d is out of range",
             dim);
  THArgCheck(index->nDimension <= 1, 3, "the index must be a vector, but has %d dimensions",
             index->nDimension);
  return index->size[0];
}

static inline void THIndex_checkSource(const THRawTensor* result, int dim, int64_t count,
                                       const THRawTensor* source) {
  const int dims = THMax(result->nDimension, 1);
  THArgCheck(THMax(source->nDimension, 1) == dims, 4, "the source has %d dimensions, not %d",
             source->nDimension, result->nDimension);
  for (int d = 0; d < dims; d++) {
    const int64_t expected = d == dim ? count : result->size[d];
    THArgCheck(source->size[d] == expected, 4, "the source has size %lld in dimension %d, not %lld",
               (long long)source->size[d], d, (long long)expected);
  }
}
