#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorArithmetic.c"
#else

void THTensor_(add)(THTensor* result, THTensor* self, real value) {
  THTensor_(resizeAs)(result, self);
  TH_TENSOR_APPLY2_OMP(real, result, real, self, *result_data = *self_data + value,
                       TH_OMP_OVERHEAD_THRESHOLD);
}

void THTensor_(add_scaled)(THTensor* result, THTensor* self, real value, real alpha) {
  THTensor_(add)(result, self, value * alpha);
}

void THTensor_(mul)(THTensor* result, THTensor* self, real value) {
  THTensor_(resizeAs)(result, self);
  TH_TENSOR_APPLY2_OMP(real, result, real, self, *result_data = *self_data * value,
                       TH_OMP_OVERHEAD_THRESHOLD);
}

void THTensor_(cadd)(THTensor* result, THTensor* self, real alpha, THTensor* other) {
  THTensor_(resizeAs)(result, self);
  TH_TENSOR_APPLY3_OMP(real, result, real, self, real, other,
                       *result_data = *self_data + alpha * *other_data, TH_OMP_OVERHEAD_THRESHOLD);
}

void THTensor_(cmul)(THTensor* result, THTensor* self, THTensor* other) {
  THTensor_(resizeAs)(result, self);
  TH_TENSOR_APPLY3_OMP(real, result, real, self, real, other,
                       *result_data = *self_data * *other_data, TH_OMP_OVERHEAD_THRESHOLD);
}

void THTensor_(muladd)(THTensor* result, THTensor* self, THTensor* other, real value) {
  THTensor_(cmul)(result, self, other);
  THTensor_(add)(result, result, value);
}

#endif
