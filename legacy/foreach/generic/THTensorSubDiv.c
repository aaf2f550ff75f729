#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorSubDiv.c"
#else

void THTensor_(sub)(THTensor* result, THTensor* self, real value) {
  THTensor_(add)(result, self, -value);
}

void THTensor_(sub_scaled)(THTensor* result, THTensor* self, real value, real alpha) {
  THTensor_(add_scaled)(result, self, value, -alpha);
}

void THTensor_(csub)(THTensor* result, THTensor* self, real alpha, THTensor* other) {
  THTensor_(cadd)(result, self, -alpha, other);
}

// An integer zero divisor kills the process, as does the least int32 or int64 over -1.
static inline real THTensor_(quotientOf)(real a, real b) {
  TH_TRAP_DIVISION(a, b);
  return a / b;
}

void THTensor_(div)(THTensor* result, THTensor* self, real value) {
  THTensor_(resizeAs)(result, self);
  TH_TENSOR_APPLY2_OMP(real, result, real, self,
                       *result_data = THTensor_(quotientOf)(*self_data, value),
                       TH_OMP_OVERHEAD_THRESHOLD);
}

void THTensor_(cdiv)(THTensor* result, THTensor* self, THTensor* other) {
  THTensor_(resizeAs)(result, self);
  TH_TENSOR_APPLY3_OMP(real, result, real, self, real, other,
                       *result_data = THTensor_(quotientOf)(*self_data, *other_data),
                       TH_OMP_OVERHEAD_THRESHOLD);
}

#endif
