#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorModulo.h"
#else

// What is left of self after dividing by a number, or by a tensor in the c forms. fmod has the sign
// of self, and remainder that of the divisor.
TH_API void THTensor_(fmod)(THTensor* result, THTensor* self, real value);
TH_API void THTensor_(remainder)(THTensor* result, THTensor* self, real value);
TH_API void THTensor_(cfmod)(THTensor* result, THTensor* self, THTensor* other);
TH_API void THTensor_(cremainder)(THTensor* result, THTensor* self, THTensor* other);

#endif
