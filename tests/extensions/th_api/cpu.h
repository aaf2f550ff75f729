void gemm(char transa, char transb, long m, long n, long k, float alpha, THFloatTensor* a, long lda,
          THFloatTensor* b, long ldb, float beta, THFloatTensor* c, long ldc);
void gemv(char trans, long m, long n, float alpha, THFloatTensor* a, long lda, THFloatTensor* x,
          long incx, float beta, THFloatTensor* y, long incy);
void ger(long m, long n, float alpha, THFloatTensor* x, THFloatTensor* y, THFloatTensor* a,
         long lda);
double arithmetic(THFloatTensor* result, THFloatTensor* x, THFloatTensor* y);
void product(THFloatTensor* result, THFloatTensor* left, THFloatTensor* right);
void clamp(THFloatTensor* x, float lowest, float highest);
void addcmul(THFloatTensor* result, THFloatTensor* x, THFloatTensor* left, THFloatTensor* right);
void addmm(THFloatTensor* result, THFloatTensor* x, THFloatTensor* left, THFloatTensor* right);
void sum(THFloatTensor* result, THFloatTensor* x, int dim);
void halve(THLongTensor* numbers);
void replace(THFloatTensor* target, THFloatTensor* source);
THFloatTensor* second_row(THFloatTensor* matrix);

/* On the CPU alone. */
void check_signs(THFloatTensor* matrix);
int add(int a, const int* b);
