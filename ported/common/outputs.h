// Allocating and checking an op's output. All of it also works on fake tensors with symbolic sizes.
#pragma once

#include <ATen/core/Tensor.h>

namespace atenport {

// A fresh contiguous result if `out` is undefined. Otherwise `out`, checked and resized.
at::Tensor contiguous_output(const char* op, const at::Tensor& out, c10::SymIntArrayRef sizes,
                             const at::TensorOptions& options);

void check_output(const char* op, const at::Tensor& out, const at::TensorOptions& options);
void check_device(const char* op, const at::Tensor& tensor, c10::Device device);
void resize_output(const at::Tensor& out, c10::SymIntArrayRef sizes);

// Page faults cost a large fresh CPU result more than its kernel does. Huge pages need far fewer.
void prefer_huge_pages(const at::Tensor& fresh);

// The first byte of a tensor that has elements, and one past its last.
std::pair<const char*, const char*> address_range(const at::Tensor& tensor);

bool is_same_view(const at::Tensor& a, const at::Tensor& b);

// `input`, or a copy if writing `out` could change it. ATen's own overlap checks give up on views
// with gaps; this compares address ranges, so it never misses.
at::Tensor safe_from(const at::Tensor& out, const at::Tensor& input);

}  // namespace atenport
