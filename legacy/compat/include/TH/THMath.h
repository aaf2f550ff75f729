// The scalar functions that TH added to math.h.
#pragma once

#include <math.h>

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
