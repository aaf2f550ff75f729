#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorTrace.h"
#else

// The sum of a matrix's diagonal, added as accreal and then cut down to the matrix's own type.
THC_API void THCTensor_(trace)(THCState* state, THCTensor* result, THCTensor* self);

#endif
