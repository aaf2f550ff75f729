#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorTriangular.c"
#else

// As in TH, `r + k` is unguarded: for `k` near the top of int64 it wraps, and rows come out wrong.

void THTensor_(triu)(THTensor* result, THTensor* self, int64_t k) {
  THArgCheck(self->nDimension == 2 && THTensor_(nElement)(self) > 0, 1,
             "expected a non-empty matrix");
  THTensor_(resizeAs)(result, self);
  const int64_t rows = self->size[0], columns = self->size[1];
  const int64_t outStep = result->stride[1], inStep = self->stride[1];
  real* out = THTensor_(data)(result);
  real* in = THTensor_(data)(self);
  for (int64_t r = 0; r < rows; r++, out += result->stride[0], in += self->stride[0]) {
    const int64_t split = THMin(THMax(r + k, 0), columns);
    for (int64_t c = 0; c < split; c++) out[c * outStep] = 0;
    for (int64_t c = split; c < columns; c++) out[c * outStep] = in[c * inStep];
  }
}

void THTensor_(tril)(THTensor* result, THTensor* self, int64_t k) {
  THArgCheck(self->nDimension == 2 && THTensor_(nElement)(self) > 0, 1,
             "expected a non-empty matrix");
  THTensor_(resizeAs)(result, self);
  const int64_t rows = self->size[0], columns = self->size[1];
  const int64_t outStep = result->stride[1], inStep = self->stride[1];
  real* out = THTensor_(data)(result);
  real* in = THTensor_(data)(self);
  for (int64_t r = 0; r < rows; r++, out += result->stride[0], in += self->stride[0]) {
    const int64_t split = THMin(THMax(r + k + 1, 0), columns);
    for (int64_t c = 0; c < split; c++) out[c * outStep] = in[c * inStep];
    for (int64_t c = split; c < columns; c++) out[c * outStep] = 0;
  }
}

#endif
