#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorTriangular.h"
#else

// Keep what is on and above, or on and below, diagonal `k` of a matrix, and zero the rest.
THC_API void THCTensor_(triu)(THCState* state, THCTensor* result, THCTensor* self, int64_t k);
THC_API void THCTensor_(tril)(THCState* state, THCTensor* result, THCTensor* self, int64_t k);

#endif
