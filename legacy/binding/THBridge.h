// Shows ATen tensors to TH for the length of one call, without copying an element.
//
// TH tells aliases apart by pointer (`if (result != self)`), so one tensor is one THTensor, and one
// storage is one THStorage. When TH grows a storage, ATen's grows under it. New sizes and strides
// reach the ATen tensor only in commit(), so a call that raises leaves its result's shape alone.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/DeviceGuard.h>
#include <c10/util/SmallVector.h>

#include <memory>

#include "TH/TH.h"

namespace th {

class Bridge {
 public:
  // Makes `device` current, and makes THError throw c10::Error.
  explicit Bridge(c10::Device device);

  // The bridge owns what these return. `sizes` must be a shape that `tensor` broadcasts to.
  THRawTensor* wrap(const at::Tensor& tensor);
  THRawTensor* wrapExpanded(const at::Tensor& tensor, c10::IntArrayRef sizes);

  // Gives a tensor that TH wrote to its new shape and a new version.
  void commit(const at::Tensor& tensor);

 private:
  struct Free {
    void operator()(THRawTensor* tensor) const { THRawTensor_free(tensor); }
    void operator()(THRawStorage* storage) const { THRawStorage_free(storage); }
  };
  struct WrappedTensor {
    const c10::TensorImpl* source;  // null for an expanded view
    std::unique_ptr<THRawTensor, Free> raw;
  };
  struct WrappedStorage {
    const c10::StorageImpl* source;
    std::unique_ptr<THRawStorage, Free> raw;
  };

  THRawStorage* storageOf(const at::Tensor& tensor);
  THRawTensor* addView(const at::Tensor& tensor, c10::IntArrayRef sizes, c10::IntArrayRef strides,
                       const c10::TensorImpl* source);

  c10::DeviceGuard guard_;
  c10::SmallVector<WrappedStorage, 4> storages_;
  c10::SmallVector<WrappedTensor, 4> tensors_;
};

}  // namespace th
