// C of the ffi era that a word-for-word move to C++ and ATen would change.
#include <TH/TH.h>

#define GROWTH(x) exp(x)

int absolute(float x) {
  return 10 * abs(x);
}

double root(float x) {
  return sqrt(x);
}

double mixed(float x, float y) {
  return GROWTH(x) + fabs(x) / y + pow(x, y);
}

int infinity(float x) {
  return isnan(x) ? 0 : isinf(x);
}

int keywords(int a) {
  int new_ = a;
  for (int new = 0; new < 3; new += 1) new_ += new;
  return new_;
}

int no_return(THFloatTensor* x) {
  for (int i = 0; i < THFloatTensor_nElement(x); i++) THFloatTensor_data(x)[i] = i;
}

static void cumsum(THFloatTensor* x, int dim) {
  THFloatTensor_fill(x, dim + 7);
}

int own_namesake(THFloatTensor* x, long dim) {
  cumsum(x, dim);
  return 1;
}

int dims(THFloatTensor* x) {
  return THFloatTensor_nDimension(x);
}

int dims_field(THFloatTensor* x) {
  return x->nDimension;
}

long size(THFloatTensor* x, int dim) {
  return THFloatTensor_size(x, dim);
}

long first_size(THFloatTensor* x) {
  return x->size[0];
}

int same_size(THFloatTensor* x, THFloatTensor* y) {
  return THFloatTensor_isSameSizeAs(x, y);
}

int same(THFloatTensor* x, THFloatTensor* y) {
  return x == y;
}

void resize(THFloatTensor* x, long rows, long columns) {
  THFloatTensor_resize2d(x, rows, columns);
}

void resize_like(THFloatTensor* x, THFloatTensor* like) {
  THFloatTensor_resizeAs(x, like);
}

void copy(THFloatTensor* to, THFloatTensor* from) {
  THFloatTensor_copy(to, from);
}

void cadd(THFloatTensor* result, THFloatTensor* x, double scale, THFloatTensor* y) {
  THFloatTensor_cadd(result, x, scale, y);
}

void cadd_int(THIntTensor* result, THIntTensor* x, double scale, THIntTensor* y) {
  THIntTensor_cadd(result, x, scale, y);
}

void fill(THFloatTensor* x, double value) {
  THFloatTensor_fill(x, value);
}

void fill_bytes(THByteTensor* x, int value) {
  THByteTensor_fill(x, value);
}

float get(THFloatTensor* x, long i) {
  return THFloatTensor_get1d(x, i);
}

void set(THFloatTensor* x, long i, long j, double value) {
  THFloatTensor_set2d(x, i, j, value);
}
