// One boxed autograd kernel serves every port: the schema says which argument is written, and a
// table of Gradient entries says the rest. A call that needs no gradient only passes through it.
// The op runs first, and each result is then given its own node: a call on lists stays one call.
#include "common/registration.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/VariableTypeUtils.h>
#include <torch/csrc/autograd/custom_function.h>

#include <unordered_set>

namespace atenport {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using torch::jit::Stack;

bool is_written(const c10::Argument& argument) {
  return argument.alias_info() && argument.alias_info()->isWrite();
}

bool needs_gradient(const c10::IValue& value) {
  if (value.isTensorList()) {
    return std::any_of(value.toListRef().begin(), value.toListRef().end(), needs_gradient);
  }
  if (!value.isTensor()) return false;
  const at::Tensor& tensor = value.toTensor();
  return (tensor.requires_grad() && c10::GradMode::is_enabled()) || tensor._fw_grad(0).defined();
}

const c10::StorageImpl* storage_of(const at::Tensor& tensor) {
  return tensor.storage().unsafeGetStorageImpl();
}

c10::ArrayRef<c10::IValue> members_of(const c10::IValue& value) {
  return value.isList() ? value.toListRef() : c10::ArrayRef<c10::IValue>(value);
}

void run_below_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  const at::AutoDispatchBelowAutograd guard;
  op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
}

void bump_versions(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  const auto& arguments = op.schema().arguments();
  c10::IValue written;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_written(arguments[i])) written = torch::jit::peek(*stack, i, arguments.size());
  }
  {
    const at::AutoDispatchBelowADInplaceOrView guard;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
  }
  if (written.isNone()) return;
  for (const c10::IValue& member : members_of(written)) {
    torch::autograd::impl::bump_version(member.toTensor());
  }
}

// What backward needs, apart from tensors. It must hold none, or a graph could own itself.
struct Tape : torch::CustomClassHolder {
  std::vector<const Gradient*> gradients;
  int64_t member;
  std::string name_space;
  std::unordered_map<std::string, c10::IValue> arguments;
  std::vector<std::string> tensor_names;
  std::vector<bool> is_complex;
};

struct Forward {
  c10::intrusive_ptr<Tape> tape = c10::make_intrusive<Tape>();
  variable_list inputs, to_save, dirty;
  at::Tensor result;
};

struct Port : torch::autograd::Function<Port> {
  static at::Tensor forward(AutogradContext* context, at::TensorList, Forward* call) {
    context->mark_dirty(call->dirty);
    context->save_for_backward(call->to_save);
    context->saved_data["tape"] = c10::IValue::make_capsule(call->tape);
    return call->result;
  }

  static variable_list backward(AutogradContext* context, variable_list grads) {
    const auto& tape = static_cast<const Tape&>(*context->saved_data["tape"].toCapsule());
    auto arguments = tape.arguments;
    const variable_list tensors = context->get_saved_variables();
    for (size_t i = 0; i < tensors.size(); ++i) arguments[tape.tensor_names[i]] = tensors[i];
    const Saved saved(tape.name_space, std::move(arguments), tape.member);

    variable_list results(tape.gradients.size() + 1);  // The last is for `call`.
    for (size_t i = 0; i < tape.gradients.size(); ++i) {
      if (!context->needs_input_grad(i)) continue;
      results[i] = tape.gradients[i]->formula(grads[0], saved);
      if (results[i].is_complex() && !tape.is_complex[i]) results[i] = at::real(results[i]);
    }
    return results;
  }
};

class AutogradKernel final : public c10::OperatorKernel {
 public:
  explicit AutogradKernel(Gradients gradients) : gradients_(std::move(gradients)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
    const auto values = torch::jit::last(*stack, op.schema().arguments().size());
    if (std::none_of(values.begin(), values.end(), needs_gradient)) {
      return run_below_autograd(op, keys, stack);
    }
    std::vector<Forward> calls = record_all(op.schema(), values);
    const c10::IValue written = is_written(op.schema().arguments()[0]) ? values[0] : c10::IValue();
    const bool in_place = !written.isNone();
    run_below_autograd(op, keys, stack);
    for (Forward& call : calls) {
      const int64_t member = call.tape->member;
      call.result = members_of(in_place ? written : stack->back())[member].toTensor();
      at::Tensor result = Port::apply(at::TensorList(call.inputs), &call);
      if (in_place) continue;
      if (stack->back().isList()) {
        stack->back().toTensorList().set(member, std::move(result));
      } else {
        stack->back() = std::move(result);
      }
    }
  }

