#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THVector.h"
#else

#define TH_VECTOR(NAME, ELEMENT, ...)                                            \
  static inline void THVector_(NAME)(real * out, __VA_ARGS__, ptrdiff_t count) { \
    for (ptrdiff_t i = 0; i < count; i++) out[i] = ELEMENT;                      \
  }
TH_VECTOR(fill, value, real value)
TH_VECTOR(copy, a[i], const real* a)
TH_VECTOR(neg, -a[i], const real* a)
TH_VECTOR(adds, a[i] + value, const real* a, real value)
TH_VECTOR(muls, (a[i] * value), const real* a, real value)
TH_VECTOR(divs, a[i] / value, const real* a, real value)
TH_VECTOR(cadd, a[i] + scale * b[i], const real* a, const real* b, real scale)
TH_VECTOR(cmul, (a[i] * b[i]), const real* a, const real* b)
TH_VECTOR(cdiv, a[i] / b[i], const real* a, const real* b)

#if defined(TH_REAL_IS_FLOAT) || defined(TH_REAL_IS_DOUBLE)
// clang-format off
#define TH_MAP(NAME) TH_VECTOR(NAME, TH_MATH_NAME(NAME)(a[i]), const real* a)
TH_MAP(exp) TH_MAP(expm1) TH_MAP(log) TH_MAP(log1p) TH_MAP(lgamma) TH_MAP(erf) TH_MAP(sqrt)
TH_MAP(sin) TH_MAP(cos) TH_MAP(tan) TH_MAP(asin) TH_MAP(acos) TH_MAP(atan)
TH_MAP(sinh) TH_MAP(cosh) TH_MAP(tanh) TH_MAP(ceil) TH_MAP(floor) TH_MAP(round) TH_MAP(trunc)
#undef TH_MAP
TH_VECTOR(abs, TH_MATH_NAME(fabs)(a[i]), const real* a)
TH_VECTOR(rsqrt, TH_MATH_NAME(TH_rsqrt)(a[i]), const real* a)
TH_VECTOR(sigmoid, TH_MATH_NAME(TH_sigmoid)(a[i]), const real* a)
// clang-format on
#endif
#undef TH_VECTOR

#endif
