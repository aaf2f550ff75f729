#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorCumulative.h"
#else

// The running sum, and the running product, along one dimension.
THC_API void THCTensor_(cumsum)(THCState* state, THCTensor* result, THCTensor* self, int dim);
THC_API void THCTensor_(cumprod)(THCState* state, THCTensor* result, THCTensor* self, int dim);

#endif
