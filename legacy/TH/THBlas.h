// THFloatBlas_* and THDoubleBlas_*. As in BLAS, matrices are column-major, and a beta of 0 means
// that the result is not read.
#pragma once

#include "THGeneral.h"

#define THBlas_(NAME) TH_CONCAT_4(TH, Real, Blas_, NAME)

#define TH_DECLARE_BLAS(Name, T)                                                              \
  TH_API void TH##Name##Blas_swap(int64_t n, T* x, int64_t incx, T* y, int64_t incy);         \
  TH_API void TH##Name##Blas_scal(int64_t n, T alpha, T* x, int64_t incx);                    \
  TH_API void TH##Name##Blas_copy(int64_t n, const T* x, int64_t incx, T* y, int64_t incy);   \
  TH_API void TH##Name##Blas_axpy(int64_t n, T alpha, const T* x, int64_t incx, T* y,         \
                                  int64_t incy);                                              \
  TH_API T TH##Name##Blas_dot(int64_t n, const T* x, int64_t incx, const T* y, int64_t incy); \
  TH_API void TH##Name##Blas_gemv(char trans, int64_t m, int64_t n, T alpha, const T* a,      \
                                  int64_t lda, const T* x, int64_t incx, T beta, T* y,        \
                                  int64_t incy);                                              \
  TH_API void TH##Name##Blas_ger(int64_t m, int64_t n, T alpha, const T* x, int64_t incx,     \
                                 const T* y, int64_t incy, T* a, int64_t lda);                \
  TH_API void TH##Name##Blas_gemm(char transa, char transb, int64_t m, int64_t n, int64_t k,  \
                                  T alpha, const T* a, int64_t lda, const T* b, int64_t ldb,  \
                                  T beta, T* c, int64_t ldc);

TH_DECLARE_BLAS(Float, float)
TH_DECLARE_BLAS(Double, double)
