// The argument checks that TH and THC share. A tensor of no dimensions counts as a vector of one.
#pragma once

#include "THCore.h"
#include "THLayout.h"

// Gives both results the sizes of self, with k along `dim`.
static inline void THTopK_resizeResults(THRawTensor* values, THRawTensor* indices,
                                        const THRawTensor* self, int64_t k, int dim) {
  THArgCheck(dim >= 0 && dim < THMax(self->nDimension, 1), 3, "dimension %d is out of range", dim);
  THArgCheck(k >= 0 && k <= self->size[dim], 2, "k is %lld, which is out of range", (long long)k);
  THArgCheck(self->nDimension <= TH_MAX_DIMS, 1, "the tensor has too many dimensions");
  int64_t sizes[TH_MAX_DIMS];
  memcpy(sizes, self->size, self->nDimension * sizeof(int64_t));
  sizes[dim] = k;
  THRawTensor_resizeNd(values, self->nDimension, sizes, NULL);
  THRawTensor_resizeNd(indices, self->nDimension, sizes, NULL);
}
