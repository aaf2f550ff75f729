#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorMasked.cu"
#else

void THCTensor_(maskedFill)(THCState* state, THCTensor* result, THCTensor* self,
                            THCudaByteTensor* mask, real value) {
  THCTensor_(resizeAs)(state, result, self);
  THCTensor_(copy)(state, result, self);
  const TensorMaskedFillOp<thc::Bits<real>> op{thc::bitsOf(value)};
  THC_CHECK_APPLY(THC_pointwiseApply2(state, thc::asBits(result), mask, op));
}

#endif
