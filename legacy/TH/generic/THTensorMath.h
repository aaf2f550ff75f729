// Included once for each element type of each device, by THTensorMath.h and THCTensorMath.h.

// clang-format off
#define TH_DEFINE(Result, NAME, ...)                                                              \
  TH_DEFAULT Result THMath_(NAME)(TH_MATH_STATE_PARAMETER __VA_ARGS__)
#define TH_CALL(NAME, ...) THMath_(NAME)(TH_MATH_STATE __VA_ARGS__)
#define TH_OF(tensor) TH_OPERAND_OF(real, tensor, TH_MATH_IS_CUDA)

// Shapes and views.

TH_DEFINE(int, dim, const THMathTensor* self) { return self->nDimension; }
TH_DEFINE(int, _nDimension, const THMathTensor* self) { return THTensor_nDimensionLegacyAll(self); }
TH_DEFINE(int, nDimensionLegacyAll, const THMathTensor* self) { return TH_CALL(_nDimension, self); }
TH_DEFINE(int, nDimensionLegacyNoScalars, const THMathTensor* self) {
  return THTensor_nDimensionLegacyNoScalars(self);
}
TH_DEFINE(int64_t, sizeLegacyNoScalars, const THMathTensor* self, int dim) {
  return THTensor_sizeLegacyNoScalars(self, dim);
}
TH_DEFINE(int64_t, strideLegacyNoScalars, const THMathTensor* self, int dim) {
  return THTensor_strideLegacyNoScalars(self, dim);
}
TH_DEFINE(THDescBuff, sizeDesc, const THMathTensor* self) { return THRawTensor_sizeDesc(TH_RAW(self)); }
TH_DEFINE(ptrdiff_t, numel, const THMathTensor* self) { return TH_CALL(nElement, self); }
TH_DEFINE(THLongStorage*, newSizeOf, const THMathTensor* self) {
  return THLongStorage_newWithElements(self->nDimension, self->size);
}
TH_DEFINE(THLongStorage*, newStrideOf, const THMathTensor* self) {
  return THLongStorage_newWithElements(self->nDimension, self->stride);
}
TH_DEFINE(THMathTensor*, newWithSize, THLongStorage* size, THLongStorage* stride) {
  THMathTensor* self = TH_CALL(newWithSize1d, 0);
  TH_CALL(resize, self, size, stride);
  return self;
}
#ifdef __cplusplus
using ::THMath_(resize);
TH_DEFINE(void, resize, THMathTensor* self, const std::vector<int64_t>& size,
          const std::vector<int64_t>& stride) {
  THArgCheck(stride.empty() || stride.size() == size.size(), 3, "expected one stride for each size");
  TH_CALL(resizeNd, self, (int)size.size(), size.data(), stride.empty() ? NULL : stride.data());
}
#endif
TH_DEFINE(THMathTensor*, newView, THMathTensor* self, THLongStorage* size) {
  return (THMathTensor*)THRawTensor_newView(TH_RAW(self), size);
}
TH_DEFINE(void, unsqueeze1d, THMathTensor* self, THMathTensor* src, int dim) {
  THRawTensor_unsqueeze(TH_RAW(self), TH_RAW(src), dim);
}
TH_DEFINE(void, squeeze1d, THMathTensor* self, THMathTensor* src, int dim) {
  TH_CALL(set, self, src);
  if (TH_CALL(size, self, dim) == 1 && self->nDimension > 1) TH_CALL(select, self, NULL, dim, 0);
}
// A reduction works with the dimension kept, so a result that already lacks it gets it back.
TH_DEFINE(void, preserveReduceDimSemantics, THMathTensor* result, int dims, int dim, int keepdim) {
  const int has = THTensor_nDimensionLegacyAll(result);
  if (!keepdim && has > 0 && has == dims - 1) TH_CALL(unsqueeze1d, result, NULL, dim);
}

// Each is given sizes and strides in turn.
#define TH_WITH_STORAGE(N, PARAMETERS, ...)                                                       \
  TH_DEFINE(THMathTensor*, newWithStorage##N##d, THMathStorage* storage, ptrdiff_t offset,        \
              TH_UNPACK PARAMETERS) {                                                             \
    const int64_t given[] = {__VA_ARGS__};                                                        \
    int64_t size[N], stride[N];                                                                   \
    for (int i = 0; i < N; i++) {                                                                 \
      size[i] = given[2 * i];                                                                     \
      stride[i] = given[2 * i + 1];                                                               \
    }                                                                                             \
    return TH_CALL(newWithStorageNd, storage, offset, N, size, stride);                           \
  }
