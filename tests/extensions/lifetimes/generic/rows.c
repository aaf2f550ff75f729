#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/rows.c"
#else

static accreal rows_(total)(THTensor* x) {
  accreal total = 0;
  TH_TENSOR_APPLY(real, x, total += *x_data;)
  return total;
}

accreal rows_(mean)(THTensor* x) {
#if defined(TH_REAL_IS_FLOAT) || defined(TH_REAL_IS_DOUBLE)
  return rows_(total)(x) / THTensor_(nElement)(x);
#else
  return rows_(total)(x) / THTensor_(nElement)(x) + 1000;
#endif
}

void rows_(running_sum)(THTensor* result, THTensor* x, int dim, real start) {
  THTensor_(resizeAs)(result, x);
  TH_TENSOR_DIM_APPLY2(
      real, result, real, x, dim, real sum = start; for (int64_t i = 0; i < x_size; i++) {
        sum += x_data[i * x_stride];
        result_data[i * result_stride] = sum;
      })
}

void rows_(pick)(THTensor* result, THLongTensor* index, THTensor* x) {
  TH_TENSOR_DIM_APPLY3(
      real, result, int64_t, index, real, x, 1, TH_TENSOR_DIM_APPLY3_SIZE_EQ_EXCEPT_DIM,
      if (*index_data >= x_size) {
        const int row = TH_TENSOR_DIM_APPLY_counter[0];
        THFree(TH_TENSOR_DIM_APPLY_counter);
        THError("row %d", row);
      }* result_data = x_data[*index_data * x_stride] + FIRST(x);)
}

#ifndef TH_REAL_IS_BYTE
void rows_(add)(THTensor* result, THTensor* x, THTensor* y) {
  TH_TENSOR_APPLY3(real, result, real, x, real, y, *result_data = *x_data + *y_data;)
}
#endif

#endif
