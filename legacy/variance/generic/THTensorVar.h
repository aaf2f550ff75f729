#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorVar.h"
#else

// The variance over `dims`, or over all dimensions if none is listed.
TH_API void THTensor_(varOverDims)(THTensor* result, THTensor* self, const int64_t* dims,
                                   int dimCount, double correction, int keepdim);

#endif
