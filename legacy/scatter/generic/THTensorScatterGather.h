#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorScatterGather.h"
#else

// With dim 1, result[i][j] = self[i][index[i][j]].
TH_API void THTensor_(gather)(THTensor* result, THTensor* self, int dim, THLongTensor* index);

// Copies self to the result, and then with dim 1, result[i][index[i][j]] += src[i][j].
TH_API void THTensor_(scatterAdd)(THTensor* result, THTensor* self, int dim, THLongTensor* index,
                                  THTensor* src);

#endif
