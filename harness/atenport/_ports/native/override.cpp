// Puts ports in the place of ATen's CPU and CUDA kernels. That is below autograd and every
// transform, so those stay torch's own. A call that a port should not have goes to the kernel
// that was there before.
#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include <ATen/Context.h>
#include <ATen/Dispatch.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <atomic>

#include "quiet.h"

namespace {

using at::Tensor;
using c10::DispatchKey;
using c10::IValue;
using torch::jit::Stack;
using Arguments = c10::ArrayRef<IValue>;

// Any other key stands for something that a port would ignore, such as names or a lazy sign.
constexpr c10::DispatchKeySet kPlainKeys({DispatchKey::CPU, DispatchKey::CUDA,
                                          DispatchKey::ADInplaceOrView, DispatchKey::AutogradCPU,
                                          DispatchKey::AutogradCUDA, DispatchKey::AutocastCPU,
                                          DispatchKey::AutocastCUDA});

// What a kernel itself asks of ATen goes to ATen, so no port can recurse.
thread_local bool is_in_kernel = false;

struct InKernel {
  InKernel() { is_in_kernel = true; }
  ~InKernel() { is_in_kernel = false; }
};

Arguments members_of(const IValue& value) {
  return value.isList() ? value.toListRef() : Arguments(value);
}

bool is_tensor(const IValue& value) {
  return value.isTensor() && value.toTensor().defined();
}

bool has_dims(const IValue& value) {
  return is_tensor(value) && value.toTensor().dim() > 0;
}

// Of a list, the mean.
int64_t elements_of(const IValue& value) {
  if (!value.isList()) return is_tensor(value) ? value.toTensor().numel() : 0;
  int64_t sum = 0;
  for (const IValue& member : value.toListRef()) sum += elements_of(member);
  return sum / std::max<int64_t>(value.toListRef().size(), 1);
}

// ATen's kernels each have a way of their own with a number that the dtype cannot hold.
bool fits(const at::Scalar& number, at::ScalarType dtype) {
  if (number.isComplex() && !c10::isComplexType(dtype)) return false;
  if (number.isComplex() || number.isBoolean() || dtype == at::kBool) return true;
  return AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND2(at::kHalf, at::kBFloat16, dtype, "fits", [&] {
    return !c10::overflows<scalar_t>(number.toDouble());
  });
}

// Among such tensors ATen's casts cannot change the result's layout, and a port casts none first.
bool is_plain_to_mix(const IValue& value) {
  if (value.isList()) return std::ranges::all_of(value.toListRef(), is_plain_to_mix);
  if (!has_dims(value)) return true;
  const Tensor& tensor = value.toTensor();
  const at::ScalarType dtype = tensor.scalar_type();
  const bool is_usual = dtype == at::kBool || (isFloatingType(dtype) && elementSize(dtype) > 1);
  return is_usual && tensor.is_contiguous();
}

struct Limits {
  std::vector<at::ScalarType> dtypes;
  int64_t min_elements;
  bool mixed_dtypes, mixes_contiguous;
  std::vector<int64_t> ranks;  // Of `self`. If there are none, it may have any.
  c10::Dict<std::string, int64_t> at_most;
};

class Override final : public c10::OperatorKernel {
 public:
  Override(const c10::OperatorHandle& op, c10::OperatorHandle port, DispatchKey key, Limits limits)
      : builtin_(op.getComputedKernelForDispatchKey(key)),
        port_(port),
        key_(key),
        limits_(std::move(limits)),
        bumps_versions_(!op.hasKernelForDispatchKey(DispatchKey::ADInplaceOrView)) {}

  std::atomic<int64_t> ported_calls = 0, builtin_calls = 0;

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
    // Another thread may remove this kernel while it runs.
    const auto alive = c10::intrusive_ptr<Override>::reclaim_copy(this);
    if (is_in_kernel) return builtin_.callBoxed(op, keys, stack);
    const InKernel scope;
    const Arguments arguments = torch::jit::last(*stack, op.schema().arguments().size());
    if (suits(op.schema(), arguments) && try_port(op.schema(), stack)) {
      ported_calls.fetch_add(1, std::memory_order_relaxed);
      return;
    }
    builtin_calls.fetch_add(1, std::memory_order_relaxed);
    builtin_.callBoxed(op, keys, stack);
  }

