// gather and scatter_add. Each is the other's derivative.
#include "common/registration.h"

#include "scatter/scatter.h"

#include <ATen/Context.h>
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/_gather_sparse_backward.h>
#include <ATen/ops/constant_pad_nd.h>
#include <c10/core/DeviceGuard.h>

#include "common/outputs.h"
#include "common/overlap.h"

namespace atenport {
namespace {

using at::Tensor;

// A 0-dim tensor counts as a vector of one element.
int64_t rank_of(const Tensor& tensor) {
  return std::max<int64_t>(tensor.dim(), 1);
}

c10::SymInt size_along(const Tensor& tensor, int64_t dim) {
  return tensor.dim() ? tensor.sym_size(dim) : 1;
}

int64_t bytes_along(const Tensor& tensor, int64_t dim) {
  return tensor.dim() ? tensor.stride(dim) * tensor.element_size() : 0;
}

// As in ATen, an empty index may have any dtype and shape.
bool is_empty(const Tensor& index) {
  return TORCH_GUARD_OR_FALSE(index.sym_numel().sym_eq(0));
}

void check_dtypes(const char* op, const Tensor& self, const Tensor& index) {
  const at::ScalarType dtype = index.scalar_type();
  TORCH_CHECK(is_empty(index) || dtype == at::kLong || dtype == at::kInt, op,
              ": index must have dtype int64 or int32, not ", dtype);
  const at::ScalarType own = self.scalar_type();
  TORCH_CHECK_NOT_IMPLEMENTED(
      own <= at::kBFloat16 && own != at::kComplexHalf && !c10::isQIntType(own), op,
      " does not support ", own);
}

// The index may be larger than `other` only along `free_dim`.
void check_fits(const char* op, const Tensor& index, const char* name, const Tensor& other,
                int64_t free_dim) {
  TORCH_CHECK(rank_of(index) == rank_of(other), op, ": index has ", index.dim(),
              " dimensions, but ", name, " has ", other.dim());
  for (int64_t d = 0; d < rank_of(index); ++d) {
    if (d == free_dim) continue;
    TORCH_SYM_CHECK(size_along(index, d).sym_le(size_along(other, d)), op, ": index of shape ",
                    index.sym_sizes(), " is larger than ", name, " of shape ", other.sym_sizes(),
                    " in dimension ", d);
  }
}

Layout layout_of(const Tensor& tensor) {
  Layout layout{1, tensor.element_size()};
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    layout.dims.push_back({tensor.size(d), {bytes_along(tensor, d)}});
  }
  layout.coalesce();
  return layout;
}

void find_tail(Pairing& call, const Tensor& indexed) {
  const auto address = [](const void* pointer) { return reinterpret_cast<int64_t>(pointer); };
  const auto [begin, end] = address_range(indexed);
  const int64_t storage_end = address(indexed.storage().data()) + indexed.storage().nbytes();
  call.tail_address = std::max(storage_end & ~int64_t{3}, address(begin));
  call.tail_bytes = std::max<int64_t>(address(end) - call.tail_address, 0);
}

// `ranks` is undefined unless the index is sorted.
Pairing pairing_of(const Tensor& dense, const Tensor& index, const Tensor& indexed, int64_t dim,
                   const Tensor& ranks = {}) {
  const int64_t size = indexed.element_size();
  Pairing call{indexed.scalar_type(), {kRanks + 1, size}};
  call.bins = indexed.dim() ? indexed.size(dim) : 1;
  call.has_narrow_indices = index.scalar_type() == at::kInt;
  call.packed_bytes = indexed.is_non_overlapping_and_dense() ? indexed.nbytes() : 0;
  call.bins_may_coincide = !call.packed_bytes && output_may_overlap_itself(layout_of(indexed));

  const std::pair<int, const Tensor&> operands[] = {
      {kDense, dense}, {kIndex, index}, {kIndexed, indexed}, {kRanks, ranks}};
  const std::vector<int64_t> order = index.dim() > 1 && !dense.is_contiguous()
                                         ? at::infer_dense_strides(index.sizes(), dense.strides())
                                         : std::vector<int64_t>();
  for (int64_t d = rank_of(index) - 1, inner = 1; d >= 0; --d) {
    Dim& own = d == dim ? call.along : call.lines.dims.emplace_back();
    own.size = index.dim() ? index.size(d) : 1;
    own.stride[kOrder] = (order.empty() ? inner : order[d]) * size;
    inner *= own.size;
    for (const auto& [k, tensor] : operands) {
      if (!tensor.defined()) continue;
      own.stride[k] = bytes_along(tensor, d);
      call.lines.address[k] = reinterpret_cast<int64_t>(tensor.const_data_ptr());
    }
  }
  call.lines.coalesce();
  return call;
}

// Kernels check each index as they read it. On a CPU, `checks_first` keeps a tensor of the caller's
// from being written before that.
void check_range(const char* op, const Tensor& self, int64_t dim, const Tensor& index,
                 bool checks_first) {
  if (self.is_meta() || index.numel() == 0) return;
  TORCH_CHECK(size_along(self, dim) > 0, op, ": every index is out of bounds for dimension ", dim,
              " with size 0");
  if (checks_first && self.is_cpu()) index_check_kernel.cpu(pairing_of(index, index, self, dim));
}

void check_out(const char* op, const Tensor& out, const Tensor& self,
               std::initializer_list<const Tensor*> apart) {
  if (!out.defined()) return;
  check_output(op, out, self.options());
  if (out.is_meta()) return;
  for (const Tensor* input : apart) at::assert_no_overlap(out, *input);
}

Tensor gather(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index,
              bool /*sparse_grad*/) {
  const char* op = "gather";
  check_device(op, index, self.device());
  dim = c10::maybe_wrap_dim(dim, self.dim());
  check_out(op, out, self, {&self});
  if (out.defined() && !out.is_meta()) at::assert_no_partial_overlap(out, index);
  check_dtypes(op, self, index);
  if (!is_empty(index)) check_fits(op, index, "self", self, dim);
  const c10::DeviceGuard guard(self.device());
  check_range(op, self, dim, index, /*checks_first=*/out.defined());
  const Tensor result = contiguous_output(op, out, index.sym_sizes(), self.options());
  if (result.is_meta() || result.numel() == 0) return result;

  result.mutable_data_ptr();  // This ends any copy-on-write.
  const Tensor table = safe_from(result, self), list = safe_from(result, index);
  gather_along_kernel.on(self.device())(pairing_of(result, list, table, dim));
  return result;
}

// Sorts each line once, however often the index repeats it.
void add_in_order(const Tensor& result, int64_t dim, const Tensor& index, const Tensor& src) {
  Tensor distinct = index;
  for (int64_t d = 0; d < index.dim(); ++d) {
    if (d != dim && index.stride(d) == 0) distinct = distinct.narrow(d, 0, 1);
  }
  const auto [sorted, ranks] = distinct.sort(/*stable=*/std::optional(true), dim);
  const Pairing call =
      pairing_of(src, sorted.expand_as(index), result, dim, ranks.expand_as(index));
  if (call.bins_may_coincide) {
    at::Context::alertNotDeterministic("scatter_add to a tensor that overlaps itself");
    return scatter_add_kernel.cuda(pairing_of(src, index, result, dim));
  }
  sorted_add_kernel.on(result.device())(call);
}

Tensor scatter_add(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index,
                   const Tensor& src) {
  const char* op = "scatter_add";
  check_device(op, index, self.device());
  check_device(op, src, self.device());
  dim = c10::maybe_wrap_dim(dim, self.dim());
  check_dtypes(op, self, index);
  TORCH_CHECK(src.dtype() == self.dtype(), op, ": src must have the dtype of self, ",
              self.scalar_type(), ", not ", src.scalar_type());
  if (!is_empty(index)) {
    check_fits(op, index, "self", self, dim);
    check_fits(op, index, "src", src, /*free_dim=*/-1);
  }
  check_out(op, out, self, {&index, &src});
  const c10::DeviceGuard guard(self.device());
  const bool in_place = out.is_same(self);
  check_range(op, self, dim, index, /*checks_first=*/out.defined() && !in_place);
  const Tensor result = contiguous_output(op, out, self.sym_sizes(), self.options());
  if (result.is_meta() || result.numel() == 0) return result;

  result.mutable_data_ptr();  // This ends any copy-on-write.
  const bool adds = index.numel() > 0;
  const Tensor list = adds ? safe_from(result, index) : index;
  const Tensor terms = adds ? safe_from(result, src) : src;
  if (!is_same_view(result, self)) {
    at::assert_no_partial_overlap(result, self);
    result.copy_(safe_from(result, self));
  }
  if (!adds) return result;
  // Atomics add in any order, which matters only where sums round. A CPU has one order.
  const bool rounds = self.is_floating_point() || self.is_complex();
  if (self.is_cuda() && rounds && at::globalContext().deterministicAlgorithms()) {
    add_in_order(result, dim, list, terms);
    return result;
  }
  Pairing call = pairing_of(terms, list, result, dim);
  call.checks_first = in_place;
  if (self.is_cuda()) find_tail(call, result);
  scatter_add_kernel.on(self.device())(call);
  return result;
}

Tensor table_gradient(const Tensor& grad, const Saved& saved) {
  const Tensor index = saved.tensor("index");
  if (saved["sparse_grad"].toBool()) {
    const Tensor like_self = grad.new_empty({}).expand_symint(saved.sizes("self"));
    return at::_gather_sparse_backward(like_self, saved["dim"].toInt(), index, grad);
  }
  const Tensor zeros = grad.new_zeros_symint(saved.sizes("self"));
  return saved.call("scatter_add", {zeros, saved["dim"], index, grad});
}

// The elements of src beyond the index's shape were not read.
Tensor src_gradient(const Tensor& grad, const Saved& saved) {
  const Tensor index = saved.tensor("index");
  const std::vector<c10::SymInt> sizes = saved.sizes("src");
  if (is_empty(index)) return grad.new_zeros_symint(sizes);
  Tensor found = saved.call("gather", {grad, saved["dim"], index, false});
  if (sizes.empty()) return found.reshape({});
  if (found.dim() == 0) found = found.unsqueeze(0);
  c10::SymDimVector margins;  // Before and after, from the last dim on.
  bool is_whole = true;
  for (int64_t d = found.dim() - 1; d >= 0; --d) {
    margins.append({0, sizes[d] - found.sym_size(d)});
    is_whole &= TORCH_GUARD_OR_FALSE(margins.back().sym_eq(0));
  }
  return is_whole ? found : at::constant_pad_nd_symint(found, margins);
}

}  // namespace

ATENPORT_LIBRARY(library) {
  const Gradients of_sums{{"self", {}, [](const Tensor& grad, const Saved&) { return grad; }},
                          {"src", {"index"}, src_gradient}};
  implement<Forms<gather>::functional>(library, "gather", {{"self", {"index"}, table_gradient}});
  implement<Forms<gather>::out>(library, "gather.out");
  implement<Forms<scatter_add>::functional>(library, "scatter_add", of_sums);
  implement<Forms<scatter_add>::in_place>(library, "scatter_add_", of_sums);
  implement<Forms<scatter_add>::out>(library, "scatter_add.out");
}

}  // namespace atenport