 private:
  // One Forward for each member that needs a gradient.
  std::vector<Forward> record_all(const c10::FunctionSchema& schema,
                                  c10::ArrayRef<c10::IValue> values) const {
    const auto firsts = members_of(values[0]);
    const bool on_lists = values[0].isList();
    std::unordered_multiset<const c10::StorageImpl*> written;
    for (size_t i = 0; on_lists && is_written(schema.arguments()[0]) && i < firsts.size(); ++i) {
      written.insert(storage_of(firsts[i].toTensor()));
    }
    std::vector<Forward> calls;
    std::unordered_set<const c10::StorageImpl*> recorded;  // Those that earlier calls write.
    auto is_recorded = [&](const c10::IValue& value) {
      return value.isTensor() && recorded.count(storage_of(value.toTensor()));
    };
    for (size_t member = 0; member < firsts.size(); ++member) {
      Stack own;
      for (const c10::IValue& value : values) {
        const bool is_dealt = on_lists && value.isList();
        if (is_dealt && value.toListRef().size() != firsts.size()) return {};  // The op will raise.
        own.push_back(is_dealt ? value.toListRef()[member] : value);
      }
      if (std::none_of(own.begin(), own.end(), needs_gradient)) {
        TORCH_CHECK_NOT_IMPLEMENTED(std::none_of(own.begin(), own.end(), is_recorded),
                                    schema.name(), ": another member writes what member ", member,
                                    " uses, and that needs a gradient. Use the functional form");
        continue;
      }
      if (!written.empty()) recorded.insert(storage_of(own[0].toTensor()));
      calls.push_back(record(schema, own, written));
      calls.back().tape->member = member;
    }
    return calls;
  }

  Forward record(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> values,
                 const std::unordered_multiset<const c10::StorageImpl*>& written) const {
    Forward call;
    Tape& tape = *call.tape;
    tape.name_space = *schema.getNamespace();
    for (size_t i = 0; i < values.size(); ++i) {
      const c10::Argument& argument = schema.arguments()[i];
      TORCH_CHECK(!argument.is_out(), schema.name(), ": the out= form has no derivative, but ",
                  "an argument requires grad. Call it without out=, or under torch.no_grad()");
      if (!values[i].isTensor()) {
        tape.arguments[argument.name()] = values[i];
        continue;
      }
      const at::Tensor& tensor = values[i].toTensor();
      TORCH_CHECK_NOT_IMPLEMENTED(!tensor._fw_grad(0).defined(), schema.name(),
                                  " does not support forward-mode AD");
      tape.arguments[argument.name() + ".sizes"] = tensor.sym_sizes().vec();
      if (is_written(argument)) {
        torch::autograd::check_inplace(tensor, true);
        call.dirty.push_back(tensor);
      }
    }
    TORCH_CHECK_NOT_IMPLEMENTED(!gradients_.empty(), schema.name(), " has no derivative");

    auto tensor_named = [&](const std::string& name) {
      const auto index = schema.argumentIndexWithName(name);
      return index && values[*index].isTensor() ? values[*index].toTensor() : at::Tensor();
    };
    for (const Gradient& gradient : gradients_) {
      const at::Tensor input = tensor_named(gradient.of);
      if (!input.defined()) continue;
      call.inputs.push_back(input);
      tape.gradients.push_back(&gradient);
      tape.is_complex.push_back(input.is_complex());
      if (!input.requires_grad()) continue;
      for (const std::string& name : gradient.reads) {
        const at::Tensor tensor = tensor_named(name);
        const auto& names = tape.tensor_names;
        if (!tensor.defined() || std::count(names.begin(), names.end(), name)) continue;
        const bool overwritten = !call.dirty.empty() && tensor.is_alias_of(call.dirty[0]);
        TORCH_CHECK_NOT_IMPLEMENTED(
            written.empty() || written.count(storage_of(tensor)) <= overwritten, schema.name(),
            ": backward needs ", name, ", but another member writes to its storage. ",
            "Use the functional form");
        tape.tensor_names.push_back(name);
        call.to_save.push_back(overwritten ? tensor.clone() : tensor);
      }
    }
    return call;
  }

  Gradients gradients_;
};

}  // namespace

const c10::IValue& Saved::operator[](const std::string& name) const {
  const auto found = arguments_.find(name);
  TORCH_CHECK(found != arguments_.end(), "a gradient formula uses '", name,
              "', which is not an argument or is missing from its `reads`");
  return found->second;
}

std::vector<c10::SymInt> Saved::sizes(const std::string& name) const {
  return (*this)[name + ".sizes"].toSymIntVector();
}

at::Tensor Saved::call(const std::string& overload, Stack arguments) const {
  const size_t dot = overload.find('.');
  const std::string name = name_space_ + "::" + overload.substr(0, dot);
  const std::string suffix = dot == std::string::npos ? "" : overload.substr(dot + 1);
  c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), suffix.c_str()).callBoxed(arguments);
  return arguments.back().toTensor();
}

void register_autograd(torch::Library& library, const char* overload, Gradients gradients) {
  auto autograd = std::make_unique<AutogradKernel>(std::move(gradients));
  library.impl(overload,
               torch::dispatch(c10::DispatchKey::Autograd,
                               torch::CppFunction::makeFromBoxedFunctor(std::move(autograd))));
  library.impl(overload,
               torch::dispatch(c10::DispatchKey::ADInplaceOrView,
                               torch::CppFunction::makeFromBoxedFunction<&bump_versions>()));
}

}  // namespace atenport
