#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorMasked.h"
#else

// result = self, with `value` wherever the mask is not zero. Two passes: copy self, then fill. The
// copy does nothing when the result is self.
THC_API void THCTensor_(maskedFill)(THCState* state, THCTensor* result, THCTensor* self,
                                    THCudaByteTensor* mask, real value);

#endif
