long low_bits(THLongTensor* numbers);
int second(const int* numbers);
long rows_of(THFloatTensor* x);
int jumps(int n);
int is_below_zero(int color);
int own_inlines(void);
void complain(int n, float x);

void double_rows(THFloatTensor* x);
void views(THFloatTensor* result, THFloatTensor* x);
void take_row(THFloatTensor* result, THFloatTensor* x, long row);
void fill_storage(THFloatTensor* x, float value);
void to_longs(THLongTensor* result, THFloatTensor* x);
void like_transposed(THFloatTensor* result, THFloatTensor* x);
double arithmetic(THFloatTensor* result, THFloatTensor* x, THFloatTensor* y);
void halve(THLongTensor* numbers);
void orders(THFloatTensor* result, THLongTensor* index, THFloatTensor* x);
double draws(THFloatTensor* floats, THDoubleTensor* normals, long seed);
void layer(THFloatTensor* input, THFloatTensor* output);

void gemm(char transa, char transb, long m, long n, long k, THFloatTensor* a, long lda,
          THFloatTensor* b, long ldb, float beta, THFloatTensor* c, long ldc);
double level_one_and_two(THDoubleTensor* a, THDoubleTensor* x, THDoubleTensor* y);

void rows_running_sum_Float(THFloatTensor* result, THFloatTensor* x, int dim, float start);
void rows_running_sum_Long(THLongTensor* result, THLongTensor* x, int dim, int64_t start);
double rows_mean_Float(THFloatTensor* x);
double rows_mean_Double(THDoubleTensor* x);
int64_t rows_mean_Byte(THByteTensor* x);
void rows_pick_Float(THFloatTensor* result, THLongTensor* index, THFloatTensor* x);
void rows_add_Int(THIntTensor* result, THIntTensor* x, THIntTensor* y);
