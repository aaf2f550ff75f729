// Plain-C checks of the TH runtime. Run with a check's name; a failure prints its line.
#include <TH/TH.h>
#include <omp.h>
#include <setjmp.h>

#define EXPECT(condition)                                                    \
  if (!(condition)) {                                                        \
    fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition); \
    exit(1);                                                                 \
  }

#define LIST(...) ((const int64_t[]){__VA_ARGS__})
#define EXPECT_VALUES(array, ...) \
  EXPECT(memcmp(array, LIST(__VA_ARGS__), sizeof LIST(__VA_ARGS__)) == 0)

// The runtime's heap calls are linked through these, so every check also looks for leaks.
static long liveBlocks;
void* __real_realloc(void* pointer, size_t bytes);
void* __real_malloc(size_t bytes);
int __real_posix_memalign(void** pointer, size_t alignment, size_t bytes);
void __real_free(void* pointer);

void* __wrap_realloc(void* pointer, size_t bytes) {
  void* moved = __real_realloc(pointer, bytes);
  liveBlocks += moved && !pointer;
  return moved;
}

void* __wrap_malloc(size_t bytes) {
  return __wrap_realloc(NULL, bytes);
}

int __wrap_posix_memalign(void** pointer, size_t alignment, size_t bytes) {
  const int status = __real_posix_memalign(pointer, alignment, bytes);
  liveBlocks += status == 0;
  return status;
}

void __wrap_free(void* pointer) {
  liveBlocks -= pointer != NULL;
  __real_free(pointer);
}

// A view of a storage in which each element holds its own offset.
static THLongTensor* view(ptrdiff_t offset, int dims, const int64_t* size, const int64_t* stride) {
  THLongStorage* storage = THLongStorage_new();
  THLongTensor* tensor = THLongTensor_newWithStorageNd(storage, offset, dims, size, stride);
  for (ptrdiff_t i = 0; i < storage->size; i++) storage->data[i] = i;
  THLongStorage_free(storage);
  return tensor;
}

static void apply_order(void) {
  THLongTensor* transposed = view(1, 2, LIST(2, 3), LIST(1, 2));
  THLongTensor* gapped = view(0, 2, LIST(3, 2), LIST(10, 1));
  THLongTensor* flat = THLongTensor_newWithSize1d(6);
  int64_t seen[6];
  int n = 0;
  TH_TENSOR_APPLY(int64_t, transposed, seen[n++] = *transposed_data;);
  EXPECT_VALUES(seen, 1, 3, 5, 2, 4, 6);

  TH_TENSOR_APPLY3(int64_t, flat, int64_t, transposed, int64_t, gapped,
                   *flat_data = 100 * *transposed_data + *gapped_data;);
  EXPECT_VALUES(THLongTensor_data(flat), 100, 301, 510, 211, 420, 621);

  n = 0;
  TH_TENSOR_APPLY2(
      int64_t, flat, int64_t, gapped, if (++n == 3) {
        TH_TENSOR_APPLY_hasFinished = 1;
        break;
      });
  EXPECT(n == 3);
  THLongTensor_free(transposed);
  THLongTensor_free(gapped);
  THLongTensor_free(flat);
}

static void scalar_and_empty(void) {
  THLongTensor* scalar = view(4, 0, NULL, NULL);
  THLongTensor* empty = THLongTensor_newWithSize2d(0, 3);
  int64_t sum = 0;
  TH_TENSOR_APPLY(int64_t, scalar, sum += *scalar_data;);
  TH_TENSOR_DIM_APPLY(int64_t, scalar, 0, sum += scalar_size * *scalar_data;);
  TH_TENSOR_APPLY(int64_t, empty, sum += 100;);
  TH_TENSOR_APPLY_OMP(int64_t, empty, sum += 100 + *empty_data, 0);
  TH_TENSOR_DIM_APPLY(int64_t, empty, 1, sum += 100;);
  EXPECT(sum == 8);
  THLongTensor_free(scalar);
  THLongTensor_free(empty);
}

static void expectRow(THLongTensor* tensor, int64_t size, int64_t stride) {
  TH_TENSOR_APPLY(int64_t, tensor, EXPECT(tensor_size == size && tensor_stride == stride););
  THLongTensor_free(tensor);
}

static void collapsed_strides(void) {
  expectRow(view(0, 3, LIST(2, 3, 4), NULL), 24, 1);
  expectRow(view(0, 3, LIST(2, 3, 4), LIST(24, 8, 2)), 24, 2);
  expectRow(view(0, 3, LIST(2, 3, 4), LIST(13, 4, 1)), 12, 1);
  expectRow(view(0, 3, LIST(2, 1, 4), LIST(4, 99, 1)), 8, 1);
  expectRow(view(0, 2, LIST(2, 3), LIST(0, 0)), 6, 0);
  expectRow(view(0, 2, LIST(2, 3), LIST(1, 2)), 3, 2);
}

