// What a run of neighbouring elements does to the running value that enters it.
//
// A parallel scan combines runs before it knows that value. Their plain totals will not do: a run
// can overflow by itself where the running value does not, and the reverse. Each kind of run has:
//
//   Run{}          a run of no elements
//   of(load, a, b) the run of elements a to b
//   then(next)     this run followed by another
//   value()        the running value after the run, if it starts a chain
//   is_in_doubt()  whether only a scan of one element after another can tell that value
#pragma once

#include <ATen/OpMathType.h>

#include <limits>

#include "common/cuda/packs.cuh"
#include "cumulative.h"

namespace atenport::cuda {

template <class T>
using Accumulator =
    std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, uint32_t, at::opmath_type<T>>;

template <class Acc>
using RealOf = typename c10::scalar_value_type<Acc>::type;

template <class Acc>
constexpr bool kIsComplex = c10::is_complex<Acc>::value;

// Whether `function` holds for a real number, or for either part of a complex one.
template <class Acc, class Function>
__device__ __forceinline__ bool any_part(Acc number, const Function& function) {
  if constexpr (kIsComplex<Acc>) {
    return function(number.real()) | function(number.imag());
  } else {
    return function(number);
  }
}

template <class Acc>
__device__ __forceinline__ RealOf<Acc> largest_part(Acc number) {
  if constexpr (kIsComplex<Acc>) {
    return fmax(fabs(number.real()), fabs(number.imag()));
  } else {
    return fabs(number);
  }
}

template <class Acc>
__device__ __forceinline__ bool is_finite(Acc number) {
  return !any_part(number, [](auto part) { return !isfinite(part); });
}

// For integers, which wrap alike in any order, and for sums that cannot leave the range.
template <class Op, class Acc>
struct PlainRun {
  static constexpr bool kCanDoubt = false;
  Acc number = Op::kIdentity;

  template <class Load>
  static __device__ __forceinline__ PlainRun of(const Load& load, int begin, int end) {
    PlainRun run;
#pragma unroll 8
    for (int index = begin; index < end; ++index) run = run.then({load(index)});
    return run;
  }

  __device__ __forceinline__ PlainRun then(PlainRun next) const {
    return {Op::combine(number, next.number)};
  }

  __device__ __forceinline__ Acc value() const { return number; }
};

// A total, which is in doubt if it was made from a finite number near the end of the range.
// Infinities and NaNs among the elements give the same sum in any order, and raise no doubt.
template <class Acc>
struct SumRun {
  using Real = RealOf<Acc>;
  using Word = Bits<sizeof(Real)>;
  static constexpr bool kCanDoubt = true;
  // A running sum is made of under 2^10 totals, and a thread's total of under 2^7 elements.
  static constexpr Real kHugeTotal = std::numeric_limits<Real>::max() / (1 << 10);
  static constexpr Real kHugeElement = kHugeTotal / (1 << 7);
  static constexpr Word kDoubt = ~Word{0};  // A NaN. An element with these bits only costs time.

  Acc number = 0;

  static __device__ __forceinline__ bool reaches(Acc number, Real limit) {
    return any_part(number, [=](Real part) { return fabs(part) >= limit && isfinite(part); });
  }

  template <class Load>
  static __device__ __forceinline__ SumRun of(const Load& load, int begin, int end) {
    Acc total = 0;
    Real largest = 0;
#pragma unroll 8
    for (int index = begin; index < end; ++index) {
      const Acc element = load(index);
      total += element;
      largest = fmax(largest, largest_part(element));
    }
    if (largest < kHugeElement) return {total};
#pragma unroll 1
    for (int index = begin; index < end; ++index) {
      if (reaches(load(index), kHugeElement)) return {bits_as<Real>(kDoubt)};
    }
    return {total};
  }

  __device__ __forceinline__ SumRun then(SumRun next) const {
    const Acc total = number + next.number;
    const bool doubt = is_in_doubt() | next.is_in_doubt() | reaches(total, kHugeTotal);
    return {doubt ? Acc(bits_as<Real>(kDoubt)) : total};
  }

  __device__ __forceinline__ Acc value() const { return number; }

  __device__ __forceinline__ bool is_in_doubt() const {
    return any_part(number, [](Real part) { return bits_as<Word>(part) == kDoubt; });
  }
};

// A run of factors takes an entering value v
//
//   to infinity  if log2 |v| + peak >= 0: it overflows somewhere, before it can underflow
//   to zero      if log2 |v| + trough <= 0: it underflows first
//   to v * number * 2^exponent otherwise.
//
// Two runs in a row act in the same way, so these four numbers describe a run of any length. The
// mantissa `number` also holds the sign, and any zero, infinity or NaN among the factors.
template <class Acc>
struct alignas(std::is_same_v<Acc, float> ? 16 : alignof(Acc)) ProductRun {
  using Real = RealOf<Acc>;
  using Limits = std::numeric_limits<Real>;
  static constexpr bool kCanDoubt = true;
  // A product overflows at 2^kTop, and at 2^-kBottom it rounds to zero.
  static constexpr float kTop = Limits::max_exponent;
  static constexpr float kBottom = Limits::digits - Limits::min_exponent + 1;
  static constexpr float kPeakError = kTop / (1 << 15);  // That of 100 roundings and more.
  static constexpr int kStretch = 12;  // So many factors of 1000, or of 0.001, fit in a float.

