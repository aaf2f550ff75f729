#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorModulo.h"
#else

// What is left of self after dividing by a number, or by a tensor in the c forms. fmod has the sign
// of self, and remainder that of the divisor.
THC_API void THCTensor_(fmod)(THCState* state, THCTensor* result, THCTensor* self, real value);
THC_API void THCTensor_(remainder)(THCState* state, THCTensor* result, THCTensor* self, real value);
THC_API void THCTensor_(cfmod)(THCState* state, THCTensor* result, THCTensor* self,
                               THCTensor* other);
THC_API void THCTensor_(cremainder)(THCState* state, THCTensor* result, THCTensor* self,
                                    THCTensor* other);

#endif
