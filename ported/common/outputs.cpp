#include "common/outputs.h"

#include <ATen/MemoryOverlap.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/empty.h>
#include <sys/mman.h>

namespace atenport {

std::pair<const char*, const char*> address_range(const at::Tensor& tensor) {
  int64_t last = tensor.numel() - 1;
  if (!tensor.is_non_overlapping_and_dense()) {
    last = 0;
    for (int64_t d = 0; d < tensor.dim(); ++d) last += (tensor.size(d) - 1) * tensor.stride(d);
  }
  const auto* begin = static_cast<const char*>(tensor.const_data_ptr());
  return {begin, begin + (last + 1) * tensor.element_size()};
}

at::Tensor contiguous_output(const char* op, const at::Tensor& out, c10::SymIntArrayRef sizes,
                             const at::TensorOptions& options) {
  if (!out.defined()) {
    at::Tensor fresh = at::empty_symint(sizes, options);
    prefer_huge_pages(fresh);
    return fresh;
  }
  check_output(op, out, options);
  resize_output(out, sizes);
  at::assert_no_internal_overlap(out);
  return out;
}

void check_output(const char* op, const at::Tensor& out, const at::TensorOptions& options) {
  TORCH_CHECK(out.dtype() == options.dtype(), op, ": out must have dtype ", options.dtype(),
              ", not ", out.dtype());
  check_device(op, out, options.device());
}

void check_device(const char* op, const at::Tensor& tensor, c10::Device device) {
  TORCH_CHECK(tensor.device() == device, op, ": all tensors must be on the same device, but got ",
              device, " and ", tensor.device());
}

void resize_output(const at::Tensor& out, c10::SymIntArrayRef sizes) {
  if (out.sym_sizes() != sizes) at::native::resize_output_symint(out, sizes);
}

void prefer_huge_pages([[maybe_unused]] const at::Tensor& fresh) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  if (!fresh.is_cpu() || fresh.nbytes() < 2 * kHugePage) return;
  const auto data = reinterpret_cast<uintptr_t>(fresh.const_data_ptr());
  const uintptr_t begin = (data + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t end = (data + fresh.nbytes()) / kHugePage * kHugePage;
  madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);  // Advice: it may fail.
#endif
}

bool is_same_view(const at::Tensor& a, const at::Tensor& b) {
  return a.const_data_ptr() == b.const_data_ptr() && a.dtype() == b.dtype() &&
         a.sizes() == b.sizes() && a.strides() == b.strides();
}

at::Tensor safe_from(const at::Tensor& out, const at::Tensor& input) {
  const auto [out_begin, out_end] = address_range(out);
  const auto [begin, end] = address_range(input);
  return begin < out_end && out_begin < end ? input.clone() : input;
}

}  // namespace atenport
