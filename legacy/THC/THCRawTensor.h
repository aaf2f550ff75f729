// What THC does to a tensor without knowing its element type.
#pragma once

#include "TH/THRawTensor.h"
#include "THCGeneral.h"

// Whether the element count and the last element's offset both fit in int32.
THC_API int THCRawTensor_canUse32BitIndexMath(const THRawTensor* self);

// False only if no two elements share an address. Dimensions that interleave without touching, such
// as sizes {3, 2} with strides {2, 3}, count as overlapping.
THC_API int THCRawTensor_maybeOverlappingIndices(const THRawTensor* self);

// Both tensors are on the current device. Where `dst` overlaps itself, any one writer wins.
THC_API void THCRawTensor_copy(THCState* state, THRawTensor* dst, THRawTensor* src);
THC_API void THCRawTensor_fill(THCState* state, THRawTensor* self, const void* value);
THC_API THRawTensor* THCRawTensor_newClone(THCState* state, THRawTensor* self);
