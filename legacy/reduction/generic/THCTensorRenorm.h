#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorRenorm.h"
#else

// Each slice at one index of `dim` whose p-norm is above maxnorm is multiplied by
// maxnorm / (norm + 1e-7). The other slices are copied.
THC_API void THCTensor_(renorm)(THCState* state, THCTensor* result, THCTensor* self, real p,
                                int dim, real maxnorm);

#endif
