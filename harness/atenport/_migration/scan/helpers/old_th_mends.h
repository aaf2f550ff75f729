// For kernels that were written as if every tensor were contiguous, and on the current GPU.
#ifndef OLD_TH_MENDS_H
#define OLD_TH_MENDS_H

#include <ATen/ATen.h>

#include <exception>
#include <optional>

namespace old_th {

// A contiguous tensor is itself. Any other is copied, and copied back at the end if it was written.
class Contiguous : public at::Tensor {
 public:
  explicit Contiguous(const at::Tensor& tensor)
      : at::Tensor(tensor.defined() ? tensor.contiguous() : tensor), given(tensor), dense(*this) {
    if (!dense.is_same(given)) before = dense.detach().clone();
  }

  using at::Tensor::operator=;

  ~Contiguous() noexcept(false) {
    if (!before.defined() || std::uncaught_exceptions() > errors) return;
    at::AutoDispatchBelowADInplaceOrView no_autograd;
    if (!bytes_of(dense).equal(bytes_of(before))) given.copy_(dense);
  }

 private:
  static at::Tensor bytes_of(const at::Tensor& tensor) { return tensor.view(-1).view(at::kByte); }

  at::Tensor given, dense, before;
  int errors = std::uncaught_exceptions();
};

// For a device guard. Some of a function's tensors may be on the CPU.
inline std::optional<at::Device> first_gpu(at::TensorList tensors) {
  for (const at::Tensor& each : tensors) {
    if (each.defined() && each.is_cuda()) return each.device();
  }
  return std::nullopt;
}

}  // namespace old_th

#endif
