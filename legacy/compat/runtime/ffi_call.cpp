// Calls one thunk of a torch.utils.ffi extension, with its tensors shown as TH's.
#include "atenport/ffi_call.h"

#include <string>
#include <utility>
#include <vector>

#include "binding/THBridge.h"

namespace {

// It runs before the extension's own initialisers.
__attribute__((constructor(101))) void chooseEra() {
  THFfiEra = 1;
}

// TH then had no scalars.
THRawTensor* show(th::Bridge& bridge, const at::Tensor& tensor) {
  THRawTensor* raw = bridge.wrap(tensor);
  const int64_t one = 1;
  if (tensor.dim() == 0) THRawTensor_resizeNd(raw, 1, &one, nullptr);
  return raw;
}

// Storage that TH allocated, which stays alive for as long as ATen's does.
c10::Storage adopt(THRawStorage* storage, c10::Device device) {
  THRawStorage_retain(storage);
  const auto release = [](void* raw) { THRawStorage_free(static_cast<THRawStorage*>(raw)); };
  return {c10::Storage::use_byte_size_t(),
          static_cast<size_t>(storage->size * storage->elementSize),
          c10::DataPtr(storage->data, storage, release, device), c10::GetAllocator(device.type()),
          /*resizable=*/true};
}

// Gives `tensor` the shape and storage that C left in `raw`. Its version stays, as it did then:
// nothing says which arguments were written to, and a saved input must not seem changed.
void writeBack(const at::Tensor& tensor, const THRawTensor* raw, const c10::Storage& storage) {
  c10::TensorImpl* impl = tensor.unsafeGetTensorImpl();
  const int dims = THMax(raw->nDimension, 1);  // With none, size[0] is 0.
  at::DimVector sizes(raw->size, raw->size + dims), strides(raw->stride, raw->stride + dims);
  // A scalar or an empty tensor keeps the shape that TH could not hold, unless it was resized.
  if ((tensor.numel() == 0 || tensor.dim() == 0) && dims == 1 && sizes[0] == tensor.numel()) {
    sizes.assign(tensor.sizes().begin(), tensor.sizes().end());
    strides.assign(tensor.strides().begin(), tensor.strides().end());
  }
  if (!storage.is_alias_of(tensor.storage())) impl->set_storage_keep_dtype(storage);
  if (!tensor.sizes().equals(sizes) || !tensor.strides().equals(strides) ||
      tensor.storage_offset() != raw->storageOffset) {
    impl->set_sizes_and_strides(sizes, strides, raw->storageOffset);
  }
}

at::Tensor tensorIn(AtenportSlot slot) {
  using Pointer = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  return at::Tensor(Pointer::reclaim_copy(static_cast<c10::TensorImpl*>(slot.pointer)));
}

void call(AtenportThunk thunk, AtenportSlot* slots, std::string_view kinds) {
  th::Bridge bridge(c10::kCPU);  // Old extensions ran on the current device, whatever it was.
  std::vector<std::pair<at::Tensor, THRawTensor*>> tensors;
  std::vector<std::pair<THRawStorage*, c10::Storage>> storages;
  for (size_t i = 1; i < kinds.size(); i++) {
    if (kinds[i] != 't') continue;
    const at::Tensor tensor = tensorIn(slots[i]);
    THRawTensor* raw = show(bridge, tensor);
    slots[i].pointer = raw;
    tensors.emplace_back(tensor, raw);
    storages.emplace_back(raw->storage, tensor.storage());
  }
  const at::Tensor result = kinds[0] == 't' ? tensorIn(slots[0]) : at::Tensor();

  thunk(slots);

  const auto storageOf = [&](THRawStorage* raw, c10::Device device) {
    for (const auto& known : storages) {
      if (known.first == raw) return known.second;
    }
    return storages.emplace_back(raw, adopt(raw, device)).second;
  };
  for (const auto& [tensor, raw] : tensors) {
    writeBack(tensor, raw, storageOf(raw->storage, tensor.device()));
  }
  if (auto* raw = static_cast<THRawTensor*>(slots[0].pointer); result.defined() && raw) {
    writeBack(result, raw, storageOf(raw->storage, result.device()));
    const auto isArgument = [&](const auto& known) { return known.second == raw; };
    if (std::none_of(tensors.begin(), tensors.end(), isArgument)) THRawTensor_free(raw);
  }
}

}  // namespace

// `kinds` has a letter for each slot, and 't' marks a TensorImpl*. For a function that returns a
// tensor, slot 0 brings an empty one to become the result. Returns an error's message, or null.
ATENPORT_EXPORT const char* atenport_call(AtenportThunk thunk, AtenportSlot* slots,
                                          const char* kinds) {
  thread_local std::string message;
  try {
    call(thunk, slots, kinds);
    return nullptr;
  } catch (const c10::Error& error) {
    message = error.what_without_backtrace();
  } catch (const std::exception& error) {
    message = error.what();
  }
  return message.c_str();
}
