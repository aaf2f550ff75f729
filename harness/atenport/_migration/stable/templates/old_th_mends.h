// For kernels that were written as if every tensor were contiguous, and on the current GPU.
#ifndef OLD_TH_MENDS_H
#define OLD_TH_MENDS_H

#include <exception>
#include <initializer_list>
#include <optional>

#include "stable_ops.h"

HIDDEN_NAMESPACE_BEGIN(old_th)

// A contiguous tensor is itself. Any other is copied, and copied back at the end if it was written.
class Contiguous : public torch::stable::Tensor {
 public:
  explicit Contiguous(const Tensor& tensor)
      : Tensor(is_strided(tensor) ? torch::stable::contiguous(tensor) : tensor),
        given(tensor),
        dense(*this) {
    if (is_strided(given)) before = torch::stable::clone(bytes_of(dense));
  }

  using Tensor::operator=;

  ~Contiguous() noexcept(false) {
    if (!before || std::uncaught_exceptions() > errors) return;
    const stable_ops::NoGradGuard no_autograd;
    if (!stable_ops::equal(bytes_of(dense), *before)) torch::stable::copy_(given, dense);
  }

 private:
  static bool is_strided(const Tensor& tensor) {
    return tensor.defined() && !tensor.is_contiguous();
  }

  static Tensor bytes_of(const Tensor& tensor) {
    const int64_t count = tensor.numel() * tensor.element_size();
    return torch::stable::from_blob(tensor.data_ptr(), {count}, {1}, tensor.device(),
                                    torch::headeronly::ScalarType::Byte);
  }

  Tensor given, dense;
  std::optional<Tensor> before;
  int errors = std::uncaught_exceptions();
};

// For a device guard. Some of a function's tensors may be on the CPU.
inline std::optional<torch::stable::Device> first_gpu(
    std::initializer_list<torch::stable::Tensor> tensors) {
  for (const torch::stable::Tensor& each : tensors) {
    if (each.defined() && each.is_cuda()) return each.device();
  }
  return std::nullopt;
}

HIDDEN_NAMESPACE_END(old_th)

#endif