  Acc number = 1;
  float exponent = 0;  // A whole number. It is exact for as long as any value comes through.
  float peak = -kTop, trough = kBottom;

  static __device__ __forceinline__ Acc scaled(Acc number, int exponent) {
    if constexpr (kIsComplex<Acc>) {
      return {ldexp(number.real(), exponent), ldexp(number.imag(), exponent)};
    } else {
      return ldexp(number, exponent);
    }
  }

  static __device__ __forceinline__ float log2_of(float size) { return __log2f(size); }

  static __device__ __forceinline__ float log2_of(double size) {
    int exponent;
    const float mantissa = 2 * frexp(size, &exponent);
    return exponent - 1 + __log2f(mantissa);
  }

  // Of factors whose running product stayed between the normal numbers `least` and `most`, up to
  // the first zero or NaN.
  static __device__ __forceinline__ ProductRun in_range(Acc product, Real least, Real most) {
    using Word = Bits<sizeof(Real)>;
    constexpr int kFractionBits = Limits::digits - 1, kBias = Limits::max_exponent - 1;
    const int biased = max(int(bits_as<Word>(largest_part(product)) >> kFractionBits), 1);
    // The inverse itself is not a normal number if the product is in the highest binade.
    const Real twice_inverse = bits_as<Real>(Word(2 * kBias + 1 - biased) << kFractionBits);
    return {product * twice_inverse * Real(0.5), float(biased - kBias), log2_of(most) - kTop,
            log2_of(least) + kBottom};
  }

  static __device__ __forceinline__ ProductRun of_one(Acc factor) {
    if (factor == Acc(0) || !is_finite(factor)) return {factor};
    const int exponent = ilogb(largest_part(factor));
    const float height = log2_of(largest_part(factor));
    return {scaled(factor, -exponent), float(exponent), fmaxf(height, 0) - kTop,
            fminf(height, 0) + kBottom};
  }

  // Multiplies the factors as they are. False if that leaves the range, which spoils `run`.
  template <int Unroll, class Load>
  static __device__ __forceinline__ bool multiply(const Load& load, int begin, int end,
                                                  ProductRun& run) {
    Acc product = 1;
    Real least = 1, most = 1;
    bool has_zero = false;
#pragma unroll Unroll
    for (int index = begin; index < end; ++index) {
      const Acc factor = load(index);
      product *= factor;
      has_zero |= factor == Acc(0);
      if (!has_zero) least = fmin(least, largest_part(product));
      most = fmax(most, largest_part(product));
    }
    run = in_range(product, least, most);
    return least >= Limits::min() && most <= Limits::max();
  }

  // All at once if that stays in range, else in stretches, and failing that one by one.
  template <class Load>
  static __device__ __forceinline__ ProductRun of(const Load& load, int begin, int end) {
    ProductRun run, stretch;
    if (multiply<8>(load, begin, end, stretch)) return stretch;
#pragma unroll 1
    for (; begin < end; begin += kStretch) {
      const int stop = min(begin + kStretch, end);
      if (multiply<4>(load, begin, stop, stretch)) {
        run = run.then(stretch);
        continue;
      }
#pragma unroll 1
      for (int index = begin; index < stop; ++index) run = run.then(of_one(load(index)));
    }
    return run;
  }

  // log2 of the product's size. It is NaN for zero and infinity, after which no size matters.
  __device__ __forceinline__ float height() const {
    float fraction;
    if constexpr (kIsComplex<Acc>) {
      fraction = __log2f(number.real() * number.real() + number.imag() * number.imag()) / 2;
    } else {
      // Unlike __log2f, it spends nothing on subnormals, which a mantissa never is.
      asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(fraction) : "f"(fabsf(number)));
    }
    return fmaf(fraction, 0, exponent + fraction);
  }

  __device__ __forceinline__ ProductRun then(ProductRun next) const {
    Acc product = number * next.number;
    float total = exponent + next.exponent;
    // A complex mantissa has a modulus of up to 2 * sqrt(2), so a product can be two binades up.
#pragma unroll
    for (int step = 0; step < 1 + kIsComplex<Acc>; ++step) {
      if (largest_part(product) >= 2) product *= Real(0.5), ++total;
    }
    // What this run has sent to zero or to infinity stays there. The inner calls pass over a NaN.
    const float start = height();
    return {product, total, fminf(fmaxf(start + next.peak, peak), trough),
            fmaxf(fminf(start + next.trough, trough), peak)};
  }

  __device__ __forceinline__ Acc value() const {
    if (peak >= 0) return number * Limits::infinity();
    return trough <= 0 ? number * Real(0) : scaled(number, exponent);
  }

  // Which part of a complex product overflows, and when, depends on its angle at every step.
  __device__ __forceinline__ bool is_in_doubt() const {
    return kIsComplex<Acc> ? peak > -2 || !is_finite(number) : fabsf(peak) < kPeakError;
  }
};

template <class Op, class T, class Acc = Accumulator<T>>
using RunOf = std::conditional_t<
    std::is_integral_v<T> || (std::is_same_v<Op, Sum> && std::is_same_v<T, c10::Half>),
    PlainRun<Op, Acc>, std::conditional_t<std::is_same_v<Op, Sum>, SumRun<Acc>, ProductRun<Acc>>>;

}  // namespace atenport::cuda
