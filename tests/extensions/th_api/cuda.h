void gemm(char transa, char transb, long m, long n, long k, float alpha, THCudaTensor* a, long lda,
          THCudaTensor* b, long ldb, float beta, THCudaTensor* c, long ldc);
void gemv(char trans, long m, long n, float alpha, THCudaTensor* a, long lda, THCudaTensor* x,
          long incx, float beta, THCudaTensor* y, long incy);
void ger(long m, long n, float alpha, THCudaTensor* x, THCudaTensor* y, THCudaTensor* a, long lda);
double arithmetic(THCudaTensor* result, THCudaTensor* x, THCudaTensor* y);
void product(THCudaTensor* result, THCudaTensor* left, THCudaTensor* right);
void clamp(THCudaTensor* x, float lowest, float highest);
void addcmul(THCudaTensor* result, THCudaTensor* x, THCudaTensor* left, THCudaTensor* right);
void addmm(THCudaTensor* result, THCudaTensor* x, THCudaTensor* left, THCudaTensor* right);
void sum(THCudaTensor* result, THCudaTensor* x, int dim);
void halve(THCudaLongTensor* numbers);
void replace(THCudaTensor* target, THCudaTensor* source);
THCudaTensor* second_row(THCudaTensor* matrix);