static void openmp(void) {
  // 41 * 37 * 35 elements: over the threshold, and no thread's stretch ends on a row's end.
  const int64_t* size = LIST(41, 37, 35);
  THLongTensor* permuted = view(3, 3, size, LIST(1, 41 * 35, 41));
  THLongTensor* dense = view(0, 3, size, NULL);
  THLongTensor* out = THLongTensor_newClone(dense);
  const ptrdiff_t count = THLongTensor_nElement(out);
  EXPECT(count > TH_OMP_OVERHEAD_THRESHOLD);
  omp_set_dynamic(0);
  omp_set_num_threads(3);

  // Adding shows an element that is visited twice, as well as one that is missed.
  TH_TENSOR_APPLY3_OMP(int64_t, out, int64_t, permuted, int64_t, dense,
                       *out_data += *permuted_data - *dense_data, TH_OMP_OVERHEAD_THRESHOLD);
  TH_TENSOR_APPLY2_OMP(int64_t, out, int64_t, dense, *out_data += *dense_data,
                       TH_OMP_OVERHEAD_THRESHOLD);
  TH_TENSOR_APPLY3(int64_t, out, int64_t, permuted, int64_t, dense,
                   EXPECT(*out_data == *permuted_data + *dense_data););

  TH_TENSOR_APPLY_OMP(int64_t, out, *out_data = omp_get_thread_num(), count - 1);
  EXPECT(THLongTensor_data(out)[0] == 0 && THLongTensor_data(out)[count - 1] == 2);
  TH_TENSOR_APPLY_OMP(int64_t, out, *out_data = omp_get_thread_num(), count);
  EXPECT(THLongTensor_data(out)[count - 1] == 0);
  THLongTensor_free(permuted);
  THLongTensor_free(dense);
  THLongTensor_free(out);
}

static void dim_apply_order(void) {
  THLongTensor* src = view(0, 3, LIST(2, 4, 3), NULL);
  THLongTensor* sum = THLongTensor_newWithSize3d(2, 1, 3);
  int64_t seen[6];
  int n = 0;
  TH_TENSOR_DIM_APPLY(int64_t, src, 1, EXPECT(src_size == 4 && src_stride == 3);
                      seen[n++] = *src_data;);
  EXPECT_VALUES(seen, 0, 12, 1, 13, 2, 14);

  THLongTensor_zero(sum);
  TH_TENSOR_DIM_APPLY2(int64_t, sum, int64_t, src, 1,
                       for (int i = 0; i < src_size; i++)* sum_data += src_data[i * src_stride];);
  EXPECT_VALUES(THLongTensor_data(sum), 18, 22, 26, 66, 70, 74);

  THLongTensor* last = THLongTensor_newNarrow(src, 1, 3, 1);
  TH_TENSOR_DIM_APPLY3(int64_t, sum, int64_t, src, int64_t, last, 1,
                       TH_TENSOR_DIM_APPLY3_SIZE_EQ_EXCEPT_DIM,
                       *sum_data = *last_data + *src_data;);
  EXPECT_VALUES(THLongTensor_data(sum), 9, 11, 13, 33, 35, 37);
  THLongTensor_free(src);
  THLongTensor_free(sum);
  THLongTensor_free(last);
}

static void resize(void) {
  THLongTensor* tensor = view(2, 2, LIST(2, 3), LIST(1, 2));
  THLongTensor* same = THLongTensor_newWithSize2d(2, 3);
  THLongTensor_resizeAs(tensor, same);
  EXPECT_VALUES(tensor->stride, 1, 2);

  THLongTensor_resize2d(tensor, 4, 5);
  EXPECT_VALUES(tensor->stride, 5, 1);
  EXPECT(tensor->storageOffset == 2 && tensor->storage->size == 22);
  EXPECT_VALUES(THLongTensor_data(tensor), 2, 3, 4, 5, 6, 7);

  THLongTensor_resize1d(tensor, 1);
  EXPECT(tensor->nDimension == 1 && tensor->storage->size == 22);
  THLongTensor_free(tensor);
  THLongTensor_free(same);
}

static void refcounts(void) {
  THLongTensor* matrix = view(0, 2, LIST(2, 3), NULL);
  EXPECT(THLongTensor_newContiguous(matrix) == matrix && matrix->refcount == 2);
  THLongTensor_free(matrix);

  THLongTensor* transposed = THLongTensor_newTranspose(matrix, 0, 1);
  THLongTensor* column = THLongTensor_newSelect(matrix, 1, 2);
  EXPECT(matrix->refcount == 1 && matrix->storage->refcount == 3);
  THLongTensor_free(matrix);

  THLongTensor* copy = THLongTensor_newContiguous(transposed);
  EXPECT(copy->storage != transposed->storage);
  EXPECT_VALUES(THLongTensor_data(copy), 0, 3, 1, 4, 2, 5);
  THLongTensor_fill(copy, 7);
  THLongTensor_freeCopyTo(copy, transposed);
  THLongTensor_free(transposed);
  EXPECT(column->storage->refcount == 1 && *THLongTensor_data(column) == 7);
  THLongTensor_free(column);
}

static jmp_buf recovery;
static char lastError[256];

