#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorVar.cu"
#else

// Every kernel reads a contiguous copy.
void THCTensor_(varOverDims)(THCState* state, THCTensor* result, THCTensor* self,
                             const int64_t* dims, int dimCount, double correction, int keepdim) {
  const THVarPlan plan = THVar_plan(TH_RAW(self), dims, dimCount, correction, keepdim);
  const THCTensorPtr<THCTensor> view(plan.reducedCount == 1
                                         ? THCTensor_(newWithTensor)(state, self)
                                         : (THCTensor*)THVar_newKeptFirst(TH_RAW(self), &plan));
  const THCTensorPtr<THCTensor> input(THCTensor_(newContiguous)(state, view.get()));
  const THCTensorPtr<THCTensor> values(THCTensor_(newWithSize1d)(state, plan.slices));
  const real* data = THCTensor_(data)(state, input.get());

  if (plan.reducedCount == self->nDimension && dimCount != 1) {
    const accreal variance = varOfAll<accreal>(state, data, plan.length, plan.biased);
    THCTensor_(fill)(state, values.get(), ScalarConvert<accreal, real>::to(variance));
  } else if (plan.slices > 0) {
    int64_t columns = 1;
    for (int d = self->nDimension - 1; plan.reducedCount == 1 && !(plan.reduced >> d & 1); d--) {
      columns *= self->size[d];
    }
    varAlongDim(state, THCTensor_(data)(state, values.get()), data, plan.slices / columns,
                plan.length, columns, plan.biased);
  }
  THCTensor_(resizeNd)(state, result, plan.resultDims, plan.resultSize, NULL);
  THCTensor_(copy)(state, result, values.get());
}

#endif
