// THC's BLAS, on the handle that ATen uses for the current stream.
#include <ATen/cuda/CUDAContextLight.h>

#include "THC/THC.h"

namespace {

int narrow(int64_t value) {
  TORCH_CHECK(value <= INT_MAX, "cuBLAS cannot take a size of ", value);
  return static_cast<int>(value);
}

cublasOperation_t operation(char flag) {
  return flag == 'n' || flag == 'N' ? CUBLAS_OP_N : CUBLAS_OP_T;
}

// cuBLAS checks the leading dimension even of a single column, where THC let it be anything.
// `rows` and `columns` are those after the transposition.
int leading(char flag, int64_t rows, int64_t columns, int64_t given) {
  if (operation(flag) == CUBLAS_OP_T) std::swap(rows, columns);
  return narrow(columns <= 1 ? std::max<int64_t>(rows, 1) : given);
}

int step(int64_t count, int64_t given) {
  return count > 1 ? narrow(given) : 1;
}

}  // namespace

cublasHandle_t THCState_getCurrentBlasHandle(THCState*) {
  return at::cuda::getCurrentCUDABlasHandle();
}

void THCublasCheckAt(int status, const char* file, int line) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  THError("cuBLAS error %s at %s:%d", cublasGetStatusName(cublasStatus_t(status)), file, line);
}

#define THC_CUBLAS(FUNCTION, ...) \
  THCublasCheck(FUNCTION(THCState_getCurrentBlasHandle(state), __VA_ARGS__))
#define THC_PRODUCT operation(transa), operation(transb), narrow(m), narrow(n), narrow(k), &alpha

#define THC_DEFINE_BLAS(X, T)                                                                      \
  T THCudaBlas_##X##dot(THCState* state, int64_t n, const T* x, int64_t incx, const T* y,          \
                        int64_t incy) {                                                            \
    T result;                                                                                      \
    THC_CUBLAS(cublas##X##dot, narrow(n), x, step(n, incx), y, step(n, incy), &result);            \
    return result;                                                                                 \
  }                                                                                                \
  void THCudaBlas_##X##gemv(THCState* state, char trans, int64_t m, int64_t n, T alpha,            \
                            const T* a, int64_t lda, const T* x, int64_t incx, T beta, T* y,       \
                            int64_t incy) {                                                        \
    THC_CUBLAS(cublas##X##gemv, operation(trans), narrow(m), narrow(n), &alpha, a,                 \
               leading('n', m, n, lda), x, narrow(incx), &beta, y, narrow(incy));                  \
  }                                                                                                \
  void THCudaBlas_##X##ger(THCState* state, int64_t m, int64_t n, T alpha, const T* x,             \
                           int64_t incx, const T* y, int64_t incy, T* a, int64_t lda) {            \
    THC_CUBLAS(cublas##X##ger, narrow(m), narrow(n), &alpha, x, step(m, incx), y, step(n, incy),   \
               a, leading('n', m, n, lda));                                                        \
  }                                                                                                \
  void THCudaBlas_##X##gemm(THCState* state, char transa, char transb, int64_t m, int64_t n,       \
                            int64_t k, T alpha, const T* a, int64_t lda, const T* b, int64_t ldb,  \
                            T beta, T* c, int64_t ldc) {                                           \
    THC_CUBLAS(cublas##X##gemm, THC_PRODUCT, a, leading(transa, m, k, lda), b,                     \
               leading(transb, k, n, ldb), &beta, c, leading('n', m, n, ldc));                     \
  }                                                                                                \
  void THCudaBlas_##X##gemmBatched(THCState* state, char transa, char transb, int64_t m,           \
                                   int64_t n, int64_t k, T alpha, const T** a, int64_t lda,        \
                                   const T** b, int64_t ldb, T beta, T** c, int64_t ldc,           \
                                   int64_t count) {                                                \
    THC_CUBLAS(cublas##X##gemmBatched, THC_PRODUCT, a, leading(transa, m, k, lda), b,              \
               leading(transb, k, n, ldb), &beta, c, leading('n', m, n, ldc), narrow(count));      \
  }                                                                                                \
  void THCudaBlas_##X##gemmStridedBatched(                                                         \
      THCState* state, char transa, char transb, int64_t m, int64_t n, int64_t k, T alpha,         \
      const T* a, int64_t lda, int64_t strideA, const T* b, int64_t ldb, int64_t strideB, T beta,  \
      T* c, int64_t ldc, int64_t strideC, int64_t count) {                                         \
    THC_CUBLAS(cublas##X##gemmStridedBatched, THC_PRODUCT, a, leading(transa, m, k, lda), strideA, \
               b, leading(transb, k, n, ldb), strideB, &beta, c, leading('n', m, n, ldc), strideC, \
               narrow(count));                                                                     \
  }

THC_DEFINE_BLAS(S, float)
THC_DEFINE_BLAS(D, double)
