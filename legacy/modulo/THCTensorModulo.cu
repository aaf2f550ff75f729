#include "THCApply.cuh"
#include "THCNumerics.cuh"
#include "THCTensorModulo.h"

// A member of the functors and not a template argument, which halves the kernels to compile.
enum class Modulo { Fmod, Remainder };

template <typename T>
__device__ T floatingFmod(T a, T b) {
  using Float = std::conditional_t<std::is_same_v<T, double>, double, float>;
  return ScalarConvert<Float, T>::to(
      fmod(ScalarConvert<T, Float>::to(a), ScalarConvert<T, Float>::to(b)));
}

// An integer zero divisor does not trap on a GPU; the answer is unspecified.
template <typename T>
__device__ T remainderOf(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    const T left = a % b;
    return left != 0 && (left > 0) != (b > 0) ? left + b : left;
  } else {
    // The quotient is rounded to T, half included, before its floor is taken. A zero or infinite
    // divisor gives NaN.
    using Wide = typename THCOperationType<T>::type;
    using Widen = ScalarConvert<T, Wide>;
    const Wide quotient = floor(Widen::to(THCNumerics<T>::div(a, b)));
    return ScalarConvert<Wide, T>::to(Widen::to(a) - Widen::to(b) * quotient);
  }
}

// fmod by a number takes integers through float, so it is wrong beyond 2^24.
template <typename T>
struct TensorModuloConstantOp {
  Modulo kind;
  T value;

  __device__ void operator()(T* out, T* in) const {
    *out = kind == Modulo::Fmod ? floatingFmod(*in, value) : remainderOf(*in, value);
  }
};

template <typename T>
struct TensorModuloOp {
  Modulo kind;

  __device__ void operator()(T* out, T* a, T* b) const {
    if (kind == Modulo::Remainder) {
      *out = remainderOf(*a, *b);
    } else if constexpr (std::is_integral_v<T>) {
      *out = *a % *b;
    } else {
      *out = floatingFmod(*a, *b);
    }
  }
};

#include "generic/THCTensorModulo.cu"

#include "THCGenerateAllTypes.h"
