#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorCross.h"
#else

// A negative `dimension` means the first one of size 3; it does not count from the end.
THC_API void THCTensor_(cross)(THCState* state, THCTensor* result, THCTensor* a, THCTensor* b,
                               int64_t dimension);

#endif
