#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorRenorm.h"
#else

// Each slice at one index of `dim` whose p-norm is above maxnorm is multiplied by
// maxnorm / (norm + 1e-7). The other slices are copied.
TH_API void THTensor_(renorm)(THTensor* result, THTensor* self, real p, int dim, real maxnorm);

#endif
