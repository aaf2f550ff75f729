// Run a statement on every element of one, two or three tensors:
//
//   TH_TENSOR_APPLY2(float, dst, float, src, *dst_data = 2 * *src_data;);
//
// Each tensor is collapsed by itself and walked in logical row-major order by its own cursor. The
// shapes may therefore differ, so long as the element counts agree. The innermost collapsed
// dimension is a row. The inner loop runs until the first of the tensors reaches the end of its
// row, doing nothing but add a stride to each pointer; that tensor's cursor then carries into its
// outer dimensions like an odometer. Dimensions are never reordered, so a transposed operand is
// read against the grain of memory, and overlap between operands is not checked.
//
// The statement sees <name>_data, and the row's <name>_size, <name>_stride and position <name>_i.
// To stop early it does `TH_TENSOR_APPLY_hasFinished = 1; break;`. With one tensor, `break` alone
// goes on to the next row. <name>_counter is there only to be given to THFree before an error.
//
// The _OMP forms take a threshold after the statement, whose semicolon is optional. Above that many
// elements, each thread gets an equal stretch of the row-major order and starts its cursors there
// by division. If every operand is contiguous they use a plain indexed loop instead, which
// vectorises. Their statement sees only <name>_data, must not depend on other elements' results,
// and must not raise. They also take PyTorch 1.0's spelling, which began with the element count and
// whether each tensor is contiguous.
//
// The _CONTIG forms give each thread one stretch, as <name>_data and the first tensor's <name>_len.
#pragma once

#ifdef _OPENMP
#include <omp.h>
#endif

#include "THForEachOperand.h"
#include "THLayout.h"

#define TH_OMP_OVERHEAD_THRESHOLD 50000
#define UNCERTAIN_TH_OMP_OVERHEAD_THRESHOLD 50000
#define ORDIN_TH_OMP_OVERHEAD_THRESHOLD 20000
#define HYPER_TH_OMP_OVERHEAD_THRESHOLD 2000

#define TH_TENSOR_APPLY(TYPE, A, ...) TH_APPLY_SERIAL((TYPE, A), A##_i = A##_size, __VA_ARGS__)
#define TH_TENSOR_APPLY2(TYPE1, A, TYPE2, B, ...) \
  TH_APPLY_SERIAL((TYPE1, A, TYPE2, B), , __VA_ARGS__)
#define TH_TENSOR_APPLY3(TYPE1, A, TYPE2, B, TYPE3, C, ...) \
  TH_APPLY_SERIAL((TYPE1, A, TYPE2, B, TYPE3, C), , __VA_ARGS__)

#define TH_TENSOR_APPLY_OMP(TYPE, A, CODE, THRESHOLD) TH_APPLY_PARALLEL((TYPE, A), THRESHOLD, CODE;)
#define TH_APPLY2_OMP(TYPE1, A, TYPE2, B, CODE, THRESHOLD) \
  TH_APPLY_PARALLEL((TYPE1, A, TYPE2, B), THRESHOLD, CODE;)
#define TH_APPLY3_OMP(TYPE1, A, TYPE2, B, TYPE3, C, CODE, THRESHOLD) \
  TH_APPLY_PARALLEL((TYPE1, A, TYPE2, B, TYPE3, C), THRESHOLD, CODE;)
#define TH_APPLY2_OMP_TOLD(COUNT, DENSE1, DENSE2, ...) TH_APPLY2_OMP(__VA_ARGS__)
#define TH_APPLY3_OMP_TOLD(COUNT, DENSE1, DENSE2, DENSE3, ...) TH_APPLY3_OMP(__VA_ARGS__)
#define TH_THIRTEENTH(A, B, C, D, E, F, G, H, I, J, K, L, M, ...) M
#define TH_TENSOR_APPLY2_OMP(...) \
  TH_THIRTEENTH(__VA_ARGS__, , , , TH_APPLY2_OMP_TOLD, , , TH_APPLY2_OMP, )(__VA_ARGS__)
#define TH_TENSOR_APPLY3_OMP(...) \
  TH_THIRTEENTH(__VA_ARGS__, TH_APPLY3_OMP_TOLD, , , , TH_APPLY3_OMP, )(__VA_ARGS__)

