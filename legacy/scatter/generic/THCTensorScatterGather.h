#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorScatterGather.h"
#else

// With dim 1, result[i][j] = self[i][index[i][j]].
THC_API void THCTensor_(gather)(THCState* state, THCTensor* result, THCTensor* self, int dim,
                                THCudaLongTensor* index);

// Copies self to the result, and then with dim 1, result[i][index[i][j]] += src[i][j].
THC_API void THCTensor_(scatterAdd)(THCState* state, THCTensor* result, THCTensor* self, int dim,
                                    THCudaLongTensor* index, THCTensor* src);

#endif
