#include "common/pointwise.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <ATen/TensorIterator.h>
#include <ATen/native/TypeProperties.h>
#include <c10/core/DeviceGuard.h>

#include <algorithm>
#include <numeric>

#include "common/outputs.h"

namespace atenport {
namespace {

using Tensors = c10::SmallVector<at::Tensor, 4>;

// Leaves expanded dims expanded, so that no repeat is copied.
at::Tensor cast(const at::Tensor& tensor, at::ScalarType dtype) {
  if (tensor.scalar_type() == dtype) return tensor;
  at::Tensor compact = tensor;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (tensor.stride(d) == 0 && tensor.size(d) > 1) compact = compact.narrow(d, 0, 1);
  }
  return compact.to(dtype).expand(tensor.sizes());
}

// Whether dim `a` of the result should be slower (1) or faster (-1) than dim `b`. The first input
// that strides along both decides, and 0 says that none did.
int compare_dims(const Tensors& inputs, c10::SymIntArrayRef sizes, int64_t a, int64_t b) {
  for (const at::Tensor& input : inputs) {
    auto stride = [&](int64_t dim) -> c10::SymInt {
      const int64_t own = dim - static_cast<int64_t>(sizes.size()) + input.dim();
      if (own < 0 || (input.sym_size(own) == 1 && sizes[dim] != 1)) return 0;
      return input.sym_stride(own);
    };
    const c10::SymInt along_a = stride(a), along_b = stride(b);
    if (along_a == 0 || along_b == 0) continue;
    if (along_a != along_b) return along_a > along_b ? 1 : -1;
    if (sizes[a] > sizes[b]) return 1;
  }
  return 0;
}

// A result in the layout that TensorIterator gives to operands of several shapes. It is worked out
// here for symbolic sizes, which it cannot take, and for constants, which it does not see.
at::Tensor fresh_result(const Tensors& inputs, at::TensorOptions options) {
  c10::SymDimVector sizes;
  for (const at::Tensor& input : inputs) {
    sizes = at::infer_size_symdimvector(sizes, input.sym_sizes());
  }
  const int64_t rank = sizes.size();
  at::DimVector fastest_first(rank);
  std::iota(fastest_first.rbegin(), fastest_first.rend(), 0);
  for (int64_t next = 1; next < rank; ++next) {
    for (int64_t moving = next, other = next - 1; other >= 0; --other) {
      const int order = compare_dims(inputs, sizes, fastest_first[other], fastest_first[moving]);
      if (order < 0) break;
      if (order == 0) continue;
      std::swap(fastest_first[other], fastest_first[moving]);
      moving = other;
    }
  }
  c10::SymDimVector strides(rank);
  c10::SymInt stride = 1;
  for (const int64_t dim : fastest_first) {
    strides[dim] = stride;
    stride *= sizes[dim].max(1);
  }
  return inputs[0].new_empty_strided_symint(sizes, strides, options);
}

// Whether the result could be contiguous and channels-last at once. Its dims of size 1 then decide
// which of the two a later convolution takes it for.
bool has_open_layout(const Tensors& inputs) {
  return std::ranges::any_of(inputs, [](const at::Tensor& input) {
    return input.dim() > 1 && std::ranges::count(input.sizes(), 1);
  });
}

bool is_plain(at::ScalarType dtype) {
  return dtype == at::kBFloat16 || (dtype <= at::kBool && dtype != at::kComplexHalf);
}

// Whether the device's loop can read, or else write, a tensor of `stored` while it computes in
// `dtype`. A GPU's has room for one word of each operand.
bool converts(c10::Device device, at::ScalarType stored, at::ScalarType dtype, bool reads) {
  if (stored == dtype) return true;
  const bool casts = reads ? c10::canCast(stored, dtype) : c10::canCast(dtype, stored);
  if (!casts || !is_plain(stored) || !is_plain(dtype)) return false;
  if (device.is_cpu()) return true;
  return !isComplexType(dtype) && !isComplexType(stored) && elementSize(dtype) > 1 &&
         elementSize(stored) <= elementSize(dtype) &&
         (reads || isFloatingType(stored) == isFloatingType(dtype));
}

// In any other layout, a GPU is faster with temporaries.
bool converts_on_gpu(const Layout& layout, at::ScalarType dtype) {
  for (int k = 1; k < layout.operands; ++k) {
    if (layout.transposed_dim(k)) return false;
  }
  return layout.is_dense(0) && layout.dims[0].size * elementSize(dtype) >= 16;
}

// The commonest call: contiguous inputs of one shape and dtype, and a fresh result. From a cold
// cache, setting up a TensorIterator would add about 8% to a result of a mebibyte.
at::Tensor run_plainly(const PointwiseKernel& kernel, Pointwise& call, const Tensors& inputs,
                       c10::ArrayRef<at::Scalar> factors) {
  const at::Tensor result = at::detail::empty_cpu(inputs[0].sizes(), call.dtype);
  prefer_huge_pages(result);
  Layout& layout = call.layout;
  layout = {0, result.element_size()};
  Dim& all = layout.dims.emplace_back(Dim{result.numel()});
  const auto add_operand = [&](const at::Tensor& tensor) {
    all.stride[layout.operands] = layout.item_size;
    layout.address[layout.operands++] = reinterpret_cast<int64_t>(tensor.const_data_ptr());
  };
  add_operand(result);
  std::ranges::for_each(inputs, add_operand);
  call.stored.clear();
  kernel.on(result.device())(call, factors);
  return result;
}

// Returns nothing if the operands have to be cast first.
at::Tensor run(const PointwiseKernel& kernel, Pointwise& call, const at::Tensor& out,
               const Tensors& inputs, c10::ArrayRef<at::Scalar> factors) {
  const auto is_like_first = [&](const at::Tensor& input) {
    return input.is_cpu() && input.scalar_type() == call.dtype && input.is_contiguous() &&
           input.sizes() == inputs[0].sizes();
  };
  if (!out.defined() && std::ranges::all_of(inputs, is_like_first)) {
    return run_plainly(kernel, call, inputs, factors);
  }
  at::TensorIteratorConfig config;
  config.add_output(out);
  bool is_mixed = out.defined() && out.scalar_type() != call.dtype;
  for (const at::Tensor& input : inputs) {
    config.add_const_input(input);
    is_mixed |= input.scalar_type() != call.dtype;
  }
  if (is_mixed) {
    config.check_all_same_dtype(false);
    if (!out.defined()) config.declare_static_dtype(call.dtype);
  }
  at::TensorIterator iter = config.build();
  call.layout = Layout::of(iter);
  call.stored.clear();
  for (int k = 0; is_mixed && k < iter.ntensors(); ++k) call.stored.push_back(iter.dtype(k));
  if (is_mixed && !iter.device().is_cpu() && !converts_on_gpu(call.layout, call.dtype)) return {};
  if (!out.defined()) prefer_huge_pages(iter.output());
  kernel.on(iter.device())(call, factors);
  return iter.output();
}

}  // namespace

