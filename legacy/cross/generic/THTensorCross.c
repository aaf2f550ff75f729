#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorCross.c"
#else

void THTensor_(cross)(THTensor* result, THTensor* a, THTensor* b, int64_t dimension) {
  const int dim = THCross_checkedDimension(TH_RAW(a), TH_RAW(b), dimension);
  THTensor_(resizeAs)(result, a);
  // clang-format off
  TH_TENSOR_DIM_APPLY3(real, a, real, b, real, result, dim, TH_TENSOR_DIM_APPLY3_SIZE_EQ_EXCEPT_DIM,
    const int64_t sr = result_stride, sa = a_stride, sb = b_stride;
    result_data[0 * sr] = a_data[1 * sa] * b_data[2 * sb] - a_data[2 * sa] * b_data[1 * sb];
    result_data[1 * sr] = a_data[2 * sa] * b_data[0 * sb] - a_data[0 * sa] * b_data[2 * sb];
    result_data[2 * sr] = a_data[0 * sa] * b_data[1 * sb] - a_data[1 * sa] * b_data[0 * sb];);
  // clang-format on
}

#endif
