#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorScatterGather.c"
#else

// One slice at a time, in order. An index that is out of range raises with the earlier elements
// already written.

void THTensor_(gather)(THTensor* result, THTensor* self, int dim, THLongTensor* index) {
  THGather_check(TH_RAW(result), TH_RAW(self), dim, TH_RAW(index));
  // clang-format off
  TH_TENSOR_DIM_APPLY3(real, result, real, self, int64_t, index, dim, NO_SIZE_CHECK,
    for (int64_t i = 0; i < index_size; i++) {
      const int64_t place = index_data[i * index_stride];
      CHECK_INDEX(place, self_size, "gather")
      result_data[i * result_stride] = self_data[place * self_stride];
    });
  // clang-format on
}

// The real TH counted the slices of the result, and so read beyond an index that had fewer.
void THTensor_(scatterAdd)(THTensor* result, THTensor* self, int dim, THLongTensor* index,
                           THTensor* src) {
  THTensor_(resizeAs)(result, self);
  THScatter_check(TH_RAW(result), dim, TH_RAW(index), TH_RAW(src));
  THTensor_(copy)(result, self);
  if (THLongTensor_nElement(index) == 0) return;
  // clang-format off
  TH_TENSOR_DIM_APPLY3(int64_t, index, real, result, real, src, dim, NO_SIZE_CHECK,
    for (int64_t i = 0; i < index_size; i++) {
      const int64_t place = index_data[i * index_stride];
      CHECK_INDEX(place, result_size, "scatterAdd")
      result_data[place * result_stride] += src_data[i * src_stride];
    });
  // clang-format on
}

#endif
