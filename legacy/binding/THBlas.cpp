// TH's BLAS, through ATen views of the caller's memory. So it uses the library that torch uses.
#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include "TH/THBlas.h"

namespace {

template <typename T>
at::Tensor view(const T* data, c10::IntArrayRef sizes, c10::IntArrayRef strides) {
  return at::from_blob(const_cast<T*>(data), sizes, strides, c10::CppTypeToScalarType<T>::value);
}

// TH ignored the step of a single element, and likewise the leading dimension of a single column.
template <typename T>
at::Tensor vector(const T* data, int64_t count, int64_t step) {
  return view(data, {count}, {count > 1 ? step : 1});
}

template <typename T>
at::Tensor matrix(const T* data, int64_t rows, int64_t columns, int64_t leading) {
  if (columns <= 1) leading = rows;
  TORCH_CHECK(leading >= rows, "a leading dimension of ", leading, " is less than ", rows, " rows");
  return view(data, {rows, columns}, {1, leading});
}

bool transposes(char flag) {
  return flag != 'n' && flag != 'N';
}

// `rows` and `columns` are those after the transposition.
template <typename T>
at::Tensor factor(char flag, const T* data, int64_t rows, int64_t columns, int64_t leading) {
  return transposes(flag) ? matrix(data, columns, rows, leading).t()
                          : matrix(data, rows, columns, leading);
}

}  // namespace

#define TH_DEFINE_BLAS(Name, T)                                                                \
  void TH##Name##Blas_swap(int64_t n, T* x, int64_t incx, T* y, int64_t incy) {                \
    for (int64_t i = 0; i < n; i++) std::swap(x[i * incx], y[i * incy]);                       \
  }                                                                                            \
  void TH##Name##Blas_scal(int64_t n, T alpha, T* x, int64_t incx) {                           \
    for (int64_t i = 0; i < n; i++) x[i * incx] *= alpha;                                      \
  }                                                                                            \
  void TH##Name##Blas_copy(int64_t n, const T* x, int64_t incx, T* y, int64_t incy) {          \
    for (int64_t i = 0; i < n; i++) y[i * incy] = x[i * incx];                                 \
  }                                                                                            \
  void TH##Name##Blas_axpy(int64_t n, T alpha, const T* x, int64_t incx, T* y, int64_t incy) { \
    for (int64_t i = 0; i < n; i++) y[i * incy] += alpha * x[i * incx];                        \
  }                                                                                            \
  T TH##Name##Blas_dot(int64_t n, const T* x, int64_t incx, const T* y, int64_t incy) {        \
    return vector(x, n, incx).dot(vector(y, n, incy)).item<T>();                               \
  }                                                                                            \
  void TH##Name##Blas_gemv(char trans, int64_t m, int64_t n, T alpha, const T* a, int64_t lda, \
                           const T* x, int64_t incx, T beta, T* y, int64_t incy) {             \
    if (transposes(trans)) std::swap(m, n);                                                    \
    vector(y, m, incy).addmv_(factor(trans, a, m, n, lda), vector(x, n, incx), beta, alpha);   \
  }                                                                                            \
  void TH##Name##Blas_ger(int64_t m, int64_t n, T alpha, const T* x, int64_t incx, const T* y, \
                          int64_t incy, T* a, int64_t lda) {                                   \
    matrix(a, m, n, lda).addr_(vector(x, m, incx), vector(y, n, incy), 1, alpha);              \
  }                                                                                            \
  void TH##Name##Blas_gemm(char transa, char transb, int64_t m, int64_t n, int64_t k, T alpha, \
                           const T* a, int64_t lda, const T* b, int64_t ldb, T beta, T* c,     \
                           int64_t ldc) {                                                      \
    matrix(c, m, n, ldc)                                                                       \
        .addmm_(factor(transa, a, m, k, lda), factor(transb, b, k, n, ldb), beta, alpha);      \
  }

TH_DEFINE_BLAS(Float, float)
TH_DEFINE_BLAS(Double, double)
