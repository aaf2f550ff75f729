#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorTopK.h"
#else

// The k largest or smallest elements of each slice along `dim`, and their positions. Elements are
// ordered by their bits, so a NaN lies beyond the infinity of its sign.
THC_API void THCTensor_(topk)(THCState* state, THCTensor* values, THCudaLongTensor* indices,
                              THCTensor* self, int64_t k, int dim, int largest, int sorted);

#endif
