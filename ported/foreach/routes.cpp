#include "routes.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/OpMathType.h>
#include <ATen/TensorIterator.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/record_function.h>
#include <c10/core/DeviceGuard.h>

#include <deque>

#include "common/outputs.h"

namespace atenport {
namespace {

using at::Tensor;

constexpr int64_t kMaxDense = 1 << 30;
// A larger strided member is worth a launch of its own, with a kernel that is tuned to its layout.
constexpr int64_t kMaxStrided = 1 << 18;

bool is_cpu_scalar(const Tensor& tensor) {
  return tensor.dim() == 0 && tensor.is_cpu();
}

bool has_lazy_bits(const Tensor& tensor) {
  return tensor.is_conj() || tensor.is_neg();
}

// What pointwise() and its kernels would refuse only when this member's turn came.
void check_dtypes(const char* op, const Task& task, bool in_place) {
  if (task.dtype != at::kComplexHalf) {
    ATENPORT_DISPATCH_ALL(task.dtype, "foreach",
                          [&] { task.factor->to<at::opmath_type<scalar_t>>(); });
  }
  if (in_place) check_castable(op, task.dtype, task.self());
}

void check_in_place(const char* op, const Task& task, bool may_overlap) {
  const Tensor& self = task.self();
  if (!self.is_contiguous()) at::assert_no_internal_overlap(self);
  for (const Input& input : task.inputs().slice(1)) {
    if (!input.tensor) continue;
    const Tensor& tensor = *input.tensor;
    if (!is_cpu_scalar(tensor)) check_device(op, tensor, self.device());
    TORCH_CHECK(
        tensor.sizes() == self.sizes() || at::is_expandable_to(tensor.sizes(), self.sizes()), op,
        ": the output's shape ", self.sizes(), " doesn't match the broadcast shape, with ",
        tensor.sizes());
    if (may_overlap) at::assert_no_partial_overlap(self, tensor);
  }
}

using Range = std::pair<const char*, const char*>;

// An allocator hands out long ascending runs, so it nearly always does to sort those as wholes.
void sort_by_runs(std::vector<Range>& ranges) {
  std::vector<c10::ArrayRef<Range>> runs;
  for (auto begin = ranges.begin(); begin != ranges.end();) {
    const auto end = std::is_sorted_until(begin, ranges.end());
    runs.emplace_back(&*begin, end - begin);
    begin = end;
  }
  if (runs.size() <= 1) return;
  if (8 * runs.size() < ranges.size()) {
    std::ranges::sort(runs, {}, [](const auto& run) { return run.front(); });
    std::vector<Range> joined;
    joined.reserve(ranges.size());
    for (const auto& run : runs) joined.insert(joined.end(), run.begin(), run.end());
    ranges.swap(joined);
    if (std::ranges::is_sorted(ranges)) return;
  }
  std::ranges::sort(ranges);
}

// Whether a tensor that is written overlaps another, other than by being its own member's input.
bool order_matters(c10::ArrayRef<Task> tasks) {
  std::vector<Range> written;
  written.reserve(tasks.size());
  for (const Task& task : tasks) {
    if (task.self().numel() > 0) written.push_back(address_range(task.self()));
  }
  sort_by_runs(written);
  for (size_t i = 1; i < written.size(); ++i) {
    if (written[i].first < written[i - 1].second) return true;
  }
  auto next = written.begin();  // The first that ends after an input begins.
  for (const Task& task : tasks) {
    for (const Input& input : task.inputs()) {
      if (!input.tensor || input.tensor->is_same(task.self()) || input.tensor->numel() == 0)
        continue;
      const auto [begin, end] = address_range(*input.tensor);
      const auto is_before = [begin = begin](const Range& range) { return range.second <= begin; };
      if (next != written.end() && is_before(*next)) ++next;
      const bool is_found = (next == written.begin() || is_before(next[-1])) &&
                            (next == written.end() || !is_before(*next));
      if (!is_found) next = std::partition_point(written.begin(), written.end(), is_before);
      if (next != written.end() && next->first < end) return true;
    }
  }
  return false;
}

Tensor run_slowly(const char* op, Operation operation, const Task& task, bool in_place) {
  RECORD_FUNCTION("atenport::slow_route", c10::ArrayRef<const c10::IValue>());
  const Tensor& self = task.self();
  c10::SmallVector<Input, kMaxInputs> inputs(task.inputs().begin(), task.inputs().end());
  Tensor resolved[kMaxInputs];
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].tensor || !has_lazy_bits(*inputs[i].tensor)) continue;
    inputs[i] = resolved[i] = inputs[i].tensor->resolve_conj().resolve_neg();
  }
  const bool directly = in_place && !has_lazy_bits(self);
  const Tensor result = pointwise(op, pointwise_kernel_of(operation), directly ? self : Tensor(),
                                  inputs, *task.factor, task.dtype);
  return in_place && !directly ? self.copy_(result) : result;
}

