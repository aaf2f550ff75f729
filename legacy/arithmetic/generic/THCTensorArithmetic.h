#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorArithmetic.h"
#else

// result = self + value, self + alpha * value, and self * value.
THC_API void THCTensor_(add)(THCState* state, THCTensor* result, THCTensor* self, real value);
THC_API void THCTensor_(add_scaled)(THCState* state, THCTensor* result, THCTensor* self, real value,
                                    real alpha);
THC_API void THCTensor_(mul)(THCState* state, THCTensor* result, THCTensor* self, real value);

// result = self + alpha * other, self * other, and self * other + value.
THC_API void THCTensor_(cadd)(THCState* state, THCTensor* result, THCTensor* self, real alpha,
                              THCTensor* other);
THC_API void THCTensor_(cmul)(THCState* state, THCTensor* result, THCTensor* self,
                              THCTensor* other);
THC_API void THCTensor_(muladd)(THCState* state, THCTensor* result, THCTensor* self,
                                THCTensor* other, real value);

#endif
