// Arithmetic that a functor can spell the same way for every type.
//
// Each operation returns the element type. So small integers wrap, and half rounds, after every
// step of a formula rather than once at its end.
#pragma once

#include <cuda_fp16.h>

#include "TH/THGeneral.h"

#define THC_INLINE static __host__ __device__ __forceinline__

template <typename In, typename Out>
struct ScalarConvert {
  THC_INLINE Out to(In value) { return static_cast<Out>(value); }
};

template <typename Out>
struct ScalarConvert<THHalf, Out> {
  THC_INLINE Out to(THHalf value) {
    __half_raw raw;
    raw.x = value.x;
    return static_cast<Out>(__half2float(__half(raw)));
  }
};

template <typename In>
struct ScalarConvert<In, THHalf> {
  THC_INLINE THHalf to(In value) {
    const __half_raw raw = __float2half(static_cast<float>(value));
    return THHalf{raw.x};
  }
};

template <>
struct ScalarConvert<THHalf, THHalf> {
  THC_INLINE THHalf to(THHalf value) { return value; }
};

// The type that one operation is carried out in.
template <typename T>
struct THCOperationType {
  using type = T;
};

template <>
struct THCOperationType<THHalf> {
  using type = float;
};

template <typename T>
class THCNumerics {
  using Wide = typename THCOperationType<T>::type;
  THC_INLINE Wide widen(T value) { return ScalarConvert<T, Wide>::to(value); }
  THC_INLINE T narrow(Wide value) { return ScalarConvert<Wide, T>::to(value); }

 public:
  THC_INLINE T add(T a, T b) { return narrow(widen(a) + widen(b)); }
  THC_INLINE T sub(T a, T b) { return narrow(widen(a) - widen(b)); }
  THC_INLINE T mul(T a, T b) { return narrow(widen(a) * widen(b)); }
  THC_INLINE T div(T a, T b) { return narrow(widen(a) / widen(b)); }
  THC_INLINE T neg(T a) { return narrow(-widen(a)); }

  THC_INLINE bool eq(T a, T b) { return widen(a) == widen(b); }
  THC_INLINE bool ne(T a, T b) { return widen(a) != widen(b); }
  THC_INLINE bool lt(T a, T b) { return widen(a) < widen(b); }
  THC_INLINE bool le(T a, T b) { return widen(a) <= widen(b); }
  THC_INLINE bool gt(T a, T b) { return widen(a) > widen(b); }
  THC_INLINE bool ge(T a, T b) { return widen(a) >= widen(b); }
};

#undef THC_INLINE
