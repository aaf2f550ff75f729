// TH's tensor functions whose nearest ATen member does something else. Each comment says what, so
// that you can call the member wherever the difference does not matter to you.
#ifndef OLD_TH_H
#define OLD_TH_H

#include <ATen/ATen.h>

#include <algorithm>

namespace old_th {

// An empty tensor had no dimensions, and there were no scalars.
inline int dim(const at::Tensor& self) {
  return self.numel() == 0 ? 0 : std::max<int>(self.dim(), 1);
}

// Dimensions did not count from the end, and an empty tensor had none to ask for.
inline void check_dim(const at::Tensor& self, int d) {
  TORCH_CHECK(d >= 0 && d < dim(self), "dimension ", d, " is out of range for a ", dim(self),
              "D tensor");
}

inline int64_t size(const at::Tensor& self, int d) {
  check_dim(self, d);
  return self.size(d);
}

inline int64_t stride(const at::Tensor& self, int d) {
  check_dim(self, d);
  return self.stride(d);
}

// The fields `size[d]` and `stride[d]` could be read for a dimension that was not there.
inline int64_t size_or_0(const at::Tensor& self, int d) {
  return d < dim(self) ? self.size(d) : 0;
}

inline int64_t stride_or_1(const at::Tensor& self, int d) {
  return d < dim(self) ? self.stride(d) : 1;
}

// All empty tensors had one shape.
inline bool is_same_size(const at::Tensor& self, const at::Tensor& other) {
  return self.is_same_size(other) || (self.numel() == 0 && other.numel() == 0);
}

// A tensor with no memory was on no GPU.
inline int get_device(const at::Tensor& self) {
  return self.storage().data() ? self.get_device() : -1;
}

// The tensors had to be on the current GPU, and not only on one and the same.
inline void check_gpu(at::TensorList tensors) {
  for (const at::Tensor& each : tensors) {
    if (!each.defined() || get_device(each) == -1) continue;
    TORCH_CHECK(each.device() == c10::impl::getDeviceGuardImpl(each.device().type())->getDevice(),
                "arguments are located on different GPUs");
  }
}

// The sizes ended at the first one that was not positive: (3, 0) made a vector of 3.
inline void resize_to(const at::Tensor& self, at::IntArrayRef sizes) {
  const auto end = std::find_if(sizes.begin(), sizes.end(), [](int64_t n) { return n <= 0; });
  if (end != sizes.begin()) {
    self.resize_(at::IntArrayRef(sizes.begin(), end));
  } else if (self.numel() != 0) {
    self.resize_({0});
  }
}

template <typename... Sizes>
void resize(const at::Tensor& self, Sizes... sizes) {
  resize_to(self, {static_cast<int64_t>(sizes)...});
}

inline void resize_as(const at::Tensor& self, const at::Tensor& other) {
  resize_to(self, other.sizes().slice(0, dim(other)));
}

// Elements were paired by their count in row-major order. Nothing was broadcast.
inline at::Tensor paired(const at::Tensor& self, const at::Tensor& with) {
  TORCH_CHECK(self.numel() == with.numel(), "inconsistent tensor size: ", self.numel(),
              " elements, not ", with.numel());
  return self.reshape(with.sizes());
}

// The two could also overlap.
inline void copy(const at::Tensor& self, const at::Tensor& source) {
  if (self.is_same(source)) return;
  self.copy_(paired(self.is_alias_of(source) ? source.clone() : source, self));
}

// result = self + scale * other, where the scale was converted to the element type.
template <typename T>
void cadd(const at::Tensor& result, const at::Tensor& self, T scale, const at::Tensor& other) {
  const at::Tensor sum = self.add(paired(other, self), scale);
  old_th::resize_as(result, self);
  old_th::copy(result, sum);
}

// It took one index for each dimension, and none counted from the end.
inline int64_t offset_of(const at::Tensor& self, at::IntArrayRef index) {
  const int dims = index.size();
  TORCH_CHECK(dim(self) == dims, "the tensor must have ", dims, " dimensions");
  int64_t offset = 0;
  for (int d = 0; d < dims; d++) {
    TORCH_CHECK(index[d] >= 0 && index[d] < self.size(d), "out of range");
    offset += index[d] * self.stride(d);
  }
  return offset;
}

template <typename T, typename... Index>
T get(const at::Tensor& self, Index... index) {
  const int64_t offset = offset_of(self, {static_cast<int64_t>(index)...});
  if (self.is_cpu()) return self.data_ptr<T>()[offset];
  return self.as_strided({}, {}, self.storage_offset() + offset).item<T>();
}

template <typename T>
void set_at(const at::Tensor& self, at::IntArrayRef index, T value) {
  const int64_t offset = offset_of(self, index);
  if (self.is_cpu()) {
    self.data_ptr<T>()[offset] = value;
  } else {
    self.as_strided({}, {}, self.storage_offset() + offset).fill_(value);
  }
}

template <typename T>
void set(const at::Tensor& self, int64_t i, T value) {
  set_at(self, {i}, value);
}

template <typename T>
void set(const at::Tensor& self, int64_t i, int64_t j, T value) {
  set_at(self, {i, j}, value);
}

template <typename T>
void set(const at::Tensor& self, int64_t i, int64_t j, int64_t k, T value) {
  set_at(self, {i, j, k}, value);
}

template <typename T>
void set(const at::Tensor& self, int64_t i, int64_t j, int64_t k, int64_t l, T value) {
  set_at(self, {i, j, k, l}, value);
}

// `tensor->storage->data` in a macro, where only what takes the pointer knows its type.
struct StorageData {
  const at::Tensor& self;
  int64_t offset = 0;

