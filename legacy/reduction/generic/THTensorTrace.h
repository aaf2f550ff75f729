#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorTrace.h"
#else

// The sum of a matrix's diagonal, added as accreal and then cut down to the matrix's own type.
TH_API void THTensor_(trace)(THTensor* result, THTensor* self);

#endif
