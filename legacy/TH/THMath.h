// The scalar functions that TH added to math.h.
#pragma once

#include "THGeneral.h"

static inline double TH_sigmoid(double x) {
  return 1 / (1 + exp(-x));
}

static inline float TH_sigmoidf(float x) {
  return 1 / (1 + expf(-x));
}

static inline double TH_rsqrt(double x) {
  return 1 / sqrt(x);
}

static inline float TH_rsqrtf(float x) {
  return 1 / sqrtf(x);
}

// For a generic file: its type's own version of a function in math.h, and its test for NaN.
#define TH_MATH_NAME(NAME) TH_CONCAT_2(TH_MATH_NAME_, Real)(NAME)
#define TH_MATH_NAME_Float(NAME) NAME##f
#define TH_MATH_NAME_Double(NAME) NAME
#define th_isnan(value) __builtin_isnan((double)(value))
#define th_isnan_break(value) \
  if (th_isnan(value)) break;
