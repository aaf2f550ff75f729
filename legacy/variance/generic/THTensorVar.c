#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorVar.c"
#else

// Welford's running mean, slice by slice. `result` keeps the dimension.
static void THTensor_(var)(THTensor* result, THTensor* self, int dim, int biased) {
  int64_t size[TH_VAR_MAX_DIMS];
  for (int d = 0; d < self->nDimension; d++) size[d] = d == dim ? 1 : self->size[d];
  THTensor_(resizeNd)(result, self->nDimension, size, NULL);
  // clang-format off
  TH_TENSOR_DIM_APPLY2(real, result, real, self, dim,
    accreal mean = 0;
    accreal squares = 0;
    for (int64_t i = 0; i < self_size; i++) {
      const real value = self_data[i * self_stride];
      const accreal before = value - mean;
      mean += before / (i + 1);
      squares += before * (value - mean);
    }
    *result_data = self_size >= 2 ? squares / (self_size - !biased) : self_size && biased ? 0 : NAN;
  );
  // clang-format on
}

// Two passes: the mean, and then the squares about it.
static accreal THTensor_(varall)(THTensor* self, int biased) {
  const ptrdiff_t count = THTensor_(nElement)(self);
  accreal mean = 0, squares = 0;
  TH_TENSOR_APPLY(real, self, mean += *self_data;);
  mean /= count;
  TH_TENSOR_APPLY(real, self, squares += (*self_data - mean) * (*self_data - mean););
  return squares / THMax(count - !biased, 0);
}

void THTensor_(varOverDims)(THTensor* result, THTensor* self, const int64_t* dims, int dimCount,
                            double correction, int keepdim) {
  const THVarPlan plan = THVar_plan(TH_RAW(self), dims, dimCount, correction, keepdim);
  THTensor* values = THTensor_(newWithSize1d)(1);
  if (plan.reducedCount == self->nDimension && (dimCount != 1 || !self->nDimension)) {
    THTensor_(fill)(values, THTensor_(varall)(self, plan.biased));
  } else if (plan.reducedCount == 1) {
    THTensor_(var)(values, self, __builtin_ctzll(plan.reduced), plan.biased);
  } else {
    THTensor* view = (THTensor*)THVar_newKeptFirst(TH_RAW(self), &plan);
    THTensor* matrix = THTensor_(newContiguous)(view);
    THTensor_(resize2d)(matrix, plan.slices, plan.length);
    THTensor_(var)(values, matrix, 1, plan.biased);
    THTensor_(free)(matrix);
    THTensor_(free)(view);
  }
  THTensor_(resizeNd)(result, plan.resultDims, plan.resultSize, NULL);
  THTensor_(copy)(result, values);
  THTensor_(free)(values);
}

#endif
