#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorModulo.c"
#else

#if defined(TH_REAL_IS_FLOAT) || defined(TH_REAL_IS_DOUBLE)

static inline real THTensor_(fmodOf)(real a, real b) {
  return fmod(a, b);
}

// The quotient is rounded before its floor is taken, so a large one leaves few right digits. An
// infinite divisor gives NaN.
static inline real THTensor_(remainderOf)(real a, real b) {
  return b == 0 ? NAN : a - b * floor(a / b);
}

#else

// A zero divisor kills the process, as does the least int32 or int64 over -1.
static inline real THTensor_(fmodOf)(real a, real b) {
  TH_TRAP_DIVISION(a, b);
  return a % b;
}

static inline real THTensor_(remainderOf)(real a, real b) {
  TH_TRAP_DIVISION(a, b);
  const real left = a % b;
  return left != 0 && (left > 0) != (b > 0) ? left + b : left;
}

#endif

void THTensor_(fmod)(THTensor* result, THTensor* self, real value) {
  THTensor_(resizeAs)(result, self);
  TH_TENSOR_APPLY2_OMP(real, result, real, self,
                       *result_data = THTensor_(fmodOf)(*self_data, value),
                       TH_OMP_OVERHEAD_THRESHOLD);
}

void THTensor_(remainder)(THTensor* result, THTensor* self, real value) {
  THTensor_(resizeAs)(result, self);
  TH_TENSOR_APPLY2_OMP(real, result, real, self,
                       *result_data = THTensor_(remainderOf)(*self_data, value),
                       TH_OMP_OVERHEAD_THRESHOLD);
}

void THTensor_(cfmod)(THTensor* result, THTensor* self, THTensor* other) {
  THTensor_(resizeAs)(result, self);
  TH_TENSOR_APPLY3_OMP(real, result, real, self, real, other,
                       *result_data = THTensor_(fmodOf)(*self_data, *other_data),
                       TH_OMP_OVERHEAD_THRESHOLD);
}

void THTensor_(cremainder)(THTensor* result, THTensor* self, THTensor* other) {
  THTensor_(resizeAs)(result, self);
  TH_TENSOR_APPLY3_OMP(real, result, real, self, real, other,
                       *result_data = THTensor_(remainderOf)(*self_data, *other_data),
                       TH_OMP_OVERHEAD_THRESHOLD);
}

#endif
