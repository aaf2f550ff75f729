// What cpu.c and cuda.c share.

void gemm(char transa, char transb, long m, long n, long k, float alpha, Tensor* a, long lda,
          Tensor* b, long ldb, float beta, Tensor* c, long ldc) {
  BLAS(gemm, transa, transb, m, n, k, alpha, CALL(data, a), lda, CALL(data, b), ldb, beta,
       CALL(data, c), ldc);
}

void gemv(char trans, long m, long n, float alpha, Tensor* a, long lda, Tensor* x, long incx,
          float beta, Tensor* y, long incy) {
  BLAS(gemv, trans, m, n, alpha, CALL(data, a), lda, CALL(data, x), incx, beta, CALL(data, y),
       incy);
}

void ger(long m, long n, float alpha, Tensor* x, Tensor* y, Tensor* a, long lda) {
  BLAS(ger, m, n, alpha, CALL(data, x), 1, CALL(data, y), 1, CALL(data, a), lda);
}

double arithmetic(Tensor* result, Tensor* x, Tensor* y) {
  CALL(cadd, result, x, 2, y);
  CALL(mul, result, result, 3);
  CALL(addcmul, result, result, 0.5, x, y);
  CALL(clamp, result, result, -4, 5);
  CALL(set2d, result, 1, 0, CALL(get2d, x, 0, 1));
  return CALL(sumall, result);
}

void product(Tensor* result, Tensor* left, Tensor* right) {
  THLongStorage* size = THLongStorage_newWithSize2(-1, CALL(size, right, 0));
  Tensor* matrix = CALL(newView, left, size);
  CALL(resize2d, result, CALL(size, matrix, 0), CALL(size, right, 1));
  CALL(fill, result, 1);
  CALL(addmm, result, 2, result, 3, matrix, right);
  CALL(sum, result, result, 1, 0);
  CALL(unsqueeze1d, result, NULL, 0);
  CALL(free, matrix);
  THLongStorage_free(size);
}

void clamp(Tensor* x, float lowest, float highest) {
  CALL(clamp, x, x, lowest, highest);
}

void addcmul(Tensor* result, Tensor* x, Tensor* left, Tensor* right) {
  CALL(addcmul, result, x, 1, left, right);
}

void addmm(Tensor* result, Tensor* x, Tensor* left, Tensor* right) {
  CALL(addmm, result, 1, x, 1, left, right);
}

void sum(Tensor* result, Tensor* x, int dim) {
  CALL(sum, result, x, dim, 1);
}

void halve(LongTensor* numbers) {
  CALL_LONG(div, numbers, numbers, 2);
}

void replace(Tensor* target, Tensor* source) {
  Tensor* clone = CALL(newClone, source);
  CALL(set, target, clone);
  CALL(free, clone);
}

Tensor* second_row(Tensor* matrix) {
  return CALL(newSelect, matrix, 0, 1);
}
