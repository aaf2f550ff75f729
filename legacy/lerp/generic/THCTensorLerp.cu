#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorLerp.cu"
#else

void THCTensor_(lerp)(THCState* state, THCTensor* result, THCTensor* start, THCTensor* end,
                      real weight) {
  THCTensor_(resizeAs)(state, result, start);
  THC_CHECK_APPLY(THC_pointwiseApply3(state, result, start, end, TensorLerpOp<real>{weight}));
}

#endif
