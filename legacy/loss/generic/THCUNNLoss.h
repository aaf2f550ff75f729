#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCUNNLoss.h"
#else

// These pick the layer for the input's rank, and size its results. `weights` may be NULL.
THC_API void THCTensor_(nllLoss)(THCState* state, THCTensor* input, THCudaLongTensor* target,
                                 THCTensor* output, int64_t reduction, THCTensor* weights,
                                 THCTensor* totalWeight, int64_t ignoreIndex);
THC_API void THCTensor_(nllLossBackward)(THCState* state, THCTensor* input,
                                         THCudaLongTensor* target, THCTensor* gradOutput,
                                         THCTensor* gradInput, int64_t reduction,
                                         THCTensor* weights, THCTensor* totalWeight,
                                         int64_t ignoreIndex);

#endif
