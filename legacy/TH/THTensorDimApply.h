// Run a statement on every 1-D slice, along one dimension, of one, two or three tensors:
//
//   TH_TENSOR_DIM_APPLY2(float, sum, float, src, dim,
//     *sum_data = 0;
//     for (int64_t i = 0; i < src_size; i++) *sum_data += src_data[i * src_stride];);
//
// The tensors must agree in every other dimension. One odometer counts through those dimensions,
// with dimension 0 turning fastest, which for a contiguous tensor is the longest jump in memory.
// Nothing is collapsed and nothing runs in parallel.
//
// The statement sees the slice as <name>_data, <name>_size and <name>_stride, and its coordinates
// as TH_TENSOR_DIM_APPLY_counter. A tensor of no dimensions is one slice of one element.
#pragma once

#include "THForEachOperand.h"
#include "THLayout.h"

#define TH_TENSOR_DIM_APPLY(TYPE, A, DIM, ...) TH_DIM_APPLY((TYPE, A), DIM, , __VA_ARGS__)
#define TH_TENSOR_DIM_APPLY2(TYPE1, A, TYPE2, B, DIM, ...) \
  TH_DIM_APPLY((TYPE1, A, TYPE2, B), DIM, TH_DIM_APPLY_SAME_SLICES(A, B, TH_dim), __VA_ARGS__)

// SIZE_CHECK is a macro of (A, B, C, DIM), usually the one below. The slices counted are those of
// A, so a laxer check may let B and C be larger.
#define TH_TENSOR_DIM_APPLY3(TYPE1, A, TYPE2, B, TYPE3, C, DIM, SIZE_CHECK, ...) \
  TH_DIM_APPLY((TYPE1, A, TYPE2, B, TYPE3, C), DIM, SIZE_CHECK(A, B, C, TH_dim), __VA_ARGS__)
#define TH_TENSOR_DIM_APPLY3_SIZE_EQ_EXCEPT_DIM(A, B, C, DIM) \
  TH_DIM_APPLY_SAME_SLICES(A, B, DIM) TH_DIM_APPLY_SAME_SLICES(A, C, DIM)

// clang-format off
#define TH_DIM_APPLY(OPERANDS, DIM, CHECK, ...)                               \
  {                                                                           \
    const int64_t TH_dim = (DIM);                                             \
    const int TH_dims = THMax(TH_FIRST(OPERANDS)->nDimension, 1);             \
    const int64_t* const TH_sizes = TH_FIRST(OPERANDS)->size;                 \
    if (TH_dims > TH_MAX_DIMS) THError("more than %d dimensions", TH_MAX_DIMS); \
    if (TH_dim < 0 || TH_dim >= TH_dims) {                                    \
      THError("dimension %lld is out of range", (long long)TH_dim);           \
    }                                                                         \
    TH_EACH(TH_DIM_APPLY_PREPARE, OPERANDS)                                   \
    CHECK                                                                     \
    int64_t TH_TENSOR_DIM_APPLY_counter[TH_MAX_DIMS];                         \
    int64_t TH_slices = 1;                                                    \
    for (int TH_d = 0; TH_d < TH_dims; TH_d++) {                              \
      TH_TENSOR_DIM_APPLY_counter[TH_d] = 0;                                  \
      if (TH_d != TH_dim) TH_slices *= TH_sizes[TH_d];                        \
    }                                                                         \
    for (; TH_slices > 0; TH_slices--) {                                      \
      do {                                                                    \
        __VA_ARGS__                                                           \
      } while (0);                                                            \
      for (int TH_d = 0; TH_d < TH_dims; TH_d++) {                            \
        if (TH_d == TH_dim) continue;                                         \
        TH_EACH(TH_DIM_APPLY_STEP, OPERANDS)                                  \
        if (++TH_TENSOR_DIM_APPLY_counter[TH_d] < TH_sizes[TH_d]) break;      \
        TH_EACH(TH_DIM_APPLY_REWIND, OPERANDS)                                \
        TH_TENSOR_DIM_APPLY_counter[TH_d] = 0;                                \
      }                                                                       \
    }                                                                         \
  }

#define TH_DIM_APPLY_PREPARE(TYPE, A)                                         \
  if (THMax(A->nDimension, 1) != TH_dims) {                                   \
    THError("inconsistent tensor size: " #A " has %d dimensions, not %d",     \
            A->nDimension, TH_dims);                                          \
  }                                                                           \
  TYPE* A##_data = (TYPE*)THRawTensor_data(TH_RAW(A));                        \
  const int64_t A##_size __attribute__((unused)) = A->size[TH_dim];           \
  const int64_t A##_stride __attribute__((unused)) = A->stride[TH_dim];

#define TH_DIM_APPLY_SAME_SLICES(A, B, DIM)                                   \
  for (int TH_d = 0; TH_d < A->nDimension; TH_d++) {                          \
    if (TH_d != (DIM) && A->size[TH_d] != B->size[TH_d]) {                    \
      THError("inconsistent tensor size: " #A " and " #B " differ in dimension %d", TH_d); \
    }                                                                         \
  }

#define TH_DIM_APPLY_STEP(TYPE, A) A##_data += A->stride[TH_d];
#define TH_DIM_APPLY_REWIND(TYPE, A) A##_data -= TH_sizes[TH_d] * A->stride[TH_d];
// clang-format on
