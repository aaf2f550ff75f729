// One boxed autograd kernel serves every port: the schema says which argument is written, and a
// table of Gradient entries says the rest. A call that needs no gradient only passes through it.
#include "common/registration.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/VariableTypeUtils.h>
#include <torch/csrc/autograd/custom_function.h>

namespace atenport {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using torch::jit::Stack;

bool is_written(const c10::Argument& argument) {
  return argument.alias_info() && argument.alias_info()->isWrite();
}

bool needs_gradient(const c10::IValue& value) {
  if (!value.isTensor()) return false;
  const at::Tensor& tensor = value.toTensor();
  return (tensor.requires_grad() && c10::GradMode::is_enabled()) || tensor._fw_grad(0).defined();
}

void run_below_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  const at::AutoDispatchBelowAutograd guard;
  op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
}

void bump_versions(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  const auto& arguments = op.schema().arguments();
  c10::SmallVector<at::Tensor, 1> written;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_written(arguments[i])) {
      written.push_back(torch::jit::peek(*stack, i, arguments.size()).toTensor());
    }
  }
  {
    const at::AutoDispatchBelowADInplaceOrView guard;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
  }
  for (const at::Tensor& tensor : written) torch::autograd::impl::bump_version(tensor);
}

// What backward needs, apart from tensors. It must hold none, or a graph could own itself.
struct Tape : torch::CustomClassHolder {
  const Gradients* gradients;
  std::string name_space;
  std::unordered_map<std::string, c10::IValue> arguments;
  std::vector<std::string> tensor_names;
  std::vector<bool> is_complex;
};

struct Forward {
  const c10::OperatorHandle& op;
  c10::DispatchKeySet keys;
  Stack* stack;
  c10::intrusive_ptr<Tape> tape;
  variable_list to_save;
  variable_list dirty;
};

struct Port : torch::autograd::Function<Port> {
  static at::Tensor forward(AutogradContext* context, at::TensorList, Forward* call) {
    run_below_autograd(call->op, call->keys, call->stack);
    context->mark_dirty(call->dirty);
    context->save_for_backward(call->to_save);
    context->saved_data["tape"] = c10::IValue::make_capsule(call->tape);
    return torch::jit::pop(*call->stack).toTensor();
  }

  static variable_list backward(AutogradContext* context, variable_list grads) {
    const auto& tape = static_cast<const Tape&>(*context->saved_data["tape"].toCapsule());
    auto arguments = tape.arguments;
    const variable_list tensors = context->get_saved_variables();
    for (size_t i = 0; i < tensors.size(); ++i) arguments[tape.tensor_names[i]] = tensors[i];
    const Saved saved(tape.name_space, std::move(arguments));

    variable_list results(tape.gradients->size() + 1);  // The last is for `call`.
    for (size_t i = 0; i < tape.gradients->size(); ++i) {
      if (!context->needs_input_grad(i)) continue;
      results[i] = (*tape.gradients)[i].formula(grads[0], saved);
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
    Forward call{op, keys, stack, c10::make_intrusive<Tape>()};
    const variable_list inputs = record(call, values);
    at::Tensor result = Port::apply(at::TensorList(inputs), &call);
    torch::jit::push(*stack, std::move(result));
  }

 private:
  // Fills in `call`, and returns the differentiable inputs.
  variable_list record(Forward& call, c10::ArrayRef<c10::IValue> values) const {
    const c10::FunctionSchema& schema = call.op.schema();
    Tape& tape = *call.tape;
    tape.gradients = &gradients_;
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
      return values[schema.argumentIndexWithName(name).value()].toTensor();
    };
    variable_list inputs;
    for (const Gradient& gradient : gradients_) {
      inputs.push_back(tensor_named(gradient.of));
      tape.is_complex.push_back(inputs.back().is_complex());
      if (!inputs.back().requires_grad()) continue;
      for (const std::string& name : gradient.reads) {
        if (std::count(tape.tensor_names.begin(), tape.tensor_names.end(), name)) continue;
        const at::Tensor tensor = tensor_named(name);
        const bool overwritten = !call.dirty.empty() && tensor.is_alias_of(call.dirty[0]);
        tape.tensor_names.push_back(name);
        call.to_save.push_back(overwritten ? tensor.clone() : tensor);
      }
    }
    return inputs;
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
