#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorMasked.c"
#else

void THTensor_(maskedFill)(THTensor* result, THTensor* self, THByteTensor* mask, real value) {
  THTensor_(resizeAs)(result, self);
  THTensor_(copy)(result, self);
  const int contiguous = THTensor_(isContiguous)(result) && THByteTensor_isContiguous(mask);
  const ptrdiff_t threadsAbove = contiguous ? TH_OMP_OVERHEAD_THRESHOLD : PTRDIFF_MAX;
  // clang-format off
  TH_TENSOR_APPLY2_OMP(real, result, uint8_t, mask,
    if (*mask_data) *result_data = value, threadsAbove);
  // clang-format on
}

#endif