class FastRoute {
 public:
  FastRoute(Operation operation, size_t members, bool in_place)
      : operation_(operation), members_(members), in_place_(in_place) {}

  // False if it must go the slow way. Unless in place, `fresh` gets its result, yet to be computed.
  bool add(const Task& task, Tensor& fresh) {
    Batch& batch = batch_on(task.self().device());
    Member& member = batch.members.emplace_back();
    const bool is_fast = describe(task, batch, member, fresh);
    if (!is_fast || member.numel == 0) batch.members.pop_back();
    return is_fast;
  }

  void run() const {
    for (const auto& [device, batch] : batches_) {
      if (batch.members.empty()) continue;
      RECORD_FUNCTION("atenport::fast_route", c10::ArrayRef<const c10::IValue>());
      const c10::DeviceGuard device_guard(device);
      foreach_kernel.on(device)(batch);
    }
  }

 private:
  bool describe(const Task& task, Batch& batch, Member& member, Tensor& fresh) {
    const Tensor& self = task.self();
    const bool writes_own_dtype = !in_place_ || self.scalar_type() == task.dtype;
    if (task.dtype == at::kComplexHalf || !writes_own_dtype || self.numel() > kMaxDense)
      return false;
    member.dtype = task.dtype;
    std::fill_n(member.input_dtypes, kMaxInputs, task.dtype);
    member.factor = task.factor;
    c10::SmallVector<const Tensor*, kMaxInputs> tensors;
    bool dense = self.is_contiguous() || self.is_non_overlapping_and_dense(), casts = false;
    for (size_t i = 0; i < task.inputs().size(); ++i) {
      const Tensor* tensor = task.inputs()[i].tensor;
      if (tensor && has_lazy_bits(*tensor)) return false;
      if (i == 1 && task.inputs().size() == 2) tensor = second_input(task, member);
      if (!tensor) continue;
      tensors.push_back(tensor);
      member.input_dtypes[i] = tensor->scalar_type();
      member.address[1 + i] = reinterpret_cast<int64_t>(tensor->const_data_ptr());
      casts |= member.input_dtypes[i] != task.dtype;
      if (i == 0) continue;
      if (tensor->device() != self.device()) return false;
      dense &= (i == 1 && member.second == Second::kRepeated) || is_alike(*tensor, self);
    }
    if (casts && !(dense && casts_to_float(member))) return false;

    if (!dense) {
      fresh = add_layout(batch, member, in_place_ ? self : Tensor(), tensors);
      if (!fresh.defined()) return false;
    } else if (!in_place_) {
      // ATen's CPU runs each member's own op, which also resets the strides of dims of size 1.
      const bool are_tensors =
          tensors.size() == task.inputs().size() && member.second != Second::kRepeated;
      const auto options = at::dtype(task.dtype).device(self.device());
      fresh = self.is_cpu() && are_tensors && self.is_contiguous()
                  ? at::empty(self.sizes(), options)
                  : at::empty_strided(self.sizes(), self.strides(), options);
      prefer_huge_pages(fresh);
    }
    const Tensor& result = in_place_ ? self : fresh;
    member.numel = result.numel();
    member.address[0] = reinterpret_cast<int64_t>(result.mutable_data_ptr());
    return true;
  }

  static bool is_alike(const Tensor& a, const Tensor& b) {
    return a.sizes() == b.sizes() &&
           ((a.is_contiguous() && b.is_contiguous()) || a.strides() == b.strides());
  }

