// THCudaBlas_S* and THCudaBlas_D*: cuBLAS on the current stream. Matrices are column-major.
#pragma once

#include "THCGeneral.h"

// These are cuBLAS's handle and status, spelt so as not to need its header.
THC_API struct cublasContext* THCState_getCurrentBlasHandle(THCState* state);
#define THCublasCheck(status) THCublasCheckAt(status, __FILE__, __LINE__)
THC_API void THCublasCheckAt(int status, const char* file, int line);

#define THC_DECLARE_BLAS(X, T)                                                                    \
  THC_API T THCudaBlas_##X##dot(THCState* state, int64_t n, const T* x, int64_t incx, const T* y, \
                                int64_t incy);                                                    \
  THC_API void THCudaBlas_##X##gemv(THCState* state, char trans, int64_t m, int64_t n, T alpha,   \
                                    const T* a, int64_t lda, const T* x, int64_t incx, T beta,    \
                                    T* y, int64_t incy);                                          \
  THC_API void THCudaBlas_##X##ger(THCState* state, int64_t m, int64_t n, T alpha, const T* x,    \
                                   int64_t incx, const T* y, int64_t incy, T* a, int64_t lda);    \
  THC_API void THCudaBlas_##X##gemm(THCState* state, char transa, char transb, int64_t m,         \
                                    int64_t n, int64_t k, T alpha, const T* a, int64_t lda,       \
                                    const T* b, int64_t ldb, T beta, T* c, int64_t ldc);          \
  THC_API void THCudaBlas_##X##gemmBatched(THCState* state, char transa, char transb, int64_t m,  \
                                           int64_t n, int64_t k, T alpha, const T** a,            \
                                           int64_t lda, const T** b, int64_t ldb, T beta, T** c,  \
                                           int64_t ldc, int64_t count);                           \
  THC_API void THCudaBlas_##X##gemmStridedBatched(                                                \
      THCState* state, char transa, char transb, int64_t m, int64_t n, int64_t k, T alpha,        \
      const T* a, int64_t lda, int64_t strideA, const T* b, int64_t ldb, int64_t strideB, T beta, \
      T* c, int64_t ldc, int64_t strideC, int64_t count);

THC_DECLARE_BLAS(S, float)
THC_DECLARE_BLAS(D, double)
