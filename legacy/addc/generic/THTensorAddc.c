#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorAddc.c"
#else

// Two passes: copy self, then accumulate. So a result that is also `a` or `b` is overwritten before
// it is read. The copy does nothing when the result is self.

void THTensor_(addcmul)(THTensor* result, THTensor* self, real value, THTensor* a, THTensor* b) {
  THTensor_(resizeAs)(result, self);
  THTensor_(copy)(result, self);
  TH_TENSOR_APPLY3_OMP(real, result, real, a, real, b, *result_data += value * *a_data * *b_data,
                       TH_OMP_OVERHEAD_THRESHOLD);
}

// Integers truncate, and a zero divisor kills the process.
void THTensor_(addcdiv)(THTensor* result, THTensor* self, real value, THTensor* a, THTensor* b) {
  THTensor_(resizeAs)(result, self);
  THTensor_(copy)(result, self);
  TH_TENSOR_APPLY3_OMP(real, result, real, a, real, b, *result_data += value * *a_data / *b_data,
                       TH_OMP_OVERHEAD_THRESHOLD);
}

#endif
