#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorPairwise.cu"
#else

void THCTensor_(add)(THCState* state, THCTensor* result, THCTensor* self, real value) {
  const TensorAddConstantOp<real> op{value};
  if (result == self) {
    THC_CHECK_APPLY(THC_pointwiseApply1(state, result, op));
  } else {
    THCTensor_(resizeAs)(state, result, self);
    THC_CHECK_APPLY(THC_pointwiseApply2(state, result, self, op));
  }
}

void THCTensor_(add_scaled)(THCState* state, THCTensor* result, THCTensor* self, real value,
                            real alpha) {
  THCTensor_(add)(state, result, self, THCNumerics<real>::mul(value, alpha));
}

void THCTensor_(mul)(THCState* state, THCTensor* result, THCTensor* self, real value) {
  const TensorMulConstantOp<real> op{value};
  if (result == self) {
    THC_CHECK_APPLY(THC_pointwiseApply1(state, result, op));
  } else {
    THCTensor_(resizeAs)(state, result, self);
    THC_CHECK_APPLY(THC_pointwiseApply2(state, result, self, op));
  }
}

#endif
