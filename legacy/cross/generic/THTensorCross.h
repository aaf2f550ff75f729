#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorCross.h"
#else

// A negative `dimension` means the first one of size 3; it does not count from the end.
TH_API void THTensor_(cross)(THTensor* result, THTensor* a, THTensor* b, int64_t dimension);

#endif
