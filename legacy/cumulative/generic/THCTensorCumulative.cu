#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorCumulative.cu"
#else

// The running value is a real, so half is rounded at every step.

void THCTensor_(cumsum)(THCState* state, THCTensor* result, THCTensor* self, int dim) {
  THCTensor_(resizeAs)(state, result, self);
  THC_scanDim(state, result, self, dim, ScalarConvert<int, real>::to(0), thc::Add<real>{});
}

void THCTensor_(cumprod)(THCState* state, THCTensor* result, THCTensor* self, int dim) {
  THCTensor_(resizeAs)(state, result, self);
  THC_scanDim(state, result, self, dim, ScalarConvert<int, real>::to(1), thc::Multiply<real>{});
}

#endif