at::ScalarType result_type(c10::ArrayRef<Input> inputs) {
  // Nearly every call has one floating dtype, and a list asks for each of its members.
  const at::ScalarType first = inputs[0].tensor ? inputs[0].tensor->scalar_type() : at::kBool;
  auto keeps_first = [&](const Input& input) {
    return input.tensor ? input.tensor->scalar_type() == first && input.tensor->dim() > 0
                        : !input.number->isComplex();
  };
  if (isFloatingType(first) && std::all_of(inputs.begin(), inputs.end(), keeps_first)) return first;

  at::native::ResultTypeState state;
  for (const Input& input : inputs) {
    state = input.tensor ? at::native::update_result_type_state(*input.tensor, state)
                         : at::native::update_result_type_state(*input.number, state);
  }
  const at::ScalarType dtype = at::native::result_type(state);
  // Newer torch makes a complex bfloat16 of bfloat16 and a complex number. Ports keep complex64.
  const bool is_complex_bfloat16 =
      isComplexType(dtype) && elementSize(dtype) == 4 && dtype != at::kComplexHalf;
  return is_complex_bfloat16 ? at::kComplexFloat : dtype;
}

const at::Tensor& leading_tensor(c10::ArrayRef<Input> inputs) {
  const at::Tensor* first = nullptr;
  for (const Input& input : inputs) {
    if (!input.tensor) continue;
    if (input.tensor->dim() > 0 || !input.tensor->is_cpu()) return *input.tensor;
    if (!first) first = input.tensor;
  }
  return *first;
}

