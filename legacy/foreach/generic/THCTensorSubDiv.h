#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorSubDiv.h"
#else

// result = self - value, self - alpha * value, and self / value. Integers truncate.
THC_API void THCTensor_(sub)(THCState* state, THCTensor* result, THCTensor* self, real value);
THC_API void THCTensor_(sub_scaled)(THCState* state, THCTensor* result, THCTensor* self, real value,
                                    real alpha);
THC_API void THCTensor_(div)(THCState* state, THCTensor* result, THCTensor* self, real value);

// result = self - alpha * other, and self / other.
THC_API void THCTensor_(csub)(THCState* state, THCTensor* result, THCTensor* self, real alpha,
                              THCTensor* other);
THC_API void THCTensor_(cdiv)(THCState* state, THCTensor* result, THCTensor* self,
                              THCTensor* other);

#endif
