// TH's arithmetic. The result comes first, is resized, and may be an operand too. Numbers become
// the element type T, operands are paired by count, and integers divide by truncation.
#ifndef OLD_TH_MATH_H
#define OLD_TH_MATH_H

#include "old_th.h"

namespace old_th {

inline void assign(const at::Tensor& result, const at::Tensor& values) {
  old_th::resize_as(result, values);
  result.copy_(values.view(result.sizes()));
}

template <typename Divisor>
at::Tensor divided(const at::Tensor& self, const Divisor& by) {
  return self.is_floating_point() ? self.div(by) : self.div(by, "trunc");
}

template <typename T>
void div(const at::Tensor& result, const at::Tensor& self, T by) {
  TORCH_CHECK(self.is_cpu() || by != 0, "division by zero");
  assign(result, divided(self, by));
}

// The lower bound won if the two crossed.
template <typename T>
void clamp(const at::Tensor& result, const at::Tensor& self, T lowest, T highest) {
  assign(result, self.masked_fill(self.gt(highest), highest).masked_fill_(self.lt(lowest), lowest));
}

template <typename T>
void csub(const at::Tensor& result, const at::Tensor& self, T scale, const at::Tensor& other) {
  assign(result, self.sub(paired(other, self), scale));
}

inline void cmul(const at::Tensor& result, const at::Tensor& self, const at::Tensor& other) {
  assign(result, self.mul(paired(other, self)));
}

inline void cdiv(const at::Tensor& result, const at::Tensor& self, const at::Tensor& other) {
  assign(result, divided(self, paired(other, self)));
}

// These two began by copying `self` to the result, even if that was also one of the factors.
template <typename T>
void addcmul(const at::Tensor& result, const at::Tensor& self, T scale, const at::Tensor& left,
             const at::Tensor& right) {
  if (!result.is_same(self)) assign(result, self.clone());
  assign(result, self.add(paired(left, self).mul(scale).mul(paired(right, self))));
}

template <typename T>
void addcdiv(const at::Tensor& result, const at::Tensor& self, T scale, const at::Tensor& left,
             const at::Tensor& right) {
  if (!result.is_same(self)) assign(result, self.clone());
  const at::Tensor a = paired(left, self), b = paired(right, self);
  assign(result, self.add(self.is_cpu() ? divided(a.mul(scale), b) : divided(a, b).mul(scale)));
}

// What a product was added to had to have its shape.
inline void assign_product(const at::Tensor& result, const at::Tensor& self,
                           const at::Tensor& sum) {
  TORCH_CHECK(self.is_same_size(sum), "size mismatch: a product cannot be added to ", self.sizes());
  assign(result, sum);
}

template <typename T>
void addmm(const at::Tensor& result, T beta, const at::Tensor& self, T alpha,
           const at::Tensor& left, const at::Tensor& right) {
  assign_product(result, self, self.addmm(left, right, beta, alpha));
}

template <typename T>
void addmv(const at::Tensor& result, T beta, const at::Tensor& self, T alpha,
           const at::Tensor& left, const at::Tensor& right) {
  assign_product(result, self, self.addmv(left, right, beta, alpha));
}

template <typename T>
void addr(const at::Tensor& result, T beta, const at::Tensor& self, T alpha, const at::Tensor& left,
          const at::Tensor& right) {
  assign_product(result, self, self.addr(left, right, beta, alpha));
}

template <typename T>
void baddbmm(const at::Tensor& result, T beta, const at::Tensor& self, T alpha,
             const at::Tensor& left, const at::Tensor& right) {
  assign_product(result, self, self.baddbmm(left, right, beta, alpha));
}

// Sums were kept in 64 bits.
template <typename T>
auto sum_all(const at::Tensor& self) {
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  return self.sum(c10::CppTypeToScalarType<Wide>::value).template item<Wide>();
}

template <typename T>
auto dot(const at::Tensor& self, const at::Tensor& other) {
  return sum_all<T>(self.mul(paired(other, self)));
}

template <typename T>
T only(const at::Tensor& scalar) {
  return scalar.item<T>();
}

inline double mean_all(const at::Tensor& self) {
  TORCH_CHECK(self.numel() > 0, "the tensor is empty");
  return self.mean(at::kDouble).item<double>();
}

// A vector summed to one element, and not to a scalar.
inline void sum(const at::Tensor& result, const at::Tensor& self, int d, bool keep_dim) {
  check_dim(self, d);
  const at::ScalarType wide = self.is_floating_point() ? at::kDouble : at::kLong;
  assign(result, self.sum(d, keep_dim || self.dim() == 1, wide));
}

inline void index_select(const at::Tensor& result, const at::Tensor& self, int d,
                         const at::Tensor& index) {
  check_dim(self, d);
  assign(result, self.index_select(d, index));
}

// A NaN in `self` gave way to the other value.
inline void cmax(const at::Tensor& result, const at::Tensor& self, const at::Tensor& other) {
  assign(result, self.where(self.gt(paired(other, self)), paired(other, self)));
}

inline void cmin(const at::Tensor& result, const at::Tensor& self, const at::Tensor& other) {
  assign(result, self.where(self.lt(paired(other, self)), paired(other, self)));
}

inline void cumsum(const at::Tensor& result, const at::Tensor& self, int d) {
  check_dim(self, d);
  assign(result, self.cumsum(d, self.is_floating_point() ? at::kDouble : at::kLong));
}

inline void cumprod(const at::Tensor& result, const at::Tensor& self, int d) {
  check_dim(self, d);
  assign(result, self.cumprod(d, self.is_floating_point() ? at::kDouble : at::kLong));
}

inline void mean(const at::Tensor& result, const at::Tensor& self, int d, bool keep_dim) {
  check_dim(self, d);
  assign(result, self.mean(d, keep_dim || self.dim() == 1, at::kDouble));
}

inline void assign_both(const at::Tensor& values, const at::Tensor& indices,
                        const std::tuple<at::Tensor, at::Tensor>& found) {
  assign(values, std::get<0>(found));
  assign(indices, std::get<1>(found));
}

inline void max(const at::Tensor& values, const at::Tensor& indices, const at::Tensor& self, int d,
                bool keep_dim) {
  check_dim(self, d);
  assign_both(values, indices, self.max(d, keep_dim || self.dim() == 1));
}

inline void min(const at::Tensor& values, const at::Tensor& indices, const at::Tensor& self, int d,
                bool keep_dim) {
  check_dim(self, d);
  assign_both(values, indices, self.min(d, keep_dim || self.dim() == 1));
}

// Equal values keep their order here. TH left them in whichever its quicksort came to.
inline void sort(const at::Tensor& values, const at::Tensor& indices, const at::Tensor& self, int d,
                 bool descending) {
  check_dim(self, d);
  assign_both(values, indices, self.sort(/*stable=*/true, d, descending));
}

inline void gather(const at::Tensor& result, const at::Tensor& self, int d,
                   const at::Tensor& index) {
  check_dim(self, d);
  assign(result, self.gather(d, index));
}

// No index counted from the end.
inline void index_fill(const at::Tensor& self, int d, const at::Tensor& index, at::Scalar value) {
  check_dim(self, d);
  TORCH_CHECK(!index.lt(0).any().item<bool>(), "an index is out of range");
  self.index_fill_(d, index, value);
}

// The sizes are a storage's elements.
inline void filled(const at::Tensor& result, const at::Tensor& sizes, int value) {
  resize_to(result, {sizes.data_ptr<int64_t>(), static_cast<size_t>(sizes.numel())});
  result.fill_(value);
}

}  // namespace old_th

#endif
