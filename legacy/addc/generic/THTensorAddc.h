#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorAddc.h"
#else

// result = self + value * a * b, and self + value * a / b.
TH_API void THTensor_(addcmul)(THTensor* result, THTensor* self, real value, THTensor* a,
                               THTensor* b);
TH_API void THTensor_(addcdiv)(THTensor* result, THTensor* self, real value, THTensor* a,
                               THTensor* b);

#endif