void check_castable(const char* op, at::ScalarType dtype, const at::Tensor& out) {
  TORCH_CHECK(c10::canCast(dtype, out.scalar_type()), op, ": a result of type ", dtype,
              " can't be cast to the output's type, ", out.scalar_type());
}

at::Tensor pointwise(const char* op, const PointwiseKernel& kernel, const at::Tensor& given,
                     c10::ArrayRef<Input> inputs, c10::ArrayRef<at::Scalar> factors,
                     std::optional<at::ScalarType> result_dtype) {
  const at::Tensor& leader = leading_tensor(inputs);
  const c10::DeviceGuard guard(leader.device());
  const at::ScalarType dtype = result_dtype ? *result_dtype : result_type(inputs);
  if (given.defined()) {
    check_device(op, given, leader.device());
    check_castable(op, dtype, given);
  }

  // Half times a complex number gives complex32, which has no kernels of its own.
  Pointwise call{dtype == at::kComplexHalf ? at::kComplexFloat : dtype};
  Tensors tensors;
  bool in_place = false, has_constant_operand = false;
  int64_t largest = 0;
  for (const Input& input : inputs) {
    if (input.tensor && !leader.is_meta()) largest = std::max(largest, input.tensor->numel());
  }
  for (const Input& input : inputs) {
    if (input.number) {
      call.constants.emplace_back(*input.number);
      has_constant_operand |= input.is_operand;
      continue;
    }
    const at::Tensor& tensor = *input.tensor;
    in_place |= tensor.is_same(given);
    // As a constant it needs no copy to the GPU, and is not rounded to a half type first.
    const bool is_number = tensor.dim() == 0 && tensor.is_cpu() &&
                           (!leader.is_cpu() || (leader.dim() > 0 && tensor.dtype() != dtype));
    call.constants.push_back(is_number ? std::optional(tensor.item()) : std::nullopt);
    has_constant_operand |= is_number;
    if (is_number) continue;
    check_device(op, tensor, leader.device());
    // A CPU would convert a broadcast operand again for each of its repeats.
    const bool stays =
        leader.is_meta() || (converts(leader.device(), tensor.scalar_type(), call.dtype, true) &&
                             !(leader.is_cpu() && tensor.numel() < largest / 8));
    tensors.push_back(stays ? tensor : cast(tensor, call.dtype));
  }

  at::Tensor fresh;
  if (!given.defined() && !leader.is_meta() && has_constant_operand && has_open_layout(tensors)) {
    fresh = fresh_result(tensors, leader.options().dtype(dtype));
    prefer_huge_pages(fresh);
  }
  const at::Tensor& out = fresh.defined() ? fresh : given;
  if (!leader.is_meta()) {
    const at::ScalarType written = out.defined() ? out.scalar_type() : dtype;
    // A complex32 result is rounded to halves, whatever it is then written to.
    if (dtype == call.dtype && converts(leader.device(), written, dtype, false)) {
      if (at::Tensor done = run(kernel, call, out, tensors, factors); done.defined()) return done;
    }
    for (at::Tensor& tensor : tensors) tensor = cast(tensor, call.dtype);
    if (written == call.dtype) return run(kernel, call, out, tensors, factors);
  }
  const at::Tensor result = leader.is_meta()
                                ? fresh_result(tensors, at::device(at::kMeta).dtype(dtype))
                                : run(kernel, call, {}, tensors, factors);
  if (!out.defined()) return result.to(dtype);
  TORCH_CHECK(!in_place || out.sym_sizes() == result.sym_sizes(), op, ": the output's shape ",
              out.sym_sizes(), " doesn't match the broadcast shape ", result.sym_sizes());
  resize_output(out, result.sym_sizes());
  return leader.is_meta() ? out : out.copy_(result);
}

}  // namespace atenport
