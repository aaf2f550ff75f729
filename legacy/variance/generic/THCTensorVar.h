#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorVar.h"
#else

// The variance over `dims`, or over all dimensions if none is listed.
THC_API void THCTensor_(varOverDims)(THCState* state, THCTensor* result, THCTensor* self,
                                     const int64_t* dims, int dimCount, double correction,
                                     int keepdim);

#endif
