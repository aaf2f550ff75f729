#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorPointwise.cu"
#else

void THCTensor_(cadd)(THCState* state, THCTensor* result, THCTensor* self, real alpha,
                      THCTensor* other) {
  const TensorCAddOp<real> op{alpha};
  if (result == self) {
    THC_CHECK_APPLY(THC_pointwiseApply2(state, result, other, op));
  } else {
    THCTensor_(resizeAs)(state, result, self);
    THC_CHECK_APPLY(THC_pointwiseApply3(state, result, self, other, op));
  }
}

void THCTensor_(cmul)(THCState* state, THCTensor* result, THCTensor* self, THCTensor* other) {
  const TensorMulOp<real> op{};
  if (result == self) {
    THC_CHECK_APPLY(THC_pointwiseApply2(state, result, other, op));
  } else {
    THCTensor_(resizeAs)(state, result, self);
    THC_CHECK_APPLY(THC_pointwiseApply3(state, result, self, other, op));
  }
}

void THCTensor_(muladd)(THCState* state, THCTensor* result, THCTensor* self, THCTensor* other,
                        real value) {
  THCTensor_(cmul)(state, result, self, other);
  THCTensor_(add)(state, result, result, value);
}

#endif
