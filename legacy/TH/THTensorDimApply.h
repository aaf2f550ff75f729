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
// as TH_TENSOR_DIM_APPLY_counter, which it must THFree before it raises. `break` ends the whole
// walk, as does setting TH_TENSOR_DIM_APPLY_hasFinished. A scalar is one slice of one element.
#pragma once

#include "THForEachOperand.h"
#include "THMembers.h"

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
// For scatter: C, the index, fits in B, and in A but along DIM.
#define TH_TENSOR_DIM_APPLY3_SIZE_SCATTER(A, B, C, DIM)                       \
  for (int TH_d = 0; TH_d < TH_dims; TH_d++) {                                \
    if (C->size[TH_d] > B->size[TH_d] || (TH_d != (DIM) && C->size[TH_d] > A->size[TH_d])) { \
      THError("inconsistent tensor size: " #C " is too large in dimension %d", TH_d); \
    }                                                                         \
  }

#define TH_DIM_APPLY(OPERANDS, DIM, CHECK, ...)                               \
  {                                                                           \
    const int64_t TH_dim = (DIM);                                             \
    const int TH_dims = THTensor_nDimensionLegacyNoScalars(TH_FIRST(OPERANDS)); \
    const int64_t* const TH_sizes = TH_FIRST(OPERANDS)->size;                 \
    int TH_TENSOR_DIM_APPLY_hasFinished = !THRawTensor_nElement(TH_RAW(TH_FIRST(OPERANDS))); \
    int TH_TENSOR_DIM_APPLY_i TH_UNUSED;                                      \
    if (TH_dim < 0 || TH_dim >= TH_dims) {                                    \
      THError("dimension %lld is out of range", (long long)TH_dim);           \
    }                                                                         \
    TH_EACH(TH_DIM_APPLY_PREPARE, OPERANDS)                                   \
    CHECK                                                                     \
    int64_t* const TH_TENSOR_DIM_APPLY_counter = (int64_t*)THAlloc(TH_dims * sizeof(int64_t)); \
    memset(TH_TENSOR_DIM_APPLY_counter, 0, TH_dims * sizeof(int64_t));        \
    while (!TH_TENSOR_DIM_APPLY_hasFinished) {                                \
      { __VA_ARGS__ }                                                         \
      int TH_d = 0;                                                           \
      for (; TH_d < TH_dims; TH_d++) {                                        \
        if (TH_d == TH_dim) continue;                                         \
        TH_EACH(TH_DIM_APPLY_STEP, OPERANDS)                                  \
        if (++TH_TENSOR_DIM_APPLY_counter[TH_d] < TH_sizes[TH_d]) break;      \
        TH_EACH(TH_DIM_APPLY_REWIND, OPERANDS)                                \
        TH_TENSOR_DIM_APPLY_counter[TH_d] = 0;                                \
      }                                                                       \
      if (TH_d == TH_dims) break;                                             \
    }                                                                         \
    THFree(TH_TENSOR_DIM_APPLY_counter);                                      \
  }

#define TH_DIM_APPLY_PREPARE(TYPE, A)                                         \
  if (THTensor_nDimensionLegacyNoScalars(A) != TH_dims) {                     \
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
