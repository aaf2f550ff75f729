#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorIndex.h"
#else

// result = self, except that the slice at index[i] of `dim` is `value`, or slice i of `source`. Two
// passes: copy self, then write the slices. The copy does nothing when the result is self. A
// negative index is out of range.
TH_API void THTensor_(indexFill)(THTensor* result, THTensor* self, int dim, THLongTensor* index,
                                 real value);
TH_API void THTensor_(indexCopy)(THTensor* result, THTensor* self, int dim, THLongTensor* index,
                                 THTensor* source);

#endif
