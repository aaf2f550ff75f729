#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorLerp.h"
#else

// result = start + weight * (end - start), so a weight of 1 need not give `end`.
TH_API void THTensor_(lerp)(THTensor* result, THTensor* start, THTensor* end, real weight);

#endif
