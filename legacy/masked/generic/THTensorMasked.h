#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorMasked.h"
#else

// result = self, with `value` wherever the mask is not zero. Two passes: copy self, then fill. The
// copy does nothing when the result is self.
TH_API void THTensor_(maskedFill)(THTensor* result, THTensor* self, THByteTensor* mask, real value);

#endif
