// A tensor as a kernel argument: its 1-D lines along one dim, numbered in row-major order.
// Like THC's TensorInfo, it finds an offset by dividing.
#pragma once

#include <c10/macros/Macros.h>
#include <c10/util/Exception.h>

#include <cstdint>

struct Lines {
  static constexpr int kMaxDims = 25;

  // A template, so that a kernel's file needs none of ATen's tensor headers.
  template <class Tensor>
  Lines(const Tensor& tensor, int64_t dim) : data(tensor.data_ptr()), step(tensor.stride(dim)) {
    TORCH_CHECK(tensor.dim() <= kMaxDims, "a tensor may have at most ", kMaxDims, " dims");
    for (int64_t d = tensor.dim() - 1; d >= 0; --d) {
      if (d == dim) continue;
      size[dims] = tensor.size(d);
      stride[dims++] = tensor.stride(d);
    }
  }

  // The offset of a line's first element, worked out in the type Index.
  template <class Index>
  C10_HOST_DEVICE Index start(Index line) const {
    Index offset = 0;
    for (int d = 0; d < dims; ++d) {
      offset += line % Index(size[d]) * Index(stride[d]);
      line /= Index(size[d]);
    }
    return offset;
  }

  void* data;
  int64_t step;  // The stride along a line.
  int dims = 0;
  int64_t size[kMaxDims] = {}, stride[kMaxDims] = {};  // Of the other dims, fastest first.
};
