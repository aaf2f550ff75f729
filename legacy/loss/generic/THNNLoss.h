#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THNNLoss.h"
#else

// These pick the layer for the input's rank, and size its results. `weights` may be NULL.
TH_API void THTensor_(nllLoss)(THTensor* input, THLongTensor* target, THTensor* output,
                               int64_t reduction, THTensor* weights, THTensor* totalWeight,
                               int64_t ignoreIndex);
TH_API void THTensor_(nllLossBackward)(THTensor* input, THLongTensor* target, THTensor* gradOutput,
                                       THTensor* gradInput, int64_t reduction, THTensor* weights,
                                       THTensor* totalWeight, int64_t ignoreIndex);

#endif
