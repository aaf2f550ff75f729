#include <TH/TH.h>
#include <THNN/THNN.h>

#define rows_(NAME) TH_CONCAT_4(rows_, NAME, _, Real)
#define FIRST(tensor) first_of((tensor)->storage->data + (tensor)->storageOffset)
#define first_of(pointer)      \
  ({                           \
    real* element = (pointer); \
    *element;                  \
  })

#include "generic/rows.c"

#include "THGenerateAllTypes.h"

typedef unsigned long long word;
typedef enum { RED, GREEN } Color;

static long sum_of(const unsigned char* bytes, void* more) {
  int* numbers = more;
  return bytes[0] + numbers[0];
}

static float* unconst(const float* values) {
  return values;
}

long low_bits(THLongTensor* numbers) {
  unsigned long long* w = THLongTensor_data(numbers);
  word *first, *second = THLongTensor_data(numbers) + 1;
  int* scratch = THAlloc(sizeof(int));
  first = &THLongTensor_data(numbers)[0];
  scratch[0] = (w[0] >> 60) + (*second & 3) + (first == w);
  const long sum = sum_of(w, scratch) + !unconst(NULL);
  THFree(scratch);
  return sum;
}

int second(const int* numbers) {
  return numbers ? numbers[1] : -1;
}

long rows_of(THFloatTensor* x) {
  return x->size[0] + x->size[1];
}

int jumps(int n) {
  int result = 0;
  if (n < 0) goto done;
  int doubled = 2 * n;
  switch (n) {
    case 0:
      result = 5;
      int more = 1;
      result += more;
      break;
    default:
      result = doubled;
  }
done:
  return result;
}

int is_below_zero(int color) {
  Color c = color;
  return c - 1 < 0;
}

int apart(void);

inline __attribute__((always_inline)) int twice(int n) {
  return 2 * n;
}

int own_inlines(void) {
  return twice(1) + apart();
}

void complain(int n, float x) {
  const unsigned char byte = 65;
  THArgCheck(n > 0, 1, "byte %d", byte);
  THError("[%4d] [%.2f] [%f] [%x]", n, x, x, n);
}

void double_rows(THFloatTensor* x) {
  THFloatTensor *dense = THFloatTensor_newContiguous(x), *row = THFloatTensor_new();
  for (long i = 0; i < dense->size[0]; i++) {
    THFloatTensor_select(row, dense, 0, i);
    for (long j = 0; j < row->size[0]; j++) THFloatTensor_data(row)[j] *= 2;
  }
  if (row) THFloatTensor_free(row);
  THFloatTensor_freeCopyTo(dense, x);
}

void views(THFloatTensor* result, THFloatTensor* x) {
  THFloatTensor* part = THFloatTensor_newNarrow(x, 1, 1, 2);
  THFloatTensor* same = part;
  THFloatTensor_retain(same);
  THFloatTensor_transpose(part, NULL, 0, 1);
  THFloatTensor_free(part);
  THFloatTensor* copy = THFloatTensor_newClone(same);
  THFloatTensor_resize1d(copy, THFloatTensor_nElement(copy));
  THFloatTensor_unsqueeze1d(copy, NULL, 0);
  THFloatTensor_set(result, copy);
  THFloatTensor_free(copy);
  THFloatTensor_free(same);
}

void take_row(THFloatTensor* result, THFloatTensor* x, long row) {
  THFloatTensor_select(result, x, 0, row);
}

void fill_storage(THFloatTensor* x, float value) {
  THFloatStorage_fill(THFloatTensor_storage(x), value);
  x->storage->data[x->storage->size - 1] = x->storageOffset;
}

void to_longs(THLongTensor* result, THFloatTensor* x) {
  THLongStorage* size = THFloatTensor_newSizeOf(x);
  THLongTensor_resize(result, size, NULL);
  THLongTensor_copyFloat(result, x);
  THLongStorage_free(size);
}

void like_transposed(THFloatTensor* result, THFloatTensor* x) {
  THLongStorage* size = THLongStorage_newWithSize2(0, x->size[0]);
  size->data[0] = x->size[1];
  THFloatTensor* ones = THFloatTensor_newWithSize(size, NULL);
  THFloatTensor_fill(ones, 1);
  THFloatTensor_resizeNd(result, 2, ones->size, NULL);
  THFloatTensor_copy(result, ones);
  THFloatTensor_free(ones);
  THLongStorage_free(size);
}

double arithmetic(THFloatTensor* result, THFloatTensor* x, THFloatTensor* y) {
  THFloatTensor_cmul(result, x, y);
  THFloatTensor_add(result, result, 1);
  THFloatTensor_addcmul(result, result, 0.5, x, y);
  THFloatTensor_clamp(result, result, -4, 30);
  THFloatTensor_addmm(result, 2, result, 3, x, x);
  THFloatTensor_sum(result, result, 1, 0);
  return THFloatTensor_sumall(result) + THFloatTensor_maxall(x) + THFloatTensor_dot(x, y);
}

void halve(THLongTensor* numbers) {
  THLongTensor_div(numbers, numbers, 2);
}

void orders(THFloatTensor* result, THLongTensor* index, THFloatTensor* x) {
  THFloatTensor* sorted = THFloatTensor_new();
  THFloatTensor_sort(sorted, index, x, 1, 1);
  THFloatTensor_gather(result, x, 1, index);
  THFloatTensor_cumsum(result, result, 1);
  THFloatTensor_scatterAdd(result, 1, index, sorted);
  THFloatTensor_floor(result, result);
  THFloatTensor_max(result, index, result, 0, 0);
  THFloatTensor_free(sorted);
}

double draws(THFloatTensor* floats, THDoubleTensor* normals, long seed) {
  THGenerator* generator = THGenerator_new();
  THRandom_manualSeed(generator, seed);
  THFloatTensor_uniform(floats, generator, 0, 1);
  THDoubleTensor_normal(normals, generator, 1, 2);
  const double last = THRandom_uniform(generator, 0, 1);
  THGenerator_free(generator);
  return last;
}

void layer(THFloatTensor* input, THFloatTensor* output) {
  THNN_ARGCHECK(input->nDimension == 2, 1, input, "a matrix is expected, but got %s");
  THNN_CHECK_DIM_SIZE(input, 2, 1, 3);
  THNN_CHECK_NELEMENT(input, output);
  THNN_CHECK_SHAPE(input, output);
}

void gemm(char transa, char transb, long m, long n, long k, THFloatTensor* a, long lda,
          THFloatTensor* b, long ldb, float beta, THFloatTensor* c, long ldc) {
  THFloatBlas_gemm(transa, transb, m, n, k, 2, THFloatTensor_data(a), lda, THFloatTensor_data(b),
                   ldb, beta, THFloatTensor_data(c), ldc);
}

double level_one_and_two(THDoubleTensor* a, THDoubleTensor* x, THDoubleTensor* y) {
  double *matrix = THDoubleTensor_data(a), *u = THDoubleTensor_data(x), *v = THDoubleTensor_data(y);
  THDoubleBlas_gemv('t', 3, 2, 1, matrix, 3, u, 2, 0, v, 1);
  THDoubleBlas_ger(3, 2, 1, u, 2, v, 1, matrix, 3);
  THDoubleBlas_axpy(2, 10, u, 1, v, 1);
  return THDoubleBlas_dot(2, u, 2, v, 1);
}
