#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorTriangular.h"
#else

// Keep what is on and above, or on and below, diagonal `k` of a matrix, and zero the rest.
TH_API void THTensor_(triu)(THTensor* result, THTensor* self, int64_t k);
TH_API void THTensor_(tril)(THTensor* result, THTensor* self, int64_t k);

#endif
