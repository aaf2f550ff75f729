#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorTopK.c"
#else

// A copy of one slice, which is permuted together with its elements' positions.
typedef struct THTensor_(Slice) {
  real* values;
  int64_t* positions;
} THTensor_(Slice);

static inline void THTensor_(exchange)(THTensor_(Slice) slice, int64_t i, int64_t j) {
  const real value = slice.values[i];
  const int64_t position = slice.positions[i];
  slice.values[i] = slice.values[j];
  slice.positions[i] = slice.positions[j];
  slice.values[j] = value;
  slice.positions[j] = position;
}

// Parts first..last around the median of three, and returns where that ends up.
static int64_t THTensor_(partition)(THTensor_(Slice) slice, int64_t first, int64_t last) {
  const real* values = slice.values;
  const int64_t middle = first + (last - first) / 2;
  if (values[last] < values[middle]) THTensor_(exchange)(slice, middle, last);
  if (values[last] < values[first]) THTensor_(exchange)(slice, first, last);
  if (values[first] < values[middle]) THTensor_(exchange)(slice, first, middle);
  const real pivot = values[first];
  int64_t low = first, high = last + 1;
  for (;;) {
    do low++;
    while (low < last && values[low] < pivot);
    do high--;
    while (pivot < values[high]);
    if (low >= high) break;
    THTensor_(exchange)(slice, low, high);
  }
  THTensor_(exchange)(slice, first, high);
  return high;
}

// Afterwards nothing before `rank` is larger than what is there, and nothing after it is smaller.
static void THTensor_(quickselect)(THTensor_(Slice) slice, int64_t count, int64_t rank) {
  for (int64_t first = 0, last = count - 1; first < last;) {
    const int64_t pivot = THTensor_(partition)(slice, first, last);
    if (pivot <= rank) first = pivot + 1;
    if (pivot >= rank) last = pivot - 1;
  }
}

// Only the shorter side recurses, which bounds the depth.
static void THTensor_(quicksort)(THTensor_(Slice) slice, int64_t first, int64_t last) {
  while (first < last) {
    const int64_t pivot = THTensor_(partition)(slice, first, last);
    if (pivot - first < last - pivot) {
      THTensor_(quicksort)(slice, first, pivot - 1);
      first = pivot + 1;
    } else {
      THTensor_(quicksort)(slice, pivot + 1, last);
      last = pivot - 1;
    }
  }
}

void THTensor_(topk)(THTensor* values, THLongTensor* indices, THTensor* self, int64_t k, int dim,
                     int largest, int sorted) {
  THTopK_resizeResults(TH_RAW(values), TH_RAW(indices), TH_RAW(self), k, dim);
  const int64_t count = self->size[dim], first = largest ? count - k : 0, last = first + k - 1;
  if (k == 0) return;
  THTensor* copy = THTensor_(newWithSize1d)(count);
  THLongTensor* positions = THLongTensor_newWithSize1d(count);
  const THTensor_(Slice) slice = {THTensor_(data)(copy), THLongTensor_data(positions)};
  // clang-format off
  TH_TENSOR_DIM_APPLY3(real, self, real, values, int64_t, indices, dim,
                       TH_TENSOR_DIM_APPLY3_SIZE_EQ_EXCEPT_DIM,
    for (int64_t i = 0; i < count; i++) {
      slice.values[i] = self_data[i * self_stride];
      slice.positions[i] = i;
    }
    if (k < count) THTensor_(quickselect)(slice, count, largest ? first - 1 : last);
    if (sorted) THTensor_(quicksort)(slice, first, last);
    for (int64_t i = 0; i < k; i++) {
      const int64_t from = largest && sorted ? last - i : first + i;
      values_data[i * values_stride] = slice.values[from];
      indices_data[i * indices_stride] = slice.positions[from];
    });
  // clang-format on
  THLongTensor_free(positions);
  THTensor_(free)(copy);
}

#endif