TH_WITH_STORAGE(1, (int64_t a, int64_t b), a, b)
TH_WITH_STORAGE(2, (int64_t a, int64_t b, int64_t c, int64_t d), a, b, c, d)
TH_WITH_STORAGE(3, (int64_t a, int64_t b, int64_t c, int64_t d, int64_t e, int64_t f),
                a, b, c, d, e, f)
TH_WITH_STORAGE(4, (int64_t a, int64_t b, int64_t c, int64_t d, int64_t e, int64_t f, int64_t g,
                    int64_t h), a, b, c, d, e, f, g, h)
#undef TH_WITH_STORAGE

// Single elements.

#define TH_ELEMENT(N, PARAMETERS, ...)                                                            \
  TH_DEFINE(real, get##N##d, const THMathTensor* self, TH_UNPACK PARAMETERS) {                    \
    const int64_t index[] = {__VA_ARGS__};                                                        \
    return (real)THOperand_get(TH_OF(self), N, index);                                            \
  }                                                                                               \
  TH_DEFINE(void, set##N##d, THMathTensor* self, TH_UNPACK PARAMETERS, real value) {              \
    const int64_t index[] = {__VA_ARGS__};                                                        \
    THOperand_set(TH_OF(self), N, index, value);                                                  \
  }
TH_ELEMENT(1, (int64_t i), i)
TH_ELEMENT(2, (int64_t i, int64_t j), i, j)
TH_ELEMENT(3, (int64_t i, int64_t j, int64_t k), i, j, k)
TH_ELEMENT(4, (int64_t i, int64_t j, int64_t k, int64_t l), i, j, k, l)
#undef TH_ELEMENT

// Filling, and copying from a CPU tensor of any type.

#define TH_CONSTANT(NAME, VALUE)                                                                  \
  TH_DEFINE(void, NAME, THMathTensor* result, THLongStorage* size) {                              \
    TH_CALL(resize, result, size, NULL);                                                          \
    TH_CALL(fill, result, VALUE);                                                                 \
  }                                                                                               \
  TH_DEFINE(void, NAME##Like, THMathTensor* result, THMathTensor* like) {                         \
    TH_CALL(resizeAs, result, like);                                                              \
    TH_CALL(fill, result, VALUE);                                                                 \
  }
TH_CONSTANT(zeros, 0)
TH_CONSTANT(ones, 1)
#undef TH_CONSTANT

#define TH_COPY_FROM(Name, T)                                                                     \
  TH_DEFINE(void, copy##Name, THMathTensor* self, TH##Name##Tensor* src) {                        \
    THOperand_copy(TH_OF(self), TH_OPERAND_OF(T, src, 0));                                        \
  }
TH_COPY_FROM(Byte, uint8_t)
TH_COPY_FROM(Char, int8_t)
TH_COPY_FROM(Short, int16_t)
TH_COPY_FROM(Int, int32_t)
TH_COPY_FROM(Long, int64_t)
TH_COPY_FROM(Float, float)
TH_COPY_FROM(Double, double)
#undef TH_COPY_FROM

#if TH_MATH_IS_CUDA
// And the copies whose source is on the GPU.
#define TH_COPY_FROM(NAME, Source, T)                                                             \
  TH_DEFINE(void, NAME, THMathTensor* self, Source* src) {                                        \
    THOperand_copy(TH_OF(self), TH_OPERAND_OF(T, src, 1));                                        \
  }
TH_COPY_FROM(copyCudaByte, THCudaByteTensor, uint8_t)
TH_COPY_FROM(copyCudaInt, THCudaIntTensor, int32_t)
TH_COPY_FROM(copyCudaLong, THCudaLongTensor, int64_t)
TH_COPY_FROM(copyCudaFloat, THCudaTensor, float)
TH_COPY_FROM(copyCudaDouble, THCudaDoubleTensor, double)
#undef TH_COPY_FROM

static inline void THTensor_(copyCuda)(THC_UNUSED_STATE, THTensor* self, THMathTensor* src) {
  THOperand_copy(TH_OPERAND_OF(real, self, 0), TH_OF(src));
}
TH_DEFINE(void, copyCPU, THMathTensor* self, THTensor* src) {
  THOperand_copy(TH_OF(self), TH_OPERAND_OF(real, src, 0));
}
#endif

// Pointwise arithmetic.

