#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorCumulative.c"
#else

// The running value is an accreal, and is rounded only as it is stored.

void THTensor_(cumsum)(THTensor* result, THTensor* self, int dim) {
  THTensor_(resizeAs)(result, self);
  // clang-format off
  TH_TENSOR_DIM_APPLY2(real, self, real, result, dim,
    accreal sum = 0;
    for (int64_t i = 0; i < self_size; i++) {
      sum += self_data[i * self_stride];
      result_data[i * result_stride] = (real)sum;
    });
  // clang-format on
}

void THTensor_(cumprod)(THTensor* result, THTensor* self, int dim) {
  THTensor_(resizeAs)(result, self);
  // clang-format off
  TH_TENSOR_DIM_APPLY2(real, self, real, result, dim,
    accreal product = 1;
    for (int64_t i = 0; i < self_size; i++) {
      product *= self_data[i * self_stride];
      result_data[i * result_stride] = (real)product;
    });
  // clang-format on
}

#endif
