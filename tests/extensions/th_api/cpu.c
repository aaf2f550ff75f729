#include <TH/TH.h>

#define Tensor THFloatTensor
#define LongTensor THLongTensor
#define CALL(NAME, ...) THFloatTensor_##NAME(__VA_ARGS__)
#define CALL_LONG(NAME, ...) THLongTensor_##NAME(__VA_ARGS__)
#define BLAS(NAME, ...) THFloatBlas_##NAME(__VA_ARGS__)
#include "functions.h"

void check_signs(THFloatTensor* matrix) {
  TH_TENSOR_DIM_APPLY(
      float, matrix, 1, if (*matrix_data < 0) {
        const int row = TH_TENSOR_DIM_APPLY_counter[0];
        THFree(TH_TENSOR_DIM_APPLY_counter);
        THError("row %d starts below zero", row);
      })
}

int add(int a, const int* b) {
  return a + (b ? b[1] : 0);
}
