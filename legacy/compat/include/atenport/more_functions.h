// Included once for each element type of each device.

// clang-format off
#if TH_MORE_IS_CUDA
#define TH_T THCTensor*
#define TH_INDEX THCudaLongTensor*
#define TH_MORE_HEAD(Result, NAME, ...) static inline Result THCTensor_(NAME)(THC_UNUSED_STATE, __VA_ARGS__)
#define TH_GENERATOR
#define TH_THE_GENERATOR NULL
#else
#define TH_T THTensor*
#define TH_INDEX THLongTensor*
#define TH_MORE_HEAD(Result, NAME, ...) static inline Result THTensor_(NAME)(__VA_ARGS__)
#define TH_GENERATOR THGenerator* generator,
#define TH_THE_GENERATOR generator
#endif
#define TH_OF(tensor) TH_OPERAND_OF(real, tensor, TH_MORE_IS_CUDA)
#define TH_OF_INDEX(tensor) TH_OPERAND_OF(int64_t, tensor, TH_MORE_IS_CUDA)
#define TH_MORE_BODY(NAME, TENSORS, FIRST, SECOND, GENERATOR)                    \
  {                                                                              \
    const THOperand tensors[] = {TH_UNPACK TENSORS};                             \
    const THNumber numbers[] = {(THNumber)(FIRST), (THNumber)(SECOND)};          \
    THOperand_more(#NAME, tensors, numbers, GENERATOR);                          \
  }
#define TH_MORE(NAME, TENSORS, FIRST, SECOND, ...)                               \
  TH_MORE_HEAD(void, NAME, __VA_ARGS__) TH_MORE_BODY(NAME, TENSORS, FIRST, SECOND, NULL)

#define TH_UNARY(NAME) TH_MORE(NAME, (TH_OF(r), TH_OF(t)), 0, 0, TH_T r, TH_T t)
TH_UNARY(floor) TH_UNARY(ceil) TH_UNARY(trunc) TH_UNARY(sin) TH_UNARY(cos) TH_UNARY(sign)
TH_UNARY(rsqrt) TH_UNARY(log1p) TH_UNARY(cinv)
#undef TH_UNARY

TH_MORE(cmax, (TH_OF(r), TH_OF(t), TH_OF(u)), 0, 0, TH_T r, TH_T t, TH_T u)
TH_MORE(cmin, (TH_OF(r), TH_OF(t), TH_OF(u)), 0, 0, TH_T r, TH_T t, TH_T u)
TH_MORE(cumsum, (TH_OF(r), TH_OF(t)), dim, 0, TH_T r, TH_T t, int dim)
TH_MORE(cumprod, (TH_OF(r), TH_OF(t)), dim, 0, TH_T r, TH_T t, int dim)
TH_MORE(mean, (TH_OF(r), TH_OF(t)), dim, keep, TH_T r, TH_T t, int dim, int keep)

#define TH_WITH_INDICES(NAME)                                                    \
  TH_MORE(NAME, (TH_OF(r), TH_OF_INDEX(i), TH_OF(t)), dim, flag, TH_T r, TH_INDEX i, TH_T t, int dim, int flag)
TH_WITH_INDICES(max) TH_WITH_INDICES(min) TH_WITH_INDICES(sort)
#undef TH_WITH_INDICES

TH_MORE(gather, (TH_OF(r), TH_OF(t), TH_OF_INDEX(i)), dim, 0, TH_T r, TH_T t, int dim, TH_INDEX i)
#define TH_BY_INDEX(NAME)                                                        \
  TH_MORE(NAME, (TH_OF(r), TH_OF_INDEX(i), TH_OF(t)), dim, 0, TH_T r, int dim, TH_INDEX i, TH_T t)
TH_BY_INDEX(scatter) TH_BY_INDEX(scatterAdd) TH_BY_INDEX(indexAdd) TH_BY_INDEX(indexCopy)
#undef TH_BY_INDEX
TH_MORE(indexFill, (TH_OF(r), TH_OF_INDEX(i)), dim, value, TH_T r, int dim, TH_INDEX i, real value)

TH_MORE_HEAD(void, uniform, TH_T r, TH_GENERATOR double lowest, double highest)
TH_MORE_BODY(uniform, (TH_OF(r)), lowest, highest, TH_THE_GENERATOR)
TH_MORE_HEAD(void, normal, TH_T r, TH_GENERATOR double mean, double deviation)
TH_MORE_BODY(normal, (TH_OF(r)), mean, deviation, TH_THE_GENERATOR)
TH_MORE_HEAD(void, bernoulli, TH_T r, TH_GENERATOR double chance)
TH_MORE_BODY(bernoulli, (TH_OF(r)), chance, 0, TH_THE_GENERATOR)

#undef TH_T
#undef TH_INDEX
#undef TH_MORE_HEAD
#undef TH_GENERATOR
#undef TH_THE_GENERATOR
#undef TH_OF
#undef TH_OF_INDEX
#undef TH_MORE_BODY
#undef TH_MORE
    // clang-format on
