#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorLerp.h"
#else

// result = start + weight * (end - start), so a weight of 1 need not give `end`.
THC_API void THCTensor_(lerp)(THCState* state, THCTensor* result, THCTensor* start, THCTensor* end,
                              real weight);

#endif
