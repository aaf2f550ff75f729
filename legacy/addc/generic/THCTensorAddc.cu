#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorAddc.cu"
#else

// Two passes: copy self, then accumulate. So a result that is also `a` or `b` is overwritten before
// it is read. The copy does nothing when the result is self.

void THCTensor_(addcmul)(THCState* state, THCTensor* result, THCTensor* self, real value,
                         THCTensor* a, THCTensor* b) {
  THCTensor_(resizeAs)(state, result, self);
  THCTensor_(copy)(state, result, self);
  THC_CHECK_APPLY(THC_pointwiseApply3(state, result, a, b, TensorAddCMulOp<real>{value}));
}

void THCTensor_(addcdiv)(THCState* state, THCTensor* result, THCTensor* self, real value,
                         THCTensor* a, THCTensor* b) {
  THCTensor_(resizeAs)(state, result, self);
  THCTensor_(copy)(state, result, self);
  THC_CHECK_APPLY(THC_pointwiseApply3(state, result, a, b, TensorAddCDivOp<real>{value}));
}

#endif
