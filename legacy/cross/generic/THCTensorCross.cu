#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorCross.cu"
#else

void THCTensor_(cross)(THCState* state, THCTensor* result, THCTensor* a, THCTensor* b,
                       int64_t dimension) {
  const int dim = THCross_checkedDimension(TH_RAW(a), TH_RAW(b), dimension);
  THCTensor_(resizeAs)(state, result, a);
  const THCStaged<THCTensor> out(state, result);
  const THCTensorPtr<THCTensor> out0(THCTensor_(newNarrow)(state, out.get(), dim, 0, 1));
  const THCTensorPtr<THCTensor> a0(THCTensor_(newNarrow)(state, a, dim, 0, 1));
  const THCTensorPtr<THCTensor> b0(THCTensor_(newNarrow)(state, b, dim, 0, 1));
  const TensorCrossOp<real> op{out0->stride[dim], a0->stride[dim], b0->stride[dim]};
  THC_CHECK_APPLY(THC_pointwiseApply3(state, out0.get(), a0.get(), b0.get(), op));
  out.commit();
}

#endif
