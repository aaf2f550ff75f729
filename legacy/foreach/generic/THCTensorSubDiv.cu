#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorSubDiv.cu"
#else

void THCTensor_(sub)(THCState* state, THCTensor* result, THCTensor* self, real value) {
  THCTensor_(add)(state, result, self, THCNumerics<real>::neg(value));
}

void THCTensor_(sub_scaled)(THCState* state, THCTensor* result, THCTensor* self, real value,
                            real alpha) {
  THCTensor_(add_scaled)(state, result, self, value, THCNumerics<real>::neg(alpha));
}

void THCTensor_(csub)(THCState* state, THCTensor* result, THCTensor* self, real alpha,
                      THCTensor* other) {
  THCTensor_(cadd)(state, result, self, THCNumerics<real>::neg(alpha), other);
}

void THCTensor_(div)(THCState* state, THCTensor* result, THCTensor* self, real value) {
#if defined(THC_REAL_IS_FLOAT) || defined(THC_REAL_IS_DOUBLE)
  // Two roundings, and the reciprocal of a tiny value overflows.
  THCTensor_(mul)(state, result, self, 1 / value);
#else
  THCTensor_(resizeAs)(state, result, self);
  THC_CHECK_APPLY(THC_pointwiseApply2(state, result, self, TensorDivConstantOp<real>{value}));
#endif
}

void THCTensor_(cdiv)(THCState* state, THCTensor* result, THCTensor* self, THCTensor* other) {
  THCTensor_(resizeAs)(state, result, self);
  THC_CHECK_APPLY(THC_pointwiseApply3(state, result, self, other, TensorDivOp<real>{}));
}

#endif
