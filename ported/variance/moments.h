// What a variance needs to know of some values, in a form that loses nothing to cancellation.
//
// The sums are of differences from a shift, which follows the mean. Unlike Welford's running mean
// it need not be exact, since `sum` keeps the rest. So a batch costs one division, not one a value.
#pragma once

#include <c10/macros/Macros.h>

#include <cmath>

namespace atenport {

template <class Real>
struct alignas(16) Moments {
  Real count, shift, sum, squares;

  C10_HOST_DEVICE void move_to(Real new_shift) {
    const Real step = new_shift - shift, new_sum = sum - count * step;
    squares -= step * (sum + new_sum);
    sum = new_sum;
    shift = new_shift;
  }

  // Values far from the shift cancel. It is enough to do this whenever the count has grown a few
  // times over, since the earlier values then still weigh in the variance.
  C10_HOST_DEVICE void centre() { move_to(shift + roughly(sum, count)); }

  C10_HOST_DEVICE static Moments merged(Moments a, Moments b) {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    const Real count = a.count + b.count;
    const Real shift = a.shift + (b.shift - a.shift) * roughly(b.count, count);
    a.move_to(shift);
    b.move_to(shift);
    return {count, shift, a.sum + b.sum, a.squares + b.squares};
  }

  C10_HOST_DEVICE Real variance(Real divisor) const {
    if (!std::isfinite(sum)) return NAN;
    const Real centred = std::isfinite(squares) ? squares - sum * (sum / count) : INFINITY;
    return (centred < 0 ? 0 : centred) / divisor;
  }

 private:
  C10_HOST_DEVICE static Real roughly(Real dividend, Real divisor) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Real) == sizeof(float)) return __fdividef(dividend, divisor);
#endif
    return dividend / divisor;
  }
};

}  // namespace atenport
