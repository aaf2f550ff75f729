// A batch of products whose matrices are listed by pointers on the GPU, which no tensor can view.
#ifndef OLD_TH_CUBLAS_H
#define OLD_TH_CUBLAS_H

#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/Exceptions.h>

#include <algorithm>
#include <type_traits>

namespace old_th {

template <typename T>
void gemmBatched(char transa, char transb, int m, int n, int k, T alpha, const T* const* a, int lda,
                 const T* const* b, int ldb, T beta, T* const* c, int ldc, int count) {
  const auto operation = [](char flag) {
    return flag == 'n' || flag == 'N' ? CUBLAS_OP_N : CUBLAS_OP_T;
  };
  const cublasOperation_t on_a = operation(transa), on_b = operation(transb);
  // TH ignored the leading dimension of a single column.
  if ((on_a == CUBLAS_OP_N ? k : m) <= 1) lda = std::max(on_a == CUBLAS_OP_N ? m : k, 1);
  if ((on_b == CUBLAS_OP_N ? n : k) <= 1) ldb = std::max(on_b == CUBLAS_OP_N ? k : n, 1);
  if (n <= 1) ldc = std::max(m, 1);
  const cublasHandle_t handle = at::cuda::getCurrentCUDABlasHandle();
  if constexpr (std::is_same_v<T, float>) {
    TORCH_CUDABLAS_CHECK(cublasSgemmBatched(handle, on_a, on_b, m, n, k, &alpha, a, lda, b, ldb,
                                            &beta, c, ldc, count));
  } else {
    TORCH_CUDABLAS_CHECK(cublasDgemmBatched(handle, on_a, on_b, m, n, k, &alpha, a, lda, b, ldb,
                                            &beta, c, ldc, count));
  }
}

}  // namespace old_th

#endif
