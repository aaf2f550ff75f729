// The argument checks, and the one constant, that TH and THC share.
#pragma once

#include "THCore.h"

#define TH_RENORM_EPSILON 1e-7

static inline void THRenorm_check(const THRawTensor* self, double p, int dim) {
  THArgCheck(self->nDimension >= 2, 1, "renorm needs at least 2 dimensions, not %d",
             self->nDimension);
  THArgCheck(p > 0, 2, "renorm needs a positive p, not %g", p);
  THArgCheck(dim >= 0 && dim < self->nDimension, 3, "dimension %d is out of range", dim);
}

// The length of the diagonal. To TH an empty tensor had no dimensions, so it was no matrix.
static inline int64_t THTrace_checkedLength(const THRawTensor* self) {
  THArgCheck(self->nDimension == 2 && THRawTensor_nElement(self) > 0, 1,
             "trace needs a matrix that is not empty");
  return THMin(self->size[0], self->size[1]);
}
