#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorTrace.c"
#else

void THTensor_(trace)(THTensor* result, THTensor* self) {
  const int64_t length = THTrace_checkedLength(TH_RAW(self));
  const int64_t step = self->stride[0] + self->stride[1];
  const real* data = THTensor_(data)(self);
  accreal sum = 0;
  for (int64_t i = 0; i < length; i++) sum += data[i * step];
  THTensor_(resizeNd)(result, 0, NULL, NULL);
  *THTensor_(data)(result) = (real)sum;
}

#endif