 private:
  bool suits(const c10::FunctionSchema& schema, Arguments arguments) const {
    const auto is_large = [&](const IValue& value) {
      return elements_of(value) >= limits_.min_elements;
    };
    if (std::ranges::none_of(arguments, is_large)) return false;
    if (at::globalContext().deterministicAlgorithms()) return false;
    if (const auto self =
            limits_.ranks.empty() ? std::nullopt : schema.argumentIndexWithName("self");
        self && is_tensor(arguments[*self])) {
      if (!std::ranges::count(limits_.ranks, arguments[*self].toTensor().dim())) return false;
    }
    for (const auto& limit : limits_.at_most) {
      const auto index = schema.argumentIndexWithName(limit.key());
      if (index && arguments[*index].isInt() && arguments[*index].toInt() > limit.value())
        return false;
    }

    // The first tensor with dims leads, or the first such list, member by member.
    const auto leads = [](const IValue& value) {
      return !members_of(value).empty() && std::ranges::all_of(members_of(value), is_tensor) &&
             std::ranges::any_of(members_of(value), has_dims);
    };
    const auto first = std::ranges::find_if(arguments, leads);
    if (first == arguments.end()) return false;
    const Arguments leaders = members_of(*first);
    const c10::Device device = leaders[0].toTensor().device();
    for (const IValue& leader : leaders) {
      if (!std::ranges::count(limits_.dtypes, leader.toTensor().scalar_type())) return false;
    }
    const bool mixes = limits_.mixes_contiguous && std::ranges::all_of(arguments, is_plain_to_mix);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Arguments members = members_of(arguments[i]);
      const bool is_number = holds_numbers(*schema.arguments()[i].type());
      for (size_t j = 0; !members.empty() && j < std::max(members.size(), leaders.size()); ++j) {
        const IValue& member = members[j % members.size()];
        const at::ScalarType dtype = leaders[j % leaders.size()].toTensor().scalar_type();
        if (is_tensor(member) && !suits(member.toTensor(), dtype, device, mixes)) return false;
        if (is_number && !member.isNone() && !suits(member.toScalar(), dtype)) return false;
      }
    }
    return true;
  }

  static bool holds_numbers(const c10::Type& type) {
    const auto inner = type.containedTypes();
    return inner.empty() ? type.kind() == c10::NumberType::Kind : holds_numbers(*inner[0]);
  }

  bool suits(const Tensor& tensor, at::ScalarType dtype, c10::Device device, bool mixes) const {
    if ((tensor.key_set() | kPlainKeys) != kPlainKeys) return false;
    if (tensor.dim() == 0 && tensor.is_cpu() && tensor.scalar_type() != dtype) {
      const bool is_usual = tensor.scalar_type() <= at::kBool || tensor.dtype() == at::kBFloat16;
      return is_usual && suits(tensor.item(), dtype);
    }
    const bool is_at_hand = tensor.device() == device || (tensor.dim() == 0 && tensor.is_cpu());
    return is_at_hand &&
           (limits_.mixed_dtypes || (mixes && tensor.dim() > 0) || tensor.scalar_type() == dtype);
  }

  bool suits(const at::Scalar& number, at::ScalarType dtype) const {
    return fits(number, dtype) && (limits_.mixed_dtypes || c10::canCast(number.type(), dtype));
  }

  // A port refuses before it writes, so ATen can then take the call and raise its own error.
  bool try_port(const c10::FunctionSchema& schema, Stack* stack) const {
    const size_t count = schema.arguments().size();
    Stack own = torch::jit::last(*stack, count).vec();
    try {
      const at::AutoDispatchBelowADInplaceOrView guard;
      port_.redispatchBoxed(c10::DispatchKeySet(key_), &own);
    } catch (const c10::OutOfMemoryError&) {
      throw;
    } catch (const std::exception&) {
      return false;
    }
    // ATen leaves this to the kernels of some ops, such as those on lists.
    for (size_t i = 0; bumps_versions_ && i < count; ++i) {
      const c10::AliasInfo* alias = schema.arguments()[i].alias_info();
      if (!alias || !alias->isWrite()) continue;
      for (const IValue& member : members_of(torch::jit::peek(*stack, i, count))) {
        if (is_tensor(member)) member.unsafeToTensorImpl()->bump_version();
      }
    }
    torch::jit::drop(*stack, count);
    std::ranges::move(own, std::back_inserter(*stack));
    return true;
  }

  c10::SafeKernelFunction builtin_;
  c10::OperatorHandle port_;
  DispatchKey key_;
  Limits limits_;
  bool bumps_versions_;
};

struct Installed {
  torch::Library registration;
  const Override* kernel;
};

// Never destroyed, since at exit the dispatcher may be gone first.
std::vector<Installed>& installed = *new std::vector<Installed>;

void install(const std::string& builtin, const std::string& port, const std::string& overload,
             bool on_gpu, std::vector<at::ScalarType> dtypes, int64_t min_elements,
             bool mixed_dtypes, bool mixes_contiguous, std::vector<int64_t> ranks,
             c10::Dict<std::string, int64_t> at_most) {
  const DispatchKey key = on_gpu ? DispatchKey::CUDA : DispatchKey::CPU;
  const auto find = [&](const std::string& name) {
    return c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), overload.c_str());
  };
  Limits limits{std::move(dtypes), min_elements,     mixed_dtypes,
                mixes_contiguous,  std::move(ranks), std::move(at_most)};
  auto kernel = std::make_unique<Override>(find(builtin), find(port), key, std::move(limits));
  Installed entry{torch::Library(torch::Library::IMPL, "aten", key, __FILE__, __LINE__),
                  kernel.get()};
  const Quiet quiet;
  const std::string name = overload.empty() ? builtin : builtin + "." + overload;
  entry.registration.impl(name.c_str(),
                          torch::CppFunction::makeFromBoxedFunctor(std::move(kernel)));
  installed.push_back(std::move(entry));
}

void remove_all() {
  installed.clear();
}

// For each kernel in the order of their installing, the calls that went to the port and to ATen.
std::vector<int64_t> count_calls() {
  std::vector<int64_t> counts;
  for (const Installed& each : installed) {
    counts.insert(counts.end(), {each.kernel->ported_calls, each.kernel->builtin_calls});
  }
  return counts;
}

}  // namespace

TORCH_LIBRARY(_atenport_override, library) {
  library.def(
      "install(str builtin, str port, str overload, bool on_gpu, ScalarType[] dtypes, "
      "int min_elements, bool mixed_dtypes, bool mixes_contiguous, int[] ranks, Dict(str, int) "
      "at_most) -> ()",
      install);
  library.def("remove_all", remove_all);
  library.def("count_calls", count_calls);
}
