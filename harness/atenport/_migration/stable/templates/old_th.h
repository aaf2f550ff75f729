// TH's tensor functions whose nearest op in torch does something else. Each comment says what.
#pragma once

#include "stable_ops.h"

//: old_th::Tensor
using Tensor = torch::stable::Tensor;
using IntArrayRef = torch::headeronly::IntHeaderOnlyArrayRef;

//: old_th::dim
// An empty tensor had no dimensions, and there were no scalars.
inline int dim(const Tensor& self) {
  return self.numel() == 0 ? 0 : std::max<int>(self.dim(), 1);
}

//: old_th::check_dim
// Dimensions did not count from the end, and an empty tensor had none to ask for.
inline void check_dim(const Tensor& self, int d) {
  STD_TORCH_CHECK(d >= 0 && d < old_th::dim(self), "dimension ", d, " is out of range for a ",
                  old_th::dim(self), "D tensor");
}

//: old_th::size
inline int64_t size(const Tensor& self, int d) {
  old_th::check_dim(self, d);
  return self.size(d);
}

//: old_th::stride
inline int64_t stride(const Tensor& self, int d) {
  old_th::check_dim(self, d);
  return self.stride(d);
}

//: old_th::size_or_0
// The fields `size[d]` and `stride[d]` could be read for a dimension that was not there.
inline int64_t size_or_0(const Tensor& self, int d) {
  return d < old_th::dim(self) ? self.size(d) : 0;
}

//: old_th::stride_or_1
inline int64_t stride_or_1(const Tensor& self, int d) {
  return d < old_th::dim(self) ? self.stride(d) : 1;
}

//: old_th::is_same_size
// All empty tensors had one shape.
inline bool is_same_size(const Tensor& self, const Tensor& other) {
  return self.sizes().equals(other.sizes()) || (self.numel() == 0 && other.numel() == 0);
}

//: old_th::get_device
// A tensor with no memory was on no GPU.
inline int get_device(const Tensor& self) {
  int64_t bytes;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_storage_size(self.get(), &bytes));
  return bytes ? self.get_device() : -1;
}

//: old_th::check_gpu
// The tensors had to be on the current GPU, and not only on one and the same.
inline void check_gpu(torch::headeronly::HeaderOnlyArrayRef<Tensor> tensors) {
  for (const Tensor& each : tensors) {
    if (!each.defined() || old_th::get_device(each) == -1) continue;
    STD_TORCH_CHECK(each.get_device() == torch::stable::accelerator::getCurrentDeviceIndex(),
                    "arguments are located on different GPUs");
  }
}

//: old_th::resize_to
// The sizes ended at the first one that was not positive: (3, 0) made a vector of 3.
inline void resize_to(const Tensor& self, IntArrayRef sizes) {
  size_t dims = 0;
  while (dims < sizes.size() && sizes[dims] > 0) dims++;
  if (dims > 0) {
    stable_ops::resize_(self, sizes.slice(0, dims));
  } else if (self.numel() != 0) {
    stable_ops::resize_(self, {0});
  }
}

//: old_th::resize
template <typename... Sizes>
void resize(const Tensor& self, Sizes... sizes) {
  old_th::resize_to(self, {static_cast<int64_t>(sizes)...});
}

//: old_th::resize_as
inline void resize_as(const Tensor& self, const Tensor& other) {
  old_th::resize_to(self, other.sizes().slice(0, old_th::dim(other)));
}

//: old_th::paired
// Elements were paired by their count in row-major order. Nothing was broadcast.
inline Tensor paired(const Tensor& self, const Tensor& with) {
  STD_TORCH_CHECK(self.numel() == with.numel(), "inconsistent tensor size: ", self.numel(),
                  " elements, not ", with.numel());
  return torch::stable::reshape(self, with.sizes());
}

//: old_th::copy
// The two could also overlap.
inline void copy(const Tensor& self, const Tensor& source) {
  const auto storage = [](const Tensor& x) {
    return static_cast<const char*>(x.const_data_ptr()) - x.storage_offset() * x.element_size();
  };
  const bool may_overlap = storage(self) == storage(source);
  stable_ops::copy_(self,
                    old_th::paired(may_overlap ? torch::stable::clone(source) : source, self));
}

//: old_th::cadd
// result = self + scale * other, where the scale was converted to the element type.
template <typename T>
void cadd(const Tensor& result, const Tensor& self, T scale, const Tensor& other) {
  const Tensor sum = stable_ops::add(self, old_th::paired(other, self), scale);
  old_th::resize_as(result, self);
  old_th::copy(result, sum);
}

//: old_th::offset_of
// It took one index for each dimension, and none counted from the end.
inline int64_t offset_of(const Tensor& self, IntArrayRef index) {
  const int dims = index.size();
  STD_TORCH_CHECK(old_th::dim(self) == dims, "the tensor must have ", dims, " dimensions");
  int64_t offset = 0;
  for (int d = 0; d < dims; d++) {
    STD_TORCH_CHECK(index[d] >= 0 && index[d] < self.size(d), "out of range");
    offset += index[d] * self.stride(d);
  }
  return offset;
}

//: old_th::get
template <typename T, typename... Index>
T get(const Tensor& self, Index... index) {
  const int64_t offset = old_th::offset_of(self, {static_cast<int64_t>(index)...});
  if (self.is_cpu()) return self.const_data_ptr<T>()[offset];
  return stable_ops::item<T>(stable_ops::as_strided(self, {}, {}, self.storage_offset() + offset));
}

//: old_th::set_at set
template <typename T>
void set_at(const Tensor& self, IntArrayRef index, T value) {
  const int64_t offset = old_th::offset_of(self, index);
  if (self.is_cpu()) {
    self.mutable_data_ptr<T>()[offset] = value;
  } else {
    stable_ops::fill_(stable_ops::as_strided(self, {}, {}, self.storage_offset() + offset), value);
  }
}

template <typename T>
void set(const Tensor& self, int64_t i, T value) {
  set_at(self, {i}, value);
}

template <typename T>
void set(const Tensor& self, int64_t i, int64_t j, T value) {
  set_at(self, {i, j}, value);
}

//: old_th::Argument
// For the bindings. The functions read raw pointers, so a tensor has to be of their kind.
// TH had neither scalars nor bool, so they see a vector of one element, and a mask of bytes.
class Argument {
 public:
  Argument(const Tensor& tensor, const char* name, torch::headeronly::ScalarType dtype,
           torch::headeronly::DeviceType on)
      : given(tensor), seen(tensor) {
    using torch::headeronly::ScalarType;
    if (dtype == ScalarType::Byte && seen.scalar_type() == ScalarType::Bool) {
      seen = stable_ops::call<Tensor>("aten::view", "dtype", seen, dtype);
    }
    STD_TORCH_CHECK(seen.scalar_type() == dtype && seen.device().type() == on, name, " must be a ",
                    dtype, " tensor on ", stable_ops::name_of(on), ", but is of ",
                    tensor.scalar_type(), " on ", stable_ops::name_of(tensor.device()));
    if (seen.dim() == 0) seen = torch::stable::view(seen, {1});
  }

  // The caller sees a resize.
  ~Argument() noexcept(false) {
    const bool is_still_scalar = given.dim() == 0 && seen.dim() == 1 && seen.numel() == 1;
    if (!is_still_scalar && !seen.sizes().equals(given.sizes())) {
      stable_ops::as_strided_(given, seen.sizes(), seen.strides());
    }
  }

  Tensor get() const { return seen; }

 private:
  Tensor given, seen;
};
