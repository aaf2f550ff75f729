// The tensor functions that old code calls around its own loops: views, copies, arithmetic,
// products and sums. ATen does the arithmetic, under TH's rules: the result is resized, operands
// need equal element counts rather than equal shapes, and integers divide by truncation.
//
// A workspace may bring its own THTensor_(clamp), say. So in C++ these are templates in a
// namespace: a plain function that fits a call as well wins it, and `::name` means that one alone.
//
// generic/THTensorMath.h is written once for both devices, in terms of the macros at the end.
#pragma once

#include "THCore.h"

// A tensor together with what its C type says of it.
typedef struct THOperand {
  THRawTensor* raw;
  char isFloating, isSigned, isCuda;
} THOperand;

// It holds any element exactly.
typedef long double THNumber;

typedef enum THMathOp {
  TH_OP_add,
  TH_OP_sub,
  TH_OP_mul,
  TH_OP_div,
  TH_OP_pow,
  TH_OP_clamp,
  TH_OP_abs,
  TH_OP_neg,
  TH_OP_sqrt,
  TH_OP_exp,
  TH_OP_log,
  TH_OP_tanh,
  TH_OP_sigmoid,
  TH_OP_addcmul,
  TH_OP_addcdiv,
  TH_OP_addmm,
  TH_OP_addmv,
  TH_OP_addr,
  TH_OP_baddbmm,
  TH_OP_sumall,
  TH_OP_meanall,
  TH_OP_minall,
  TH_OP_maxall
} THMathOp;

TH_API void THOperand_copy(THOperand target, THOperand source);
TH_API void THOperand_map(THMathOp op, THOperand result, THOperand t, THNumber a, THNumber b);
TH_API void THOperand_combine(THMathOp op, THOperand result, THOperand t, THNumber scale,
                              THOperand other);
TH_API void THOperand_accumulate(THMathOp op, THOperand result, THNumber beta, THOperand t,
                                 THNumber alpha, THOperand left, THOperand right);
TH_API THNumber THOperand_reduce(THMathOp op, THOperand t);
TH_API THNumber THOperand_dot(THOperand left, THOperand right);
TH_API void THOperand_sum(THOperand result, THOperand t, int dim, int keepdim);
TH_API void THOperand_indexSelect(THOperand result, THOperand t, int dim, THOperand index);
TH_API THNumber THOperand_get(THOperand t, int dims, const int64_t* index);
TH_API void THOperand_set(THOperand t, int dims, const int64_t* index, THNumber value);

TH_API THRawTensor* THRawTensor_newView(THRawTensor* self, THLongStorage* size);
TH_API void THRawTensor_unsqueeze(THRawTensor* self, THRawTensor* src, int dim);

static inline THOperand THOperand_of(const void* tensor, int isFloating, int isSigned, int isCuda) {
  const THOperand operand = {TH_RAW(tensor), (char)isFloating, (char)isSigned, (char)isCuda};
  return operand;
}

#ifdef __cplusplus
#define TH_BEGIN_DEFAULTS \
  extern "C++" {          \
  namespace th_defaults {
#define TH_END_DEFAULTS        \
  }                            \
  using namespace th_defaults; \
  }
#define TH_DEFAULT   \
  template <int = 0> \
  static inline
#else
#define TH_BEGIN_DEFAULTS
#define TH_END_DEFAULTS
#define TH_DEFAULT static inline
#endif

#define TH_OPERAND_OF(T, tensor, isCuda) THOperand_of(tensor, (T)0.5 != 0, (T)(-1) < 1, isCuda)

#include "generic/THStorageElements.h"

#include "THGenerateAllTypes.h"

#define THMath_(NAME) THTensor_(NAME)
#define THMathTensor THTensor
#define THMathStorage THStorage
#define THMathIndex THLongTensor
#define TH_MATH_IS_CUDA 0
#define TH_MATH_STATE_PARAMETER
#define TH_MATH_STATE

TH_BEGIN_DEFAULTS
#define TH_GENERIC_FILE "generic/THTensorMath.h"
#include "THGenerateAllTypes.h"
TH_END_DEFAULTS

#undef THMath_
#undef THMathTensor
#undef THMathStorage
#undef THMathIndex
#undef TH_MATH_IS_CUDA
#undef TH_MATH_STATE_PARAMETER
#undef TH_MATH_STATE
