// TH kept a dim apply's counter on the heap, and old statements THFree it before they raise. The
// runtime keeps it on the stack, so an extension's statement is shown a copy that it may free.
#pragma once

#include "../../../TH/THTensorDimApply.h"

#undef TH_TENSOR_DIM_APPLY
#undef TH_TENSOR_DIM_APPLY2
#undef TH_TENSOR_DIM_APPLY3

// clang-format off
#define TH_TENSOR_DIM_APPLY(TYPE, A, DIM, ...) \
  TH_DIM_APPLY_ON_HEAP((TYPE, A), DIM, , __VA_ARGS__)
#define TH_TENSOR_DIM_APPLY2(TYPE1, A, TYPE2, B, DIM, ...) \
  TH_DIM_APPLY_ON_HEAP((TYPE1, A, TYPE2, B), DIM, TH_DIM_APPLY_SAME_SLICES(A, B, TH_dim), __VA_ARGS__)
#define TH_TENSOR_DIM_APPLY3(TYPE1, A, TYPE2, B, TYPE3, C, DIM, SIZE_CHECK, ...) \
  TH_DIM_APPLY_ON_HEAP((TYPE1, A, TYPE2, B, TYPE3, C), DIM, SIZE_CHECK(A, B, C, TH_dim), __VA_ARGS__)

#define TH_DIM_APPLY_ON_HEAP(OPERANDS, DIM, CHECK, ...)                         \
  {                                                                             \
    int64_t* TH_copy = NULL;                                                    \
    TH_DIM_APPLY(OPERANDS, DIM, CHECK,                                          \
      if (!TH_copy) TH_copy = (int64_t*)THAlloc(TH_dims * sizeof(int64_t));     \
      memcpy(TH_copy, TH_TENSOR_DIM_APPLY_counter, TH_dims * sizeof(int64_t));  \
      int64_t* TH_TENSOR_DIM_APPLY_counter __attribute__((unused)) = TH_copy;   \
      __VA_ARGS__)                                                              \
    THFree(TH_copy);                                                            \
  }
// clang-format on
