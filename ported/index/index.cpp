// index_fill and index_copy. There are two ways to run either:
//
//   by index  visit the slices that the indices name, after copying self unless in place
//   by table  invert the indices, and then make one pass over the output in memory order
//
// With a table, index_fill is a masked_fill whose mask is broadcast along every other dim.
#include "common/registration.h"

#include "index/index.h"

#include <ATen/Context.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/DeviceGuard.h>

#include "common/outputs.h"
#include "masked/operands.h"

namespace atenport {
namespace {

using at::Scalar;
using at::Tensor;

constexpr int64_t kMostInTable = std::numeric_limits<uint32_t>::max();

// A 0-dim tensor counts as one slice of one element.
int64_t size_along(const Tensor& tensor, int64_t dim) {
  return tensor.dim() ? tensor.size(dim) : 1;
}

int64_t bytes_along(const Tensor& tensor, int64_t dim) {
  return size_along(tensor, dim) > 1 ? tensor.stride(dim) * tensor.element_size() : 0;
}

c10::SymDimVector slice_shape(const Tensor& tensor, int64_t dim) {
  c10::SymDimVector shape(tensor.sym_sizes());
  if (!shape.empty()) shape.erase(shape.begin() + dim);
  return shape;
}

Indices indices_of(const Tensor& index, const Tensor& self, int64_t dim, bool from_the_end) {
  const int64_t slices = size_along(self, dim);
  return {index.const_data_ptr<int64_t>(), index.numel(), index.dim() ? index.stride(0) : 0, slices,
          from_the_end ? -slices : 0};
}

// Indices on a GPU are checked by the kernel that reads them. As in ATen, any index will do when
// slices are empty.
void check_range(const char* op, const Tensor& index, const Tensor& self, int64_t dim,
                 bool from_the_end) {
  if (self.is_meta() || index.numel() == 0) return;
  for (int64_t d = 0; d < self.dim(); ++d) {
    if (d != dim && self.size(d) == 0) return;
  }
  const Indices indices = indices_of(index, self, dim, from_the_end);
  TORCH_CHECK_INDEX(indices.slices > 0, op, ": every index is out of bounds for dimension ", dim,
                    " with size 0");
  if (!index.is_cpu()) return;
  int64_t allowed = 0;
  for (int64_t i = 0; i < indices.count; ++i) allowed += indices.allows(indices[i]);
  for (int64_t i = 0; allowed < indices.count; ++i) {
    TORCH_CHECK_INDEX(indices.allows(indices[i]), op, ": index ", indices[i],
                      " is out of bounds for dimension ", dim, " with size ", indices.slices);
  }
}

// A table saves writing the named slices twice, or in place writing them an element at a time.
// That has to outweigh making and reading it, which on a GPU takes two more launches.
bool table_pays(const Tensor& out, int64_t dim, const Indices& indices, bool in_place) {
  const int64_t size = out.element_size(), slice = out.numel() / indices.slices;
  const bool is_fastest = bytes_along(out, dim) == size;
  const int64_t row_bytes = is_fastest ? indices.slices * size : bytes_along(out, dim);
  const bool is_reused = slice * size >= 64, has_words = row_bytes >= 32;
  const bool names_enough = indices.count * 16 >= indices.slices &&
                            indices.count * slice >= (out.is_cpu() ? 1 << 12 : 1 << 18);
  return (!in_place || is_fastest) && is_reused && has_words && names_enough;
}

Tensor table_of(const Indices& indices, const Tensor& out, at::ScalarType entry) {
  const Tensor table = at::empty({indices.slices}, out.options().dtype(entry));
  inversion_kernel.on(out.device())({indices, table.mutable_data_ptr(), table.element_size()});
  return table;
}

void copy(const Tensor& out, const Tensor& self) {
  Layout layout = broadcast_layout({&out, &self, nullptr});
  layout.coalesce();
  masked_fill_kernel.on(out.device())({std::move(layout), {}, false});
}

void scatter(const Tensor& out, int64_t dim, const Indices& indices, const Tensor* source,
             std::optional<FillValue> value) {
  Layout layout = broadcast_layout({&out, nullptr, source, nullptr});
  layout.dims[dim].size = indices.count;
  layout.dims[dim].stride[kPosition] = 1;
  layout.coalesce();
  scatter_kernel.on(out.device())({std::move(layout), indices, bytes_along(out, dim), value});
}

bool is_complex(const Scalar& value) {
  return value.isComplex();
}

bool is_complex(const Tensor& value) {
  return value.is_complex();
}

template <class ScalarOrTensor>
Tensor index_fill(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index,
                  const ScalarOrTensor& given) {
  const char* op = "index_fill";
  // The checks are in ATen's order, which decides the error's class when several fail.
  if constexpr (std::is_same_v<ScalarOrTensor, Tensor>) check_value_shape(op, given);
  TORCH_CHECK_INDEX(index.scalar_type() == at::kLong, op, ": index must have dtype int64, not ",
                    index.scalar_type());
  TORCH_CHECK(self.is_complex() || !is_complex(given), op,
              ": a complex value cannot fill a tensor of type ", self.scalar_type());
  dim = c10::maybe_wrap_dim(dim, self.dim());
  TORCH_CHECK(index.dim() <= 1, op, ": index must be a vector or a scalar, but has ", index.dim(),
              " dimensions");
  check_device(op, index, self.device());
  const c10::DeviceGuard guard(self.device());
  Value value(op, self, given);
  if (out.is_same(self) && !self.is_meta()) at::assert_no_overlap(self, index);
  check_keeps_shape(op, out, self.sym_sizes(), {&index});
  check_range(op, index, self, dim, /*from_the_end=*/true);
  // Unlike its relatives, it gives a fresh result the layout of self.
  const Tensor result =
      out.defined() ? fill_output(op, out, self, self.sym_sizes()) : at::empty_like(self);
  if (result.is_meta() || result.numel() == 0) return result;
  if (!out.defined()) prefer_huge_pages(result);

  const bool in_place = is_same_view(result, self);
  const Tensor input = in_place ? self : safe_from(result, self), list = safe_from(result, index);
  const Indices indices = indices_of(list, self, dim, /*from_the_end=*/true);
  const FillValue element = value.for_writing(result);
  if (!table_pays(result, dim, indices, in_place)) {
    if (!in_place) copy(result, input);
    scatter(result, dim, indices, nullptr, element);
    return result;
  }
  const Tensor mask = table_of(indices, result, at::kBool);
  Layout layout = broadcast_layout({&result, &input, nullptr});
  layout.address[kMask] = reinterpret_cast<int64_t>(mask.const_data_ptr()) * layout.item_size;
  layout.dims[dim].stride[kMask] = layout.item_size;
  layout.coalesce();
  masked_fill_kernel.on(self.device())({std::move(layout), element, in_place});
  return result;
}

void check_source(const char* op, const Tensor& self, int64_t dim, const Tensor& index,
                  const Tensor& source) {
  TORCH_CHECK_INDEX(index.dim() <= 1, op, ": index must be a vector or a scalar, but has ",
                    index.dim(), " dimensions");
  TORCH_CHECK_INDEX(source.dim() > 0 || index.sym_numel() == 1, op,
                    ": a 0-dim source takes one index, not ", index.sym_numel());
  TORCH_CHECK_INDEX(source.dim() == self.dim() || source.dim() == 0 || self.dim() == 0, op,
                    ": source has ", source.dim(), " dimensions, but self has ", self.dim());
  TORCH_CHECK(index.scalar_type() == at::kLong, op, ": index must have dtype int64, not ",
              index.scalar_type());
  TORCH_CHECK(source.dtype() == self.dtype(), op, ": source must have the dtype of self, ",
              self.scalar_type(), ", not ", source.scalar_type());
  TORCH_CHECK(slice_shape(source, dim) == slice_shape(self, dim), op, ": the shapes of self, ",
              self.sym_sizes(), ", and source, ", source.sym_sizes(),
              ", must match apart from dimension ", dim);
  TORCH_CHECK_INDEX(source.dim() == 0 || index.sym_numel() == source.sym_size(dim), op,
                    ": there are ", index.sym_numel(), " indices, but source has ",
                    source.sym_size(dim), " slices along dimension ", dim);
}

// Where indices repeat, threads race to write a slice. A table lets the last index win.
bool must_be_ordered(const Indices& indices) {
  if (!at::globalContext().deterministicAlgorithms() || indices.count <= 1) return false;
  if (indices.count > kMostInTable) at::Context::alertNotDeterministic("index_copy");
  return true;
}

Layout gather_layout(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& source) {
  Layout layout = broadcast_layout({&out, &self, &source, nullptr});
  layout.dims[dim].stride[kSource] = 0;
  layout.dims[dim].stride[kPosition] = 1;
  layout.coalesce();
  return layout;
}

Tensor index_copy(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index,
                  const Tensor& source) {
  const char* op = "index_copy";
  check_device(op, index, self.device());
  check_device(op, source, self.device());
  if (out.defined()) check_device(op, out, self.device());
  dim = c10::maybe_wrap_dim(dim, self.dim());
  if (out.defined()) check_output(op, out, self.options());
  if (out.defined() && !out.is_meta()) {
    at::assert_no_overlap(out, index);
    at::assert_no_overlap(out, source);
    at::assert_no_partial_overlap(out, self);
  }
  check_source(op, self, dim, index, source);
  const c10::DeviceGuard guard(self.device());
  check_keeps_shape(op, out, self.sym_sizes(), {&index, &source});
  check_range(op, index, self, dim, /*from_the_end=*/false);
  const Tensor result = contiguous_output(op, out, self.sym_sizes(), self.options());
  if (result.is_meta() || result.numel() == 0) return result;

  const bool in_place = is_same_view(result, self);
  const Tensor input = in_place ? self : safe_from(result, self);
  const Tensor list = safe_from(result, index), slices = safe_from(result, source);
  const Indices indices = indices_of(list, self, dim, /*from_the_end=*/false);
  const bool ordered = must_be_ordered(indices);
  if ((ordered || table_pays(result, dim, indices, in_place)) && indices.count <= kMostInTable) {
    Layout layout = gather_layout(result, input, dim, slices);
    // Transposing self is work for the tiles of a copy.
    if (ordered || !layout.transposed_dim(kSelf)) {
      const Tensor table = table_of(indices, result, at::kUInt32);
      gather_kernel.on(self.device())({std::move(layout), table.const_data_ptr<uint32_t>(),
                                       indices.count, bytes_along(slices, dim), in_place});
      return result;
    }
  }
  if (!in_place) copy(result, input);
  scatter(result, dim, indices, &slices, std::nullopt);
  return result;
}

Tensor self_gradient(const Tensor& grad, const Saved& saved) {
  return saved.call("index_fill.int_Scalar", {grad, saved["dim"], saved["index"], 0});
}

// Through a mask, so that a slice counts once however often it is named.
Tensor value_gradient(const Tensor& grad, const Saved& saved) {
  const Tensor slices = grad.dim() ? grad.movedim(saved["dim"].toInt(), -1) : grad.unsqueeze(0);
  const Tensor all = grad.new_ones_symint({slices.sym_size(-1)}, at::kBool);
  const Tensor unnamed = saved.call("index_fill.int_Scalar", {all, 0, saved["index"], false});
  return slices.masked_fill(unnamed, 0).sum();
}

Tensor source_gradient(const Tensor& grad, const Saved& saved) {
  const Tensor slices = grad.dim() ? grad : grad.unsqueeze(0);
  return slices.index_select(saved["dim"].toInt(), saved.tensor("index"))
      .reshape_symint(saved.sizes("source"));
}

}  // namespace

ATENPORT_LIBRARY(library) {
  const Gradient of_self{"self", {"index"}, self_gradient};
  const Gradient of_value{"value", {"index"}, value_gradient};
  const Gradient of_source{"source", {"index"}, source_gradient};
  using WithScalar = Forms<index_fill<Scalar>>;
  using WithTensor = Forms<index_fill<Tensor>>;
  implement<WithScalar::functional>(library, "index_fill.int_Scalar", {of_self});
  implement<WithScalar::in_place>(library, "index_fill_.int_Scalar", {of_self});
  implement<WithScalar::out>(library, "index_fill.int_Scalar_out");
  implement<WithTensor::functional>(library, "index_fill.int_Tensor", {of_self, of_value});
  implement<WithTensor::in_place>(library, "index_fill_.int_Tensor", {of_self, of_value});
  implement<WithTensor::out>(library, "index_fill.int_Tensor_out");
  implement<Forms<index_copy>::functional>(library, "index_copy", {of_self, of_source});
  implement<Forms<index_copy>::in_place>(library, "index_copy_", {of_self, of_source});
  implement<Forms<index_copy>::out>(library, "index_copy.out");
}

}  // namespace atenport
