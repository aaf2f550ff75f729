// TH's functions that make tensors and views. An at::Tensor counts its own references, so nothing
// is freed by hand. A storage is a vector of all its elements.
#ifndef OLD_TH_VIEWS_H
#define OLD_TH_VIEWS_H

#include "old_th.h"

namespace old_th {

template <typename T, typename... Sizes>
at::Tensor make(at::DeviceType device, Sizes... sizes) {
  at::Tensor self = at::empty({0}, at::dtype<T>().device(device));
  old_th::resize(self, sizes...);
  return self;
}

template <typename T, typename... Values>
at::Tensor storage_of(at::DeviceType device, Values... values) {
  return at::tensor(at::ArrayRef<T>({static_cast<T>(values)...})).to(device);
}

// It has the elements that lie outside a view too.
inline at::Tensor storage(const at::Tensor& self) {
  return at::empty({0}, self.options()).set_(self.storage());
}

inline at::Tensor sizes_of(const at::Tensor& self) {
  return at::tensor(self.sizes().slice(0, dim(self)));
}

inline at::Tensor strides_of(const at::Tensor& self) {
  return at::tensor(self.strides().slice(0, dim(self)));
}

inline at::IntArrayRef numbers_in(const at::Tensor& list) {
  return {list.data_ptr<int64_t>(), static_cast<size_t>(list.numel())};
}

// No strides meant contiguous, and so did a negative one for its dimension.
inline void resize_nd(const at::Tensor& self, int dims, const int64_t* sizes,
                      const int64_t* strides) {
  const auto end = std::find_if(sizes, sizes + dims, [](int64_t n) { return n <= 0; });
  const at::DimVector kept(sizes, end);  // `sizes` may be the tensor's own.
  if (!strides || kept.empty()) return resize_to(self, kept);
  at::DimVector steps(kept.size());
  int64_t dense = 1;
  bool fits = self.sizes() == at::IntArrayRef(kept);
  for (int d = kept.size() - 1; d >= 0; d--) {
    steps[d] = strides[d] >= 0 ? strides[d] : dense;
    dense = steps[d] * kept[d];
    fits = fits && (strides[d] < 0 || strides[d] == self.stride(d));
  }
  if (!fits) self.set_(self.storage(), self.storage_offset(), kept, steps);
}

inline void resize_by(const at::Tensor& self, const at::Tensor& sizes, const at::Tensor& strides) {
  TORCH_CHECK(!strides.defined() || strides.numel() == sizes.numel(),
              "expected one stride for each size");
  resize_nd(self, sizes.numel(), sizes.data_ptr<int64_t>(),
            strides.defined() ? strides.data_ptr<int64_t>() : nullptr);
}

template <typename T>
at::Tensor make_by(at::DeviceType device, const at::Tensor& sizes, const at::Tensor& strides) {
  at::Tensor self = make<T>(device);
  resize_by(self, sizes, strides);
  return self;
}

// It is given sizes and strides in turn.
template <typename... Numbers>
at::Tensor over(const at::Tensor& storage, int64_t offset, Numbers... numbers) {
  const int64_t given[] = {static_cast<int64_t>(numbers)...};
  at::DimVector sizes, strides;
  for (size_t i = 0; i < sizeof...(numbers); i += 2) {
    sizes.push_back(given[i]);
    strides.push_back(given[i + 1]);
  }
  at::Tensor self = at::empty({0}, storage.options()).set_(storage.storage(), offset, {0}, {1});
  resize_nd(self, sizes.size(), sizes.data(), strides.data());
  return self;
}

// No index counted from the end, no slice was empty, and a vector had no slices to select.
inline at::Tensor narrowed(const at::Tensor& self, int d, int64_t first, int64_t length) {
  TORCH_CHECK(first >= 0 && length > 0 && first <= old_th::size(self, d) - length, "out of range");
  return self.narrow(d, first, length);
}

inline at::Tensor selected(const at::Tensor& self, int d, int64_t index) {
  TORCH_CHECK(dim(self) > 1, "a vector has no slices to select");
  return narrowed(self, d, index, 1).squeeze(d);
}

inline at::Tensor transposed(const at::Tensor& self, int d0, int d1) {
  check_dim(self, d0);
  check_dim(self, d1);
  return self.transpose(d0, d1);
}

inline at::Tensor unfolded(const at::Tensor& self, int d, int64_t length, int64_t step) {
  check_dim(self, d);
  return self.unfold(d, length, step);
}

inline at::Tensor viewed(const at::Tensor& self, const at::Tensor& sizes) {
  TORCH_CHECK(self.is_contiguous(), "the tensor is not contiguous");
  return self.view(numbers_in(sizes));
}

inline void copy_to(const at::Tensor& source, const at::Tensor& target) {
  old_th::copy(target, source);
}

// These make `self` a view of `source`, for everyone who holds it. No source means `self`.

inline const at::Tensor& or_self(const at::Tensor& source, const at::Tensor& self) {
  return source.defined() ? source : self;
}

inline void rebind(const at::Tensor& self, const at::Tensor& source) {
  if (source.defined()) self.set_(source);
}

inline void narrow(const at::Tensor& self, const at::Tensor& source, int d, int64_t first,
                   int64_t length) {
  self.set_(narrowed(or_self(source, self), d, first, length));
}

inline void select(const at::Tensor& self, const at::Tensor& source, int d, int64_t index) {
  self.set_(selected(or_self(source, self), d, index));
}

inline void transpose(const at::Tensor& self, const at::Tensor& source, int d0, int d1) {
  self.set_(transposed(or_self(source, self), d0, d1));
}

inline void unfold(const at::Tensor& self, const at::Tensor& source, int d, int64_t length,
                   int64_t step) {
  self.set_(unfolded(or_self(source, self), d, length, step));
}

// One dimension always stayed.
inline void squeeze(const at::Tensor& self, const at::Tensor& source) {
  self.set_(at::atleast_1d(or_self(source, self).squeeze()));
}

inline void squeeze(const at::Tensor& self, const at::Tensor& source, int d) {
  check_dim(or_self(source, self), d);
  self.set_(at::atleast_1d(or_self(source, self).squeeze(d)));
}

inline void unsqueeze(const at::Tensor& self, const at::Tensor& source, int d) {
  TORCH_CHECK(d >= 0 && dim(or_self(source, self)) > 0, "dimension ", d, " is out of range");
  self.set_(or_self(source, self).unsqueeze(d));
}

}  // namespace old_th

#endif
