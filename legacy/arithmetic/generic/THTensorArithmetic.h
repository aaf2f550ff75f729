#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorArithmetic.h"
#else

// result = self + value, self + alpha * value, and self * value.
TH_API void THTensor_(add)(THTensor* result, THTensor* self, real value);
TH_API void THTensor_(add_scaled)(THTensor* result, THTensor* self, real value, real alpha);
TH_API void THTensor_(mul)(THTensor* result, THTensor* self, real value);

// result = self + alpha * other, self * other, and self * other + value.
TH_API void THTensor_(cadd)(THTensor* result, THTensor* self, real alpha, THTensor* other);
TH_API void THTensor_(cmul)(THTensor* result, THTensor* self, THTensor* other);
TH_API void THTensor_(muladd)(THTensor* result, THTensor* self, THTensor* other, real value);

#endif
