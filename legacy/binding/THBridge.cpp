#include "THBridge.h"

namespace th {
namespace {

void throwError(const char* message, void*) {
  TORCH_CHECK(false, message);
}

// The allocator of a wrapped storage. Its context is a reference to ATen's, held until TH lets go.
void* resizeAtenStorage(void* context, void*, ptrdiff_t, ptrdiff_t newBytes) {
  const auto& storage = *static_cast<c10::Storage*>(context);
  // Resizing a byte view makes ATen reallocate and copy in the way that the device needs.
  const auto options = at::TensorOptions(storage.device()).dtype(at::kByte);
  at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(storage), c10::DispatchKeySet(options.computeDispatchKey()), options.dtype())
      .resize_({newBytes});
  return storage.mutable_data();
}

void releaseAtenStorage(void* context, void*) {
  delete static_cast<c10::Storage*>(context);
}

constexpr THAllocator kAtenAllocator{resizeAtenStorage, releaseAtenStorage};

}  // namespace

Bridge::Bridge(c10::Device device) : guard_(device) {
  [[maybe_unused]] static const bool installed =
      (THSetDefaultErrorHandler(throwError, nullptr), true);
}

THRawTensor* Bridge::wrap(const at::Tensor& tensor) {
  for (const auto& known : tensors_) {
    if (known.source == tensor.unsafeGetTensorImpl()) return known.raw.get();
  }
  return addView(tensor, tensor.sizes(), tensor.strides(), tensor.unsafeGetTensorImpl());
}

THRawTensor* Bridge::wrapExpanded(const at::Tensor& tensor, c10::IntArrayRef sizes) {
  if (tensor.sizes() == sizes) return wrap(tensor);
  at::DimVector strides(sizes.size(), 0);
  const int64_t added = static_cast<int64_t>(sizes.size()) - tensor.dim();
  for (int64_t d = 0; d < tensor.dim(); d++) {
    if (tensor.size(d) != 1) strides[added + d] = tensor.stride(d);
  }
  return addView(tensor, sizes, strides, nullptr);
}

void Bridge::commit(const at::Tensor& tensor) {
  const THRawTensor* raw = wrap(tensor);
  TORCH_CHECK(raw->storage == storageOf(tensor), "a TH function replaced its result's storage");
  const c10::IntArrayRef sizes(raw->size, raw->nDimension), strides(raw->stride, raw->nDimension);
  c10::TensorImpl* impl = tensor.unsafeGetTensorImpl();
  if (tensor.sizes() != sizes || tensor.strides() != strides ||
      tensor.storage_offset() != raw->storageOffset) {
    impl->set_sizes_and_strides(sizes, strides, raw->storageOffset);
  }
  impl->bump_version();
}

THRawStorage* Bridge::storageOf(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  const int elementSize = static_cast<int>(tensor.element_size());
  for (const auto& known : storages_) {
    if (known.source == storage.unsafeGetStorageImpl() && known.raw->elementSize == elementSize) {
      return known.raw.get();
    }
  }
  void* data = storage.mutable_data();
  std::unique_ptr<THRawStorage, Free> raw(
      THRawStorage_newWithData(elementSize, data, storage.nbytes() / elementSize, &kAtenAllocator,
                               new c10::Storage(storage)));
  if (!storage.resizable()) raw->flag &= ~TH_STORAGE_RESIZABLE;
  storages_.push_back({storage.unsafeGetStorageImpl(), std::move(raw)});
  return storages_.back().raw.get();
}

THRawTensor* Bridge::addView(const at::Tensor& tensor, c10::IntArrayRef sizes,
                             c10::IntArrayRef strides, const c10::TensorImpl* source) {
  // In the ffi era, sizes of (3, 0) would ask for three elements.
  const int dims = THFfiEra && tensor.numel() == 0 ? 0 : static_cast<int>(sizes.size());
  std::unique_ptr<THRawTensor, Free> raw(THRawTensor_newWithStorage(
      storageOf(tensor), tensor.storage_offset(), dims, sizes.data(), strides.data()));
  tensors_.push_back({source, std::move(raw)});
  return tensors_.back().raw.get();
}

}  // namespace th
