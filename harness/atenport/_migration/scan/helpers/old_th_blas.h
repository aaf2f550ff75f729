// BLAS on raw pointers, through tensors that view the same memory. Matrices are column-major: a
// leading dimension is the stride between columns. With a beta of 0 the result is not read.
#ifndef OLD_TH_BLAS_H
#define OLD_TH_BLAS_H

#include <ATen/ATen.h>

#include <utility>

namespace old_th {

template <typename T, at::DeviceType device>
struct Blas {
  static void gemm(char transa, char transb, int64_t m, int64_t n, int64_t k, T alpha, const T* a,
                   int64_t lda, const T* b, int64_t ldb, T beta, T* c, int64_t ldc) {
    matrix('n', c, m, n, ldc)
        .addmm_(matrix(transa, a, m, k, lda), matrix(transb, b, k, n, ldb), beta, alpha);
  }

  static void gemmStridedBatched(char transa, char transb, int64_t m, int64_t n, int64_t k, T alpha,
                                 const T* a, int64_t lda, int64_t step_a, const T* b, int64_t ldb,
                                 int64_t step_b, T beta, T* c, int64_t ldc, int64_t step_c,
                                 int64_t count) {
    matrices('n', c, m, n, ldc, count, step_c)
        .baddbmm_(matrices(transa, a, m, k, lda, count, step_a),
                  matrices(transb, b, k, n, ldb, count, step_b), beta, alpha);
  }

  static void gemv(char trans, int64_t m, int64_t n, T alpha, const T* a, int64_t lda, const T* x,
                   int64_t incx, T beta, T* y, int64_t incy) {
    if (transposes(trans)) std::swap(m, n);
    vector(y, m, incy).addmv_(matrix(trans, a, m, n, lda), vector(x, n, incx), beta, alpha);
  }

  static void ger(int64_t m, int64_t n, T alpha, const T* x, int64_t incx, const T* y, int64_t incy,
                  T* a, int64_t lda) {
    matrix('n', a, m, n, lda).addr_(vector(x, m, incx), vector(y, n, incy), 1, alpha);
  }

  static T dot(int64_t n, const T* x, int64_t incx, const T* y, int64_t incy) {
    return vector(x, n, incx).dot(vector(y, n, incy)).template item<T>();
  }

  static void axpy(int64_t n, T alpha, const T* x, int64_t incx, T* y, int64_t incy) {
    const at::Tensor sum = vector(y, n, incy);
    if (incy != 0) sum.add_(vector(x, n, incx), alpha);
    if (incy == 0 && n > 0) vector(y, 1, 1).add_(vector(x, n, incx).sum(), alpha);
  }

  static void scal(int64_t n, T alpha, T* x, int64_t incx) { vector(x, n, incx).mul_(alpha); }

  static void copy(int64_t n, const T* x, int64_t incx, T* y, int64_t incy) {
    vector(y, n, incy).copy_(vector(x, n, incx));
  }

  static void swap(int64_t n, T* x, int64_t incx, T* y, int64_t incy) {
    const at::Tensor kept = vector(x, n, incx).clone();
    copy(n, y, incy, x, incx);
    vector(y, n, incy).copy_(kept);
  }

 private:
  static bool transposes(char flag) { return flag != 'n' && flag != 'N'; }

  static at::Tensor view(const T* data, at::IntArrayRef sizes, at::IntArrayRef strides) {
    const at::TensorOptions options = at::dtype<T>().device(device);
    // ATen asks a CUDA pointer for its device, and an empty tensor has no pointer to ask.
    if (c10::multiply_integers(sizes) == 0) return at::empty(sizes, options);
    return at::from_blob(const_cast<T*>(data), sizes, strides, options);
  }

  // TH ignored the step of a single element, and the leading dimension of a single column.
  static at::Tensor vector(const T* data, int64_t count, int64_t step) {
    return view(data, {count}, {count > 1 ? step : 1});
  }

  // `rows` and `columns` are those after the transposition.
  static at::Tensor matrices(char trans, const T* data, int64_t rows, int64_t columns,
                             int64_t leading, int64_t count, int64_t step) {
    if (transposes(trans)) return matrices('n', data, columns, rows, leading, count, step).mT();
    if (columns <= 1) leading = rows;
    TORCH_CHECK(leading >= rows, "a leading dimension of ", leading, " is less than ", rows,
                " rows");
    return view(data, {count, rows, columns}, {step, 1, leading});
  }

  static at::Tensor matrix(char trans, const T* data, int64_t rows, int64_t columns,
                           int64_t leading) {
    return matrices(trans, data, rows, columns, leading, 1, 0)[0];
  }
};

template <typename T>
using CpuBlas = Blas<T, at::kCPU>;

template <typename T>
using CudaBlas = Blas<T, at::kCUDA>;

}  // namespace old_th

#endif