  static bool casts_to_float(const Member& member) {
    auto is_unserved = [](at::ScalarType dtype) {
      return isBarebonesUnsignedType(dtype) || promoteTypes(dtype, at::kFloat) != at::kFloat;
    };
    return member.dtype == at::kFloat &&
           std::none_of(member.input_dtypes, member.input_dtypes + kMaxInputs, is_unserved);
  }

  // The tensor to read, or null for a constant. A 0-dim tensor is treated as pointwise() treats it.
  const Tensor* second_input(const Task& task, Member& member) {
    const Tensor *tensor = task.inputs()[1].tensor, &self = task.self();
    if (tensor && (tensor->dim() > 0 || (self.dim() == 0 && self.is_cpu() == tensor->is_cpu())))
      return tensor;
    if (tensor && !tensor->is_cpu()) {
      member.second = Second::kRepeated;
      if (tensor != shared_) latest_casts_.fill(nullptr);
      shared_ = tensor;
      const Tensor*& cast = latest_casts_[static_cast<int>(task.dtype)];
      return cast = cast ? cast : &casts_.emplace_back(tensor->to(task.dtype));
    }
    if (tensor && tensor != numbered_) numbers_.push_back((numbered_ = tensor)->item());
    member.second = Second::kConstant;
    member.constant = tensor ? &numbers_.back() : task.inputs()[1].number;
    return nullptr;
  }

  static Tensor add_layout(Batch& batch, Member& member, const Tensor& out,
                           c10::ArrayRef<const Tensor*> tensors) {
    at::TensorIteratorConfig config;
    config.add_output(out);
    for (const Tensor* tensor : tensors) {
      if (tensor->numel() > kMaxStrided) return {};
      config.add_const_input(*tensor);
    }
    const at::TensorIterator iter = config.build();
    if (iter.numel() > kMaxStrided || iter.ndim() > kMaxMemberDims ||
        !iter.can_use_32bit_indexing())
      return {};
    member.layout = batch.layouts.size();
    batch.layouts.push_back(Layout::of(iter));
    return iter.output();
  }

  Batch& batch_on(c10::Device device) {
    for (auto& [own, batch] : batches_) {
      if (own == device) return batch;
    }
    Batch& batch = batches_.emplace_back(device, Batch{operation_}).second;
    batch.members.reserve(members_);
    return batch;
  }

  Operation operation_;
  size_t members_;
  bool in_place_;
  std::vector<std::pair<c10::Device, Batch>> batches_;
  // One 0-dim tensor usually serves every member, so it is read, or cast to each dtype, only once.
  const Tensor *numbered_ = nullptr, *shared_ = nullptr;
  std::deque<at::Scalar> numbers_;
  std::array<const Tensor*, static_cast<int>(at::ScalarType::NumOptions)> latest_casts_{};
  std::deque<Tensor> casts_;
};

}  // namespace

std::vector<Tensor> run_tasks(const char* op, Operation operation, c10::ArrayRef<Task> tasks,
                              bool in_place) {
  const bool is_fake = std::any_of(tasks.begin(), tasks.end(), [](const Task& task) {
    return (task.self().dim() > 0 ? task.self() : leading_tensor(task.inputs())).is_meta();
  });
  const bool in_order = is_fake || (in_place && order_matters(tasks));
  for (size_t i = 0; i < tasks.size() && !is_fake; ++i) {
    const Task &task = tasks[i], &last = tasks[i ? i - 1 : 0];
    const bool is_like_last = i && task.factor == last.factor && task.dtype == last.dtype &&
                              task.self().dtype() == last.self().dtype();
    if (!is_like_last) check_dtypes(op, task, in_place);
    if (in_place) check_in_place(op, task, in_order);
  }

  FastRoute fast(operation, tasks.size(), in_place);
  std::vector<Tensor> results(in_place ? 1 : tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i) {
    Tensor& result = results[in_place ? 0 : i];
    if (in_order || !fast.add(tasks[i], result))
      result = run_slowly(op, operation, tasks[i], in_place);
  }
  fast.run();
  return results;
}

}  // namespace atenport
