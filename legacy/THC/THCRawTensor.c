#include "THCRawTensor.h"

int THCRawTensor_canUse32BitIndexMath(const THRawTensor* self) {
  int64_t lastOffset = 0;
  for (int d = 0; d < self->nDimension; d++) lastOffset += (self->size[d] - 1) * self->stride[d];
  return THRawTensor_nElement(self) <= INT32_MAX && lastOffset <= INT32_MAX;
}

// Each dimension must step past all that the dimensions of no greater stride can reach together.
int THCRawTensor_maybeOverlappingIndices(const THRawTensor* self) {
  if (THRawTensor_isContiguous(self)) return 0;
  for (int outer = 0; outer < self->nDimension; outer++) {
    if (self->size[outer] == 1) continue;
    int64_t reach = 0;
    for (int inner = 0; inner < self->nDimension; inner++) {
      if (inner != outer && self->stride[inner] <= self->stride[outer]) {
        reach += (self->size[inner] - 1) * self->stride[inner];
      }
    }
    if (reach >= self->stride[outer]) return 1;
  }
  return 0;
}
