// The argument checks that TH and THC share. A tensor of no dimensions counts as a vector of one.
#pragma once

#include "THCore.h"

static inline void THScatterGather_checkRank(const THRawTensor* index, const THRawTensor* other) {
  THArgCheck(THMax(index->nDimension, 1) == THMax(other->nDimension, 1), 4,
             "the index has %d dimensions, not %d", index->nDimension, other->nDimension);
}

// Also gives the result the sizes of the index.
static inline void THGather_check(THRawTensor* result, const THRawTensor* self, int dim,
                                  const THRawTensor* index) {
  THScatterGather_checkRank(index, self);
  for (int d = 0; d < index->nDimension; d++) {
    THArgCheck(d == dim || index->size[d] == self->size[d], 4,
               "the index %s and the input %s may differ only in dimension %d",
               THRawTensor_sizeDesc(index).str, THRawTensor_sizeDesc(self).str, dim);
  }
  THRawTensor_resizeNd(result, index->nDimension, index->size, NULL);
}

// An empty index may have any sizes.
static inline void THScatter_check(const THRawTensor* result, int dim, const THRawTensor* index,
                                   const THRawTensor* src) {
  if (THRawTensor_nElement(index) == 0) return;
  THScatterGather_checkRank(index, result);
  THScatterGather_checkRank(index, src);
  for (int d = 0; d < THMax(index->nDimension, 1); d++) {
    THArgCheck(index->size[d] <= src->size[d] && (d == dim || index->size[d] <= result->size[d]), 3,
               "the index %s is too large in dimension %d", THRawTensor_sizeDesc(index).str, d);
  }
}
