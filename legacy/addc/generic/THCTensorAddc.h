#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorAddc.h"
#else

// result = self + value * a * b, and self + value * a / b.
THC_API void THCTensor_(addcmul)(THCState* state, THCTensor* result, THCTensor* self, real value,
                                 THCTensor* a, THCTensor* b);
THC_API void THCTensor_(addcdiv)(THCState* state, THCTensor* result, THCTensor* self, real value,
                                 THCTensor* a, THCTensor* b);

#endif