  StorageData operator+(int64_t more) const { return {self, offset + more}; }

  template <typename T>
  operator T*() const {
    return self.data_ptr<std::remove_const_t<T>>() - self.storage_offset() + offset;
  }
};

// THNN's checks. A tensor that is absent passes the first two.

inline void check_shape(const at::Tensor& self, const at::Tensor& other) {
  TORCH_CHECK(!self.defined() || !other.defined() || old_th::is_same_size(self, other),
              "shapes do not match: ", self.sizes(), " and ", other.sizes());
}

inline void check_count(const at::Tensor& self, const at::Tensor& other) {
  TORCH_CHECK(!self.defined() || !other.defined() || self.numel() == other.numel(),
              "the numbers of elements differ: ", self.sizes(), " and ", other.sizes());
}

inline void check_dim_size(const at::Tensor& self, int dims, int d, int64_t size) {
  TORCH_CHECK(dim(self) == dims && old_th::size(self, d) == size, "expected ", dims,
              " dimensions, and ", size, " in dimension ", d, ", but got ", self.sizes());
}

// The text has a %s for the tensor's sizes.
inline void check_argument(bool holds, int, const at::Tensor& self, std::string text) {
  if (holds) return;
  if (const size_t at = text.find("%s"); at != text.npos)
    text.replace(at, 2, c10::str(self.sizes()));
  TORCH_CHECK(false, text);
}

// For the bindings. The functions read raw pointers, so a tensor has to be of their kind.
// TH had neither scalars nor bool, so they see a vector of one element, and a mask of bytes.
class Argument {
 public:
  Argument(const at::Tensor& tensor, const char* name, at::ScalarType dtype, at::DeviceType on)
      : given(tensor), seen(tensor) {
    if (dtype == at::kByte && seen.scalar_type() == at::kBool) seen = seen.view(at::kByte);
    TORCH_CHECK_TYPE(seen.scalar_type() == dtype && seen.device().type() == on, name, " must be a ",
                     dtype, " tensor on ", on, ", but is ", tensor.toString());
    if (seen.dim() == 0) seen = seen.view({1});
  }

  // The caller sees a resize, and a change of storage.
  ~Argument() {
    if (seen.is_same(given)) return;
    c10::TensorImpl* target = given.unsafeGetTensorImpl();
    if (!seen.is_alias_of(given)) target->set_storage_keep_dtype(seen.storage());
    if (given.dim() == 0 && seen.dim() == 1 && seen.numel() == 1) {
      target->set_storage_offset(seen.storage_offset());
    } else {
      target->set_sizes_and_strides(seen.sizes(), seen.strides(), seen.storage_offset());
    }
  }

  at::Tensor get() const { return seen; }

 private:
  at::Tensor given, seen;
};

}  // namespace old_th

#endif