static void onError(const char* message, void* buffer) {
  snprintf(buffer, sizeof lastError, "%s", message);
  longjmp(recovery, 1);
}

static void onArgError(int argNumber, const char* message, void* buffer) {
  snprintf(buffer, sizeof lastError, "#%d %s", argNumber, message);
  longjmp(recovery, 1);
}

#define EXPECT_ERROR(text, statement) \
  lastError[0] = 0;                   \
  if (!setjmp(recovery)) statement;   \
  EXPECT(strstr(lastError, text))

static void errors(void) {
  THLongTensor* matrix = view(0, 2, LIST(2, 3), NULL);
  THLongTensor* vector = view(0, 1, LIST(5), NULL);
  THSetErrorHandler(onError, lastError);
  EXPECT_ERROR("code 7", THError("code %d", 7));
  EXPECT_ERROR("invalid argument 2: no", THArgCheck(0, 2, "no"));
  EXPECT_ERROR("inconsistent tensor size", THLongTensor_copy(matrix, vector));
  EXPECT_ERROR("out of range", THLongTensor_newTranspose(matrix, 0, 2));
  EXPECT_ERROR("do not fit", THLongTensor_newNarrow(matrix, 1, 2, 2));
  EXPECT_ERROR("invalid size", THLongTensor_newWithSize1d(-1));
  EXPECT_ERROR("too large", THLongTensor_newWithSize2d(INT64_MAX, 4));

  matrix->storage->flag &= ~TH_STORAGE_RESIZABLE;
  EXPECT_ERROR("cannot be resized", THLongTensor_resize1d(matrix, 7));
  EXPECT(matrix->nDimension == 2);

  THSetArgErrorHandler(onArgError, lastError);
  EXPECT_ERROR("#3 no", THArgCheck(0, 3, "no"));
  THLongTensor_free(matrix);
  THLongTensor_free(vector);
}

static void early_exits(void) {
  THLongTensor* gapped = view(0, 2, LIST(3, 2), LIST(10, 1));
  int64_t sum = 0;
  TH_TENSOR_APPLY(int64_t, gapped, sum += *gapped_data; break;);
  EXPECT(sum == 0 + 10 + 20);

  int slices = 0;
  TH_TENSOR_DIM_APPLY(int64_t, gapped, 1, if (++slices == 2 && gapped_data) break;);
  TH_TENSOR_DIM_APPLY(int64_t, gapped, 1, slices += 10; TH_TENSOR_DIM_APPLY_hasFinished = 1;);
  EXPECT(slices == 12);

  THSetErrorHandler(onError, lastError);
  EXPECT_ERROR("slice", TH_TENSOR_DIM_APPLY(int64_t, gapped, 1, THFree(TH_TENSOR_DIM_APPLY_counter);
                                            THError("slice");));
  EXPECT_ERROR("element",
               TH_TENSOR_APPLY(int64_t, gapped, THFree(gapped_counter); THError("element");));
  THLongTensor_free(gapped);
}

static void own_names_and_negative_strides(void) {
  THLongTensor* index = view(0, 2, LIST(2, 3), LIST(-1, 2));
  EXPECT_VALUES(index->stride, 6, 2);
  const int64_t index_base = 100;
  int64_t sum = 0;
  TH_TENSOR_APPLY(int64_t, index, sum += index_base;);
  EXPECT(sum == 600);
  THLongTensor_free(index);
}

static void ffi_era(void) {
  THFfiEra = 1;
  THLongTensor* empty = THLongTensor_new();
  THLongTensor* vector = THLongTensor_newWithSize3d(4, 0, 2);
  EXPECT(empty->nDimension == 0 && THLongTensor_nElement(empty) == 0);
  EXPECT(vector->nDimension == 1 && THLongTensor_nElement(vector) == 4);
  THSetErrorHandler(onError, lastError);
  EXPECT_ERROR("no slices", THLongTensor_newSelect(vector, 0, 1));
  EXPECT_ERROR("do not fit", THLongTensor_newNarrow(vector, 0, 1, 0));
  EXPECT_ERROR("out of range", TH_TENSOR_DIM_APPLY(int64_t, empty, 0, (void)empty_data;));
  THLongTensor_free(empty);
  THLongTensor_free(vector);
}

int main(int argc, char** argv) {
#define CHECK(name) \
  {                 \
    #name, name     \
  }
  const struct {
    const char* name;
    void (*run)(void);
  } checks[] = {CHECK(apply_order),
                CHECK(scalar_and_empty),
                CHECK(collapsed_strides),
                CHECK(openmp),
                CHECK(dim_apply_order),
                CHECK(resize),
                CHECK(refcounts),
                CHECK(errors),
                CHECK(early_exits),
                CHECK(own_names_and_negative_strides),
                CHECK(ffi_era)};
  for (size_t i = 0; argc == 2 && i < sizeof checks / sizeof *checks; i++) {
    if (strcmp(argv[1], checks[i].name) != 0) continue;
    checks[i].run();
    EXPECT(liveBlocks == 0);
    return 0;
  }
  fprintf(stderr, "usage: %s CHECK\n", argv[0]);
  return 2;
}
