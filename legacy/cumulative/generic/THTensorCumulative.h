#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorCumulative.h"
#else

// The running sum, and the running product, along one dimension.
TH_API void THTensor_(cumsum)(THTensor* result, THTensor* self, int dim);
TH_API void THTensor_(cumprod)(THTensor* result, THTensor* self, int dim);

#endif
