#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorRenorm.cu"
#else

// Three passes: copy the slices into contiguous rows, scale those in place, and copy them back.
void THCTensor_(renorm)(THCState* state, THCTensor* result, THCTensor* self, real p, int dim,
                        real maxnorm) {
  using Widen = ScalarConvert<real, accreal>;
  THRenorm_check(TH_RAW(self), Widen::to(p), dim);
  THCTensor_(resizeAs)(state, result, self);
  const ptrdiff_t count = THCTensor_(nElement)(state, self);
  if (count == 0) return;
  const int64_t slices = self->size[dim];

  const THCTensorPtr<THCTensor> slicesFirst(THCTensor_(newTranspose)(state, self, dim, 0));
  const THCTensorPtr<THCTensor> rows(THCTensor_(newClone)(state, slicesFirst.get()));
  scaleRows(state, THCTensor_(data)(state, rows.get()), slices, count / slices, Widen::to(p),
            Widen::to(maxnorm));
  THCTensor_(transpose)(state, rows.get(), NULL, dim, 0);
  THCTensor_(copy)(state, result, rows.get());
}

#endif