#define TH_UNARY(NAME)                                                                            \
  TH_DEFINE(void, NAME, THMathTensor* result, THMathTensor* t) {                                  \
    THOperand_map(TH_OP_##NAME, TH_OF(result), TH_OF(t), 0, 0);                                   \
  }
TH_UNARY(abs) TH_UNARY(neg) TH_UNARY(sqrt) TH_UNARY(exp) TH_UNARY(log) TH_UNARY(tanh)
TH_UNARY(sigmoid)
#undef TH_UNARY

#define TH_WITH_NUMBER(NAME)                                                                      \
  TH_DEFINE(void, NAME, THMathTensor* result, THMathTensor* t, real value) {                      \
    THOperand_map(TH_OP_##NAME, TH_OF(result), TH_OF(t), value, 0);                               \
  }
TH_WITH_NUMBER(add) TH_WITH_NUMBER(sub) TH_WITH_NUMBER(mul) TH_WITH_NUMBER(div) TH_WITH_NUMBER(pow)
#undef TH_WITH_NUMBER

TH_DEFINE(void, clamp, THMathTensor* result, THMathTensor* t, real lowest, real highest) {
  THOperand_map(TH_OP_clamp, TH_OF(result), TH_OF(t), lowest, highest);
}
TH_DEFINE(void, cadd, THMathTensor* result, THMathTensor* t, real scale, THMathTensor* src) {
  THOperand_combine(TH_OP_add, TH_OF(result), TH_OF(t), scale, TH_OF(src));
}
TH_DEFINE(void, csub, THMathTensor* result, THMathTensor* t, real scale, THMathTensor* src) {
  THOperand_combine(TH_OP_sub, TH_OF(result), TH_OF(t), scale, TH_OF(src));
}
TH_DEFINE(void, cmul, THMathTensor* result, THMathTensor* t, THMathTensor* src) {
  THOperand_combine(TH_OP_mul, TH_OF(result), TH_OF(t), 1, TH_OF(src));
}
TH_DEFINE(void, cdiv, THMathTensor* result, THMathTensor* t, THMathTensor* src) {
  THOperand_combine(TH_OP_div, TH_OF(result), TH_OF(t), 1, TH_OF(src));
}

// result = beta * t + alpha * (left OP right), where the pointwise ones have no beta.

#define TH_ACCUMULATE(NAME, BETA, ...)                                                            \
  TH_DEFINE(void, NAME, __VA_ARGS__, real alpha, THMathTensor* left, THMathTensor* right) {       \
    THOperand_accumulate(TH_OP_##NAME, TH_OF(result), BETA, TH_OF(t), alpha, TH_OF(left),         \
                         TH_OF(right));                                                           \
  }
TH_ACCUMULATE(addcmul, 1, THMathTensor* result, THMathTensor* t)
TH_ACCUMULATE(addcdiv, 1, THMathTensor* result, THMathTensor* t)
TH_ACCUMULATE(addmm, beta, THMathTensor* result, real beta, THMathTensor* t)
TH_ACCUMULATE(addmv, beta, THMathTensor* result, real beta, THMathTensor* t)
TH_ACCUMULATE(addr, beta, THMathTensor* result, real beta, THMathTensor* t)
TH_ACCUMULATE(baddbmm, beta, THMathTensor* result, real beta, THMathTensor* t)
#undef TH_ACCUMULATE

// Reductions and indexing.

#define TH_REDUCE(Result, NAME)                                                                   \
  TH_DEFINE(Result, NAME, THMathTensor* t) {                                                      \
    return (Result)THOperand_reduce(TH_OP_##NAME, TH_OF(t));                                      \
  }
TH_REDUCE(accreal, sumall) TH_REDUCE(accreal, meanall) TH_REDUCE(real, minall) TH_REDUCE(real, maxall)
#undef TH_REDUCE

TH_DEFINE(accreal, dot, THMathTensor* left, THMathTensor* right) {
  return (accreal)THOperand_dot(TH_OF(left), TH_OF(right));
}
TH_DEFINE(void, sum, THMathTensor* result, THMathTensor* t, int dim, int keepdim) {
  THOperand_sum(TH_OF(result), TH_OF(t), dim, keepdim);
}
TH_DEFINE(void, indexSelect, THMathTensor* result, THMathTensor* t, int dim, THMathIndex* index) {
  THOperand_indexSelect(TH_OF(result), TH_OF(t), dim, TH_OPERAND_OF(int64_t, index, TH_MATH_IS_CUDA));
}

#undef TH_DEFINE
#undef TH_CALL
#undef TH_OF
// clang-format on
