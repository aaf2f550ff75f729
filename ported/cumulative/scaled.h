// Tensors of numbers with exponents of their own, whose sums and products never leave the range.
// Scaling is by constant powers of two, so it is exact, and autograd sees only the mantissas.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/cat.h>

#include <optional>

namespace atenport {

struct Scaled {
  at::Tensor mantissa, exponent;

  // `number` is single or double precision, real or complex.
  static Scaled of(const at::Tensor& number) {
    const at::Tensor exponent = number.detach().abs().log2().floor().nan_to_num(0, 0, 0);
    return {shifted(number, exponent.neg()), exponent};
  }

  at::Tensor value() const { return shifted(mantissa, exponent); }

  Scaled slice(int64_t dim, int64_t begin, std::optional<int64_t> end = std::nullopt) const {
    return {mantissa.slice(dim, begin, end), exponent.slice(dim, begin, end)};
  }

  Scaled followed_by(const Scaled& rest, int64_t dim) const {
    return {at::cat({mantissa, rest.mantissa}, dim), at::cat({exponent, rest.exponent}, dim)};
  }

  Scaled operator*(const Scaled& other) const {
    return normalised(mantissa.mul(other.mantissa), exponent.add(other.exponent));
  }

  // A zero has an exponent too, for its derivative's sake. It must not drown the other term.
  Scaled operator+(const Scaled& other) const {
    const at::Tensor own = exponent.where(mantissa.ne(0), other.exponent);
    const at::Tensor common = own.maximum(other.exponent.where(other.mantissa.ne(0), exponent));
    return normalised(shifted(mantissa, exponent.sub(common))
                          .add(shifted(other.mantissa, other.exponent.sub(common))),
                      common);
  }

 private:
  static Scaled normalised(const at::Tensor& number, const at::Tensor& exponent) {
    const Scaled scaled = of(number);
    return {scaled.mantissa, scaled.exponent.add(exponent)};
  }

  // By two finite factors: one could not span the range, and an infinite one would spoil a zero.
  static at::Tensor shifted(const at::Tensor& number, const at::Tensor& by) {
    const int most = 2 * (by.scalar_type() == at::kDouble ? 1022 : 126);
    const at::Tensor whole = by.clamp(-most, most), half = whole.mul(0.5).floor();
    return number.mul(half.exp2()).mul(whole.sub(half).exp2());
  }
};

}  // namespace atenport
