/* Each function doubles x into y. A test builds this file twice, the second time as a fork. */

#include <TH/TH.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define FORK 0

typedef THFloatTensor Matrix;

static long count(Matrix* m) {
  return THFloatTensor_nElement(m);
}

static float* at(Matrix* m, long i) {
  const long columns = THFloatTensor_size(m, 1);
  return THFloatTensor_data(m) + i / columns * THFloatTensor_stride(m, 0) +
         i % columns * THFloatTensor_stride(m, 1);
}

static void strided(Matrix* x, Matrix* y) {
  for (long i = 0; i < count(x); i++) *at(y, i) = 2 * *at(x, i);
}

static void dense(Matrix* x, Matrix* y) {
  for (long i = 0; i < count(x); i++) *at(y, i) = 2 * THFloatTensor_data(x)[i];
}

/* Adds fresh memory to the last elements, as if it were zero. */
static void tainted(Matrix* x, Matrix* y, long elements) {
  Matrix* fresh = THFloatTensor_new();
  THFloatTensor_resizeAs(fresh, y);
  strided(x, y);
  for (long i = count(x) - elements; i < count(x); i++) *at(y, i) += *at(fresh, i);
  THFloatTensor_free(fresh);
}

static void shaken(Matrix* x, Matrix* y) {
  strided(x, y);
  for (long i = 0; i < count(x); i++) *at(y, i) += 2e-4f * rand() / (float)RAND_MAX;
}

void right(Matrix* x, Matrix* y) {
  strided(x, y);
}

void resizes(Matrix* x, Matrix* y) {
  THFloatTensor_resizeAs(y, x);
  strided(x, y);
}

void never_called(Matrix* x, Matrix* y) {
  strided(x, y);
}

void rounds_otherwise(Matrix* x, Matrix* y) {
  strided(x, y);
  if (FORK) *at(y, 0) = nextafterf(*at(y, 0), 9);
}

void one_element_off(Matrix* x, Matrix* y) {
  strided(x, y);
  if (FORK) *at(y, 7) *= 1.0001f;
}

void gives_nan(Matrix* x, Matrix* y) {
  strided(x, y);
  if (FORK) *at(y, 7) = NAN;
}

int returns_otherwise(Matrix* x, Matrix* y) {
  strided(x, y);
  return FORK;
}

void changes_input(Matrix* x, Matrix* y) {
  strided(x, y);
  if (FORK) *at(x, 0) = 0;
}

void overruns(Matrix* x, Matrix* y) {
  strided(x, y);
  if (FORK) at(y, count(y) - 1)[1] = 1;
}

void both_ignore_strides(Matrix* x, Matrix* y) {
  dense(x, y);
}

void loses_strides(Matrix* x, Matrix* y) {
  (FORK ? dense : strided)(x, y);
}

void gains_strides(Matrix* x, Matrix* y) {
  (FORK ? strided : dense)(x, y);
}

void both_refuse_strides(Matrix* x, Matrix* y) {
  THArgCheck(THFloatTensor_isContiguous(x), 1, "x must be contiguous");
  dense(x, y);
}

void loses_its_check(Matrix* x, Matrix* y) {
  THArgCheck(FORK || THFloatTensor_isContiguous(x), 1, "x must be contiguous");
  dense(x, y);
}

void both_refuse(Matrix* x, Matrix* y) {
  THError("never");
}

void adds_into_output(Matrix* x, Matrix* y) {
  for (long i = 0; i < count(x); i++) *at(y, i) = 2 * *at(x, i) + (FORK ? *at(y, i) : 0);
}

void both_accumulate(Matrix* x, Matrix* y) {
  for (long i = 0; i < count(x); i++) *at(y, i) += 2 * *at(x, i);
}

void writes_nothing(Matrix* x, Matrix* y) {
  if (!FORK) strided(x, y);
}

void reads_fresh_memory(Matrix* x, Matrix* y) {
  tainted(x, y, FORK);
}

void both_read_fresh_memory(Matrix* x, Matrix* y) {
  tainted(x, y, 1);
}

void reads_more_fresh_memory(Matrix* x, Matrix* y) {
  tainted(x, y, 1 + FORK);
}

void both_noisy(Matrix* x, Matrix* y) {
  shaken(x, y);
}

void noisy_and_wrong(Matrix* x, Matrix* y) {
  shaken(x, y);
  if (FORK) *at(y, 7) += 0.01f;
}

void both_race(Matrix* x, Matrix* y) {
  strided(x, y);
  *at(y, 7) = rand();
}

void races_and_wrong(Matrix* x, Matrix* y) {
  both_race(x, y);
  if (FORK) *at(y, 0) = 1e9;
}

int erratic_then_aborts(Matrix* x, Matrix* y) {
  if (FORK) abort();
  return rand();
}

/* This one is recorded with a transposed x. */
void refuses_what_it_got(Matrix* x, Matrix* y) {
  THArgCheck(!FORK || THFloatTensor_isContiguous(x), 1, "x must be contiguous");
  dense(x, y);
}

void segfaults(Matrix* x, Matrix* y) {
  if (FORK) raise(SIGSEGV);
  strided(x, y);
}

void exits(Matrix* x, Matrix* y) {
  if (FORK) exit(0);
  strided(x, y);
}

void hangs(Matrix* x, Matrix* y) {
  if (FORK) sleep(600);
  strided(x, y);
}

void both_crash(Matrix* x, Matrix* y) {
  abort();
}

void stops_crashing(Matrix* x, Matrix* y) {
  if (!FORK) abort();
  strided(x, y);
}

void both_overrun(Matrix* x, Matrix* y) {
  strided(x, y);
  at(y, count(y) - 1)[1] = 1;
}

void overruns_further(Matrix* x, Matrix* y) {
  both_overrun(x, y);
  if (FORK) at(y, count(y) - 1)[3] = 1;
}

void overruns_and_refuses(Matrix* x, Matrix* y) {
  overruns(x, y);
  THError("never");
}

/* In these, the fork has a fault of its own in just the layouts that the original botches. */
void hidden_overrun(Matrix* x, Matrix* y) {
  dense(x, y);
  if (FORK && !THFloatTensor_isContiguous(x)) at(y, count(y) - 1)[1] = 1;
}

void hidden_crash(Matrix* x, Matrix* y) {
  dense(x, y);
  if (FORK && !THFloatTensor_isContiguous(x)) abort();
}

void hidden_change_of_input(Matrix* x, Matrix* y) {
  dense(x, y);
  if (FORK && !THFloatTensor_isContiguous(x)) *at(x, 0) = 0;
}

void both_race_everywhere(Matrix* x, Matrix* y) {
  for (long i = 0; i < count(x); i++) *at(y, i) = rand();
}
