#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorIndex.h"
#else

// result = self, except that the slice at index[i] of `dim` is `value`, or slice i of `source`. Two
// passes: copy self, then write the slices. The copy does nothing when the result is self. A
// negative index is out of range.
THC_API void THCTensor_(indexFill)(THCState* state, THCTensor* result, THCTensor* self, int dim,
                                   THCudaLongTensor* index, real value);
THC_API void THCTensor_(indexCopy)(THCState* state, THCTensor* result, THCTensor* self, int dim,
                                   THCudaLongTensor* index, THCTensor* source);

#endif
