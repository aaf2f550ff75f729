#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorSubDiv.h"
#else

// result = self - value, self - alpha * value, and self / value. Integers truncate.
TH_API void THTensor_(sub)(THTensor* result, THTensor* self, real value);
TH_API void THTensor_(sub_scaled)(THTensor* result, THTensor* self, real value, real alpha);
TH_API void THTensor_(div)(THTensor* result, THTensor* self, real value);

// result = self - alpha * other, and self / other.
TH_API void THTensor_(csub)(THTensor* result, THTensor* self, real alpha, THTensor* other);
TH_API void THTensor_(cdiv)(THTensor* result, THTensor* self, THTensor* other);

#endif
