#pragma once

#include <cmath>

#include "common/kernel.h"

namespace atenport {

// A slice is all elements at one index of the chosen dim.
struct Renorm {
  enum Operand { kOut, kSelf, kFactor };

  c10::ScalarType dtype;
  double p, maxnorm;
  Dim slices;
  Layout within;  // Of the first slice. The input is the output itself, or lies apart from it.

  bool in_place() const { return within.address[kOut] == within.address[kSelf]; }

  // All slices, with a third operand: each one's entry in an array at `factors`.
  Layout with_factors(int64_t factors, int64_t factor_size) const {
    Layout layout = within;
    layout.operands = 3;
    layout.address[kFactor] = factors;
    layout.dims.push_back(slices);
    layout.dims.back().stride[kFactor] = factor_size;
    layout.coalesce();
    return layout;
  }
};

// The input in the output's place, in the order of its own memory. Broadcast dims come first.
inline Layout led_by_input(Layout layout) {
  layout.address[Renorm::kOut] = layout.address[Renorm::kSelf];
  for (Dim& dim : layout.dims) dim.stride[Renorm::kOut] = dim.stride[Renorm::kSelf];
  layout.coalesce();
  return layout;
}

constexpr double kRenormEpsilon = 1e-7;

// A p-norm is the root of a total of terms.
template <class Real>
struct Norm {
  enum Order { kOne, kTwo, kInfinite, kOther };

  Order order;
  Real p, maxnorm;

  explicit Norm(const Renorm& call)
      : order(call.p == 1          ? kOne
              : call.p == 2        ? kTwo
              : std::isinf(call.p) ? kInfinite
                                   : kOther),
        p(call.p),
        maxnorm(call.maxnorm) {}

  // Calls `function` with `add(total, element)` for this order, so that its loop has no branch.
  template <class Function>
  C10_HOST_DEVICE C10_ALWAYS_INLINE void with_adder(const Function& function) const {
    switch (order) {
      case kOne:
        return function([](Real total, auto x) { return total + magnitude(x); });
      case kTwo:
        return function([](Real total, auto x) { return total + square(x); });
      case kInfinite:
        return function([](Real total, auto x) { return larger(total, magnitude(x)); });
      case kOther:
        return function([p = p](Real total, auto x) { return total + power(magnitude(x), p); });
    }
  }

  C10_HOST_DEVICE Real merge(Real a, Real b) const {
    return order == kInfinite ? larger(a, b) : a + b;
  }

  // A slice whose norm is NaN is left as it is.
  C10_HOST_DEVICE Real factor(Real total) const {
    const Real norm = order == kTwo     ? std::sqrt(total)
                      : order == kOther ? power(total, 1 / p)
                                        : total;
    return norm > maxnorm ? maxnorm / (norm + Real(kRenormEpsilon)) : 1;
  }

 private:
  C10_HOST_DEVICE static Real larger(Real a, Real b) { return (b > a) | (b != b) ? b : a; }
  C10_HOST_DEVICE static Real square(Real x) { return x * x; }
  C10_HOST_DEVICE static Real magnitude(Real x) { return std::abs(x); }

  template <class Part>
  C10_HOST_DEVICE static Real square(c10::complex<Part> z) {
    return square(z.real()) + square(z.imag());
  }

  // Out of line, as these two are long, and loops are unrolled.
  template <class Part>
  C10_HOST_DEVICE __attribute__((noinline)) static Real magnitude(c10::complex<Part> z) {
    return std::hypot(z.real(), z.imag());
  }

  C10_HOST_DEVICE __attribute__((noinline)) static Real power(Real x, Real p) {
    return std::pow(x, p);
  }
};

struct Trace {
  c10::ScalarType dtype;  // Of the input.
  void* out;
  const void* first;
  int64_t count, step;  // The diagonal's length, and its stride in elements.
};

// What a diagonal is summed in, and what the sum is stored as.
template <class T>
using TraceSum =
    std::conditional_t<std::is_integral_v<T>, uint64_t,
                       std::conditional_t<c10::is_complex<T>::value, c10::complex<double>, double>>;
template <class T>
using TraceResult = std::conditional_t<std::is_integral_v<T>, int64_t, T>;

inline Kernel<void(const Renorm&)> renorm_kernel;
inline Kernel<void(const Trace&)> trace_kernel;

}  // namespace atenport
