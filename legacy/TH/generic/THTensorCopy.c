#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorCopy.c"
#else

void THTensor_(copy)(THTensor* self, THTensor* src) {
  if (self == src) return;
  TH_TENSOR_APPLY2_OMP(real, self, real, src, *self_data = *src_data, TH_OMP_OVERHEAD_THRESHOLD);
}

void THTensor_(fill)(THTensor* self, real value) {
  TH_TENSOR_APPLY_OMP(real, self, *self_data = value, TH_OMP_OVERHEAD_THRESHOLD);
}

void THTensor_(zero)(THTensor* self) {
  THTensor_(fill)(self, 0);
}

THTensor* THTensor_(newClone)(THTensor* self) {
  THTensor* clone = THTensor_(newWithSizeNd)(self->nDimension, self->size);
  THTensor_(copy)(clone, self);
  return clone;
}

THTensor* THTensor_(newContiguous)(THTensor* self) {
  if (!THTensor_(isContiguous)(self)) return THTensor_(newClone)(self);
  THTensor_(retain)(self);
  return self;
}

void THTensor_(freeCopyTo)(THTensor* self, THTensor* dst) {
  THTensor_(copy)(dst, self);
  THTensor_(free)(self);
}

#endif