#define TH_TENSOR_APPLY_CONTIG(TYPE, A, ...) TH_APPLY_STRETCHES((TYPE, A), A##_len, __VA_ARGS__)
#define TH_TENSOR_APPLY2_CONTIG(TYPE1, A, TYPE2, B, ...) \
  TH_APPLY_STRETCHES((TYPE1, A, TYPE2, B), A##_len, __VA_ARGS__)
#define TH_TENSOR_APPLY3_CONTIG(TYPE1, A, TYPE2, B, TYPE3, C, ...) \
  TH_APPLY_STRETCHES((TYPE1, A, TYPE2, B, TYPE3, C), A##_len, __VA_ARGS__)

#define TH_CHECK_SAME_SIZE(A, B)                                   \
  if (!THRawTensor_isSameSizeAs(TH_RAW(A), TH_RAW(B))) {           \
    THError("inconsistent tensor size: " #A " and " #B " differ"); \
  }

// Which row of a layout a walk is in. It lives on the stack, so a statement may raise.
typedef struct THCursor {
  int64_t counter[TH_MAX_DIMS];
  ptrdiff_t rowOffset;
} THCursor;

// Moves to the row that holds the element, and returns the element's position in that row.
static inline int64_t THCursor_seek(THCursor* cursor, const THLayout* layout, ptrdiff_t element) {
  const int64_t rowSize = layout->size[layout->dims - 1];
  int64_t row = element / rowSize;
  cursor->rowOffset = 0;
  for (int d = layout->dims - 2; d >= 0; d--) {
    cursor->counter[d] = row % layout->size[d];
    cursor->rowOffset += cursor->counter[d] * layout->stride[d];
    row /= layout->size[d];
  }
  return element % rowSize;
}

static inline void THCursor_nextRow(THCursor* cursor, const THLayout* layout) {
  for (int d = layout->dims - 2; d >= 0; d--) {
    cursor->rowOffset += layout->stride[d];
    if (++cursor->counter[d] < layout->size[d]) return;
    cursor->rowOffset -= layout->size[d] * layout->stride[d];
    cursor->counter[d] = 0;
  }
}

// Where the calling thread's stretch begins (side 0) or ends (side 1).
static inline ptrdiff_t THApply_threadBound(ptrdiff_t count, int side) {
#ifdef _OPENMP
  const ptrdiff_t threads = omp_get_num_threads(), bound = omp_get_thread_num() + side;
  return count / threads * bound + THMin(count % threads, bound);
#else
  return side ? count : 0;
#endif
}

// clang-format off
#define TH_APPLY_SERIAL(OPERANDS, AFTER_RUN, ...)                             \
  {                                                                           \
    const ptrdiff_t TH_count = THRawTensor_nElement(TH_RAW(TH_FIRST(OPERANDS))); \
    TH_EACH(TH_APPLY_PREPARE, OPERANDS)                                       \
    const ptrdiff_t TH_begin = 0, TH_end = TH_count;                          \
    TH_APPLY_WALK(OPERANDS, AFTER_RUN, __VA_ARGS__)                           \
  }

#define TH_APPLY_PARALLEL(OPERANDS, THRESHOLD, ...)                           \
  {                                                                           \
    const ptrdiff_t TH_count = THRawTensor_nElement(TH_RAW(TH_FIRST(OPERANDS))); \
    TH_EACH(TH_APPLY_PREPARE, OPERANDS)                                       \
    const int TH_threaded __attribute__((unused)) = TH_count > (THRESHOLD);   \
    _Pragma("omp parallel if (TH_threaded)")                                  \
    {                                                                         \
      const ptrdiff_t TH_begin = THApply_threadBound(TH_count, 0);            \
      const ptrdiff_t TH_end = THApply_threadBound(TH_count, 1);              \
      if (1 TH_EACH(TH_APPLY_AND_CONTIGUOUS, OPERANDS)) {                     \
        _Pragma("omp simd")                                                   \
        for (ptrdiff_t TH_index = TH_begin; TH_index < TH_end; TH_index++) {  \
          TH_EACH(TH_APPLY_INDEX, OPERANDS)                                   \
          __VA_ARGS__                                                         \
        }                                                                     \
      } else {                                                                \
        TH_APPLY_WALK(OPERANDS, , __VA_ARGS__)                                \
      }                                                                       \
    }                                                                         \
  }

#define TH_APPLY_STRETCHES(OPERANDS, LENGTH, ...)                             \
  {                                                                           \
    const ptrdiff_t TH_count = THRawTensor_nElement(TH_RAW(TH_FIRST(OPERANDS))); \
    TH_EACH(TH_APPLY_PREPARE, OPERANDS)                                       \
    _Pragma("omp parallel if (TH_count > 100000)")                            \
    {                                                                         \
      const ptrdiff_t TH_index = THApply_threadBound(TH_count, 0);            \
      const ptrdiff_t LENGTH = THApply_threadBound(TH_count, 1) - TH_index;   \
      TH_EACH(TH_APPLY_INDEX, OPERANDS)                                       \
      __VA_ARGS__                                                             \
    }                                                                         \
  }

#define TH_APPLY_WALK(OPERANDS, AFTER_RUN, ...)                               \
  if (TH_begin < TH_end) {                                                    \
    int TH_TENSOR_APPLY_hasFinished = 0;                                      \
    TH_EACH(TH_APPLY_SEEK, OPERANDS)                                          \
    for (ptrdiff_t TH_left = TH_end - TH_begin; TH_left && !TH_TENSOR_APPLY_hasFinished;) { \
      ptrdiff_t TH_run = TH_left;                                             \
      TH_EACH(TH_APPLY_LIMIT_RUN, OPERANDS)                                   \
      TH_left -= TH_run;                                                      \
      for (; TH_run > 0; TH_run-- TH_EACH(TH_APPLY_STEP, OPERANDS)) {         \
        __VA_ARGS__                                                           \
      }                                                                       \
      AFTER_RUN;                                                              \
      TH_EACH(TH_APPLY_CARRY, OPERANDS)                                       \
    }                                                                         \
  }

#define TH_APPLY_PREPARE(TYPE, A)                                             \
  if (THRawTensor_nElement(TH_RAW(A)) != TH_count) {                          \
    THError("inconsistent tensor size: " #A " has %td elements, not %td",     \
            THRawTensor_nElement(TH_RAW(A)), TH_count);                       \
  }                                                                           \
  TYPE* const TH_base_##A = (TYPE*)THRawTensor_data(TH_RAW(A));               \
  THLayout TH_layout_##A;                                                     \
  THLayout_collapse(&TH_layout_##A, TH_RAW(A));

#define TH_APPLY_SEEK(TYPE, A)                                                \
  int64_t* const A##_counter TH_UNUSED = NULL;                                \
  THCursor TH_cursor_##A;                                                     \
  const int64_t A##_size = TH_layout_##A.size[TH_layout_##A.dims - 1];        \
  const int64_t A##_stride = TH_layout_##A.stride[TH_layout_##A.dims - 1];    \
  int64_t A##_i = THCursor_seek(&TH_cursor_##A, &TH_layout_##A, TH_begin);    \
  TYPE* A##_data = TH_base_##A + TH_cursor_##A.rowOffset + A##_i * A##_stride;

#define TH_APPLY_CARRY(TYPE, A)                                               \
  if (A##_i == A##_size) {                                                    \
    THCursor_nextRow(&TH_cursor_##A, &TH_layout_##A);                         \
    A##_data = TH_base_##A + TH_cursor_##A.rowOffset;                         \
    A##_i = 0;                                                                \
  }

#define TH_APPLY_AND_CONTIGUOUS(TYPE, A) && TH_layout_##A.dims == 1 && TH_layout_##A.stride[0] == 1
#define TH_APPLY_INDEX(TYPE, A) TYPE* A##_data = TH_base_##A + TH_index;
#define TH_APPLY_LIMIT_RUN(TYPE, A) TH_run = THMin(TH_run, A##_size - A##_i);
#define TH_APPLY_STEP(TYPE, A) , A##_i++, A##_data += A##_stride
// clang-format on
