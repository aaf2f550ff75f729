#include "masked/operands.h"

#include <cstring>

#include "common/outputs.h"

namespace atenport {

void check_value_shape(const char* op, const at::Tensor& tensor) {
  TORCH_CHECK(tensor.dim() == 0, op,
              " only supports a 0-dimensional value tensor, but got one with ", tensor.dim(),
              " dimension(s)");
}

Value::Value(const char*, const at::Tensor& self, const at::Scalar& number) {
  if (!self.is_meta()) convert(number, self.scalar_type());
}

Value::Value(const char* op, const at::Tensor& self, const at::Tensor& tensor) {
  check_value_shape(op, tensor);
  if (!tensor.is_cpu()) check_device(op, tensor, self.device());
  if (self.is_meta()) return;
  if (tensor.dtype() != self.dtype()) {
    convert(tensor.item(), self.scalar_type());  // It may not fit, and only the host can raise.
  } else if (tensor.is_cpu()) {
    repeat(tensor.const_data_ptr(), tensor.element_size());
  } else {
    on_device_ = tensor;
  }
}

FillValue Value::for_writing(const at::Tensor& out) {
  if (!on_device_.defined()) return {repeated_};
  on_device_ = safe_from(out, on_device_);
  return {{}, on_device_.const_data_ptr()};
}

void Value::convert(const at::Scalar& number, at::ScalarType dtype) {
  AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND4(at::kBool, at::kHalf, at::kBFloat16, at::kComplexHalf,
                                         dtype, "fill", [&] {
                                           const auto element = number.to<scalar_t>();
                                           repeat(&element, sizeof(element));
                                         });
}

void Value::repeat(const void* element, size_t size) {
  for (size_t offset = 0; offset < sizeof(repeated_); offset += size) {
    std::memcpy(reinterpret_cast<char*>(&repeated_) + offset, element, size);
  }
}

void check_keeps_shape(const char* op, const at::Tensor& out, c10::SymIntArrayRef sizes,
                       std::initializer_list<const at::Tensor*> inputs) {
  for (const at::Tensor* input : inputs) {
    TORCH_CHECK(!input->is_same(out) || out.sym_sizes() == sizes, op, ": the output's shape ",
                out.sym_sizes(), " doesn't match the result's shape ", sizes);
  }
}

at::Tensor fill_output(const char* op, const at::Tensor& out, const at::Tensor& self,
                       c10::SymIntArrayRef sizes) {
  return out.is_same(self) ? self : contiguous_output(op, out, sizes, self.options());
}

Layout broadcast_layout(std::initializer_list<const at::Tensor*> operands) {
  const at::Tensor& out = **operands.begin();
  Layout layout{0, out.element_size()};
  layout.dims.resize(std::max<int64_t>(out.dim(), 1));
  for (int64_t d = 0; d < out.dim(); ++d) layout.dims[d].size = out.size(d);
  for (const at::Tensor* tensor : operands) {
    const int k = layout.operands++;
    if (!tensor) continue;
    const void* data = k == kOut ? tensor->mutable_data_ptr() : tensor->const_data_ptr();
    layout.address[k] =
        reinterpret_cast<int64_t>(data) * (layout.item_size / tensor->element_size());
    const int64_t missing = layout.dims.size() - tensor->dim();
    for (int64_t d = 0; d < tensor->dim(); ++d) {
      if (tensor->size(d) == 1) continue;
      layout.dims[missing + d].stride[k] = tensor->stride(d) * layout.item_size;
    }
  }
  return layout;
}

}  // namespace atenport
