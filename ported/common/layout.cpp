#define TORCH_ASSERT_NO_OPERATORS
#include "common/layout.h"

#include <ATen/TensorIterator.h>

#include <algorithm>

namespace atenport {

Layout Layout::of(const at::TensorIteratorBase& iter) {
  TORCH_CHECK(iter.ntensors() <= kMaxOperands, "a loop takes at most ", kMaxOperands, " operands");
  Layout layout{iter.ntensors(), iter.element_size(0)};
  layout.dims.resize(std::max(iter.ndim(), 1));
  for (int k = 0; k < layout.operands; ++k) {
    if (iter.element_size(k) != layout.item_size) layout.own_sizes[k] = iter.element_size(k);
    layout.address[k] = reinterpret_cast<int64_t>(iter.data_ptr(k));
    for (int d = 0; d < iter.ndim(); ++d) {
      layout.dims[d].size = iter.shape()[d];
      layout.dims[d].stride[k] = iter.strides(k)[d];
    }
    if (iter.numel() == 1) layout.dims[0].stride[k] = layout.size_of(k);
  }
  return layout;
}

int64_t Layout::numel() const {
  int64_t count = 1;
  for (const Dim& dim : dims) count *= dim.size;
  return count;
}

bool Layout::is_dense(int operand) const {
  int64_t expected = size_of(operand);
  for (const Dim& dim : dims) {
    if (dim.size != 1 && dim.stride[operand] != expected) return false;
    expected *= dim.size;
  }
  return true;
}

void Layout::coalesce() {
  std::sort(dims.begin(), dims.end(),
            [](const Dim& a, const Dim& b) { return a.stride[0] < b.stride[0]; });
  size_t kept = 0;
  for (const Dim& dim : dims) {
    if (dim.size == 1) continue;
    bool continues = kept > 0;
    for (int k = 0; continues && k < operands; ++k) {
      continues = dim.stride[k] == dims[kept - 1].stride[k] * dims[kept - 1].size;
    }
    if (continues) {
      dims[kept - 1].size *= dim.size;
    } else {
      dims[kept++] = dim;
    }
  }
  dims.resize(std::max<size_t>(kept, 1));
}

int Layout::transposed_dim(int operand) const {
  constexpr int64_t kShortest = 8;
  const int64_t size = size_of(operand);
  if (dims[0].size < kShortest || dims[0].stride[operand] <= size) return 0;
  for (size_t d = 1; d < dims.size(); ++d) {
    if (dims[d].stride[operand] == size && dims[d].size >= kShortest) return d;
  }
  return 0;
}

void Layout::split(int64_t max_numel, size_t max_dims,
                   c10::function_ref<void(const Layout&)> piece) const {
  if (numel() == 0) return;
  if (numel() <= max_numel && dims.size() <= max_dims) return piece(*this);
  const Dim outer = dims.back();
  const int64_t step = dims.size() > max_dims ? 1 : max_numel / (numel() / outer.size);
  for (int64_t start = 0; start < outer.size; start += std::max<int64_t>(step, 1)) {
    Layout part = *this;
    for (int k = 0; k < operands; ++k) part.address[k] += start * outer.stride[k];
    if (step <= 1) {
      part.dims.pop_back();
    } else {
      part.dims.back().size = std::min(step, outer.size - start);
    }
    part.split(max_numel, max_dims, piece);
  }
}

}  // namespace atenport
