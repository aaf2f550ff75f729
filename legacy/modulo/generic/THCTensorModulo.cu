#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorModulo.cu"
#else

void THCTensor_(fmod)(THCState* state, THCTensor* result, THCTensor* self, real value) {
  THCTensor_(resizeAs)(state, result, self);
  const TensorModuloConstantOp<real> op{Modulo::Fmod, value};
  THC_CHECK_APPLY(THC_pointwiseApply2(state, result, self, op));
}

void THCTensor_(remainder)(THCState* state, THCTensor* result, THCTensor* self, real value) {
  THCTensor_(resizeAs)(state, result, self);
  const TensorModuloConstantOp<real> op{Modulo::Remainder, value};
  THC_CHECK_APPLY(THC_pointwiseApply2(state, result, self, op));
}

void THCTensor_(cfmod)(THCState* state, THCTensor* result, THCTensor* self, THCTensor* other) {
  THCTensor_(resizeAs)(state, result, self);
  const TensorModuloOp<real> op{Modulo::Fmod};
  THC_CHECK_APPLY(THC_pointwiseApply3(state, result, self, other, op));
}

void THCTensor_(cremainder)(THCState* state, THCTensor* result, THCTensor* self, THCTensor* other) {
  THCTensor_(resizeAs)(state, result, self);
  const TensorModuloOp<real> op{Modulo::Remainder};
  THC_CHECK_APPLY(THC_pointwiseApply3(state, result, self, other, op));
}

#endif
