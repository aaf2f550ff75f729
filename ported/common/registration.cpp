// One boxed autograd kernel serves every port: the schema says which arguments are written, and a
// table of Gradient entries says the rest. A call that needs no gradient only passes through it.
// The op runs first, and its results are then given a node. A foreach call stays one call, with a
// node for each member. Forward mode needs no table: a tangent is the gradient's formula
// transposed.
//
// This names no namespace of ops, so it is compiled once for all of them.
#include "common/gradients.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/VariableTypeUtils.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <unordered_set>

namespace atenport {
namespace {

using at::Tensor;
using c10::IValue;
using torch::autograd::variable_list;
using torch::jit::Stack;
using Values = std::unordered_map<std::string, IValue>;
using Storages = std::unordered_multiset<const void*>;

bool is_written(const c10::Argument& argument) {
  return argument.alias_info() && argument.alias_info()->isWrite();
}

c10::ArrayRef<IValue> members_of(const IValue& value) {
  return value.isList() ? value.toListRef() : c10::ArrayRef<IValue>(value);
}

bool is_tensor(const IValue& value) {
  return value.isTensor() && value.toTensor().defined();
}

bool has_tangent(const Tensor& tensor) {
  return tensor._fw_grad(0).defined();
}

bool needs_backward(const Tensor& tensor) {
  return tensor.requires_grad() && c10::GradMode::is_enabled();
}

bool needs_derivative(const IValue& value) {
  if (value.isList()) return std::ranges::any_of(value.toListRef(), needs_derivative);
  return is_tensor(value) && (needs_backward(value.toTensor()) || has_tangent(value.toTensor()));
}

bool is_differentiable(const Tensor& tensor) {
  return tensor.is_floating_point() || tensor.is_complex();
}

// The same for tensors that share memory. Those of torch.func show no storage, only their base.
const void* storage_of(const Tensor& tensor) {
  if (tensor.has_storage()) return tensor.storage().unsafeGetStorageImpl();
  return tensor.is_view() ? tensor._base().unsafeGetTensorImpl() : tensor.unsafeGetTensorImpl();
}

// Where a tensor is among a call's arguments and results.
struct Slot {
  std::string name;
  std::optional<size_t> place;  // In a list.

  void fill(Values& values, const Tensor& tensor) const {
    IValue& value = values[name];
    if (!place) return void(value = tensor);
    if (!value.isList()) value = c10::List<Tensor>();
    const auto list = value.toTensorList();
    if (list.size() <= *place) list.resize(*place + 1);
    list.set(*place, tensor);
  }
};

// Calls `visit(slot, tensor)` for each tensor of one argument or result.
template <class Visit>
void for_each_tensor(const std::string& name, const IValue& value, const Visit& visit) {
  const auto members = members_of(value);
  for (size_t i = 0; i < members.size(); ++i) {
    if (!is_tensor(members[i])) continue;
    visit(Slot{name, value.isList() ? std::optional(i) : std::nullopt}, members[i].toTensor());
  }
}

// What the formulas need, apart from tensors. It must hold none, or a graph could own itself.
struct Tape {
  struct Input {
    Slot slot;
    const Gradient* gradient;  // Null if the table has none.
    bool is_complex;
  };
  struct Output {
    Slot grad;
    std::vector<c10::SymInt> sizes;
    at::TensorOptions options;
  };

  std::string op, name_space;
  int64_t member = 0;
  Values values;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<Slot> kept;

  Values with(const variable_list& kept_tensors, const variable_list& grads) const {
    Values all = values;
    for (size_t i = 0; i < kept.size(); ++i) kept[i].fill(all, kept_tensors[i]);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].grad.fill(all, grads[i]);
    return all;
  }

  Tensor gradient(size_t index, const Tensor& grad, const Values& all) const {
    const Input& input = inputs[index];
    TORCH_CHECK_NOT_IMPLEMENTED(input.gradient, op, " has no derivative in ", input.slot.name,
                                ". Give implement() a Gradient for it");
    const Saved saved(name_space, all, input.slot.place.value_or(member));
    const Tensor result = input.gradient->formula(grad, saved);
    return result.defined() && result.is_complex() && !input.is_complex ? at::real(result) : result;
  }
};

// A call that needs a derivative, or one member of a foreach call. Its tensors go with the tape's.
struct Call {
  Tape tape;
  variable_list inputs, outputs, kept;
  std::vector<bool> is_output_written;
  std::unordered_set<std::string> reads;
};

// A plain node, as ATen's own ops have: torch.func refuses a C++ autograd::Function.
struct PortBackward final : torch::autograd::Node {
  Tape tape;
  std::vector<torch::autograd::SavedVariable> kept;
  bool writes_view = false;

  std::string name() const override { return "PortBackward"; }

  void release_variables() override {
    const std::lock_guard lock(mutex_);
    for (auto& tensor : kept) tensor.reset_data();
  }

  variable_list apply(variable_list&& grads) override {
    const std::lock_guard lock(mutex_);
    variable_list unpacked, results(tape.inputs.size());
    const auto given = std::ranges::find_if(grads, &Tensor::defined);
    if (given == grads.end()) return results;
    for (size_t i = 0; i < grads.size(); ++i) {
      if (grads[i].defined()) continue;
      grads[i] = given->new_zeros_symint(tape.outputs[i].sizes, tape.outputs[i].options);
    }
    for (const auto& tensor : kept) unpacked.push_back(tensor.unpack(getptr()));
    const Values all = tape.with(unpacked, grads);
    for (size_t i = 0; i < results.size(); ++i) {
      if (task_should_compute_output(i)) results[i] = tape.gradient(i, grads[0], all);
    }
    // Given nothing for the view, autograd would drop the gradient of the rest of its base.
    if (writes_view && !results[0].defined()) {
      results[0] = grads[0].new_zeros_symint(grads[0].sym_sizes());
    }
    return results;
  }
};

// Older torch owns its nodes through shared_ptr.
template <class Node>
auto new_node() {
  if constexpr (std::is_base_of_v<c10::intrusive_ptr_target, Node>) {
    return c10::make_intrusive<Node>();
  } else {
    return std::shared_ptr<Node>(new Node, [](Node* node) { deleteNode(node); });
  }
}

// A gradient is linear in the incoming ones, so its derivative by them takes a tangent forward.
variable_list output_tangents(const Call& call, const variable_list& of_inputs) {
  const bool differentiated_again = c10::GradMode::is_enabled();
  variable_list primals, grads, gradients, tangents;
  for (const Tensor& tensor : call.kept) {
    primals.push_back(has_tangent(tensor) ? tensor._fw_primal(0) : tensor);
  }
  for (const Tensor& output : call.outputs) {
    grads.push_back(output.new_ones_symint(output.sym_sizes()).set_requires_grad(true));
  }
  const Values all = call.tape.with(primals, grads);
  for (size_t i = 0; i < of_inputs.size(); ++i) {
    if (!of_inputs[i].defined()) continue;
    Tensor gradient;
    {
      const c10::AutoGradMode recording(true);
      gradient = call.tape.gradient(i, grads[0], all);
    }
    if (!gradient.defined() || !gradient.requires_grad()) continue;
    tangents.push_back(of_inputs[i].to(gradient.options()).expand_symint(gradient.sym_sizes()));
    gradients.push_back(std::move(gradient));
  }
  variable_list sums(grads.size());
  if (!gradients.empty()) {
    sums = torch::autograd::grad(gradients, grads, tangents, /*retain_graph=*/true,
                                 /*create_graph=*/differentiated_again, /*allow_unused=*/true);
  }
  for (size_t i = 0; i < sums.size(); ++i) {
    // A formula that passes `grad` on would share the input's own tangent.
    sums[i] = sums[i].defined() ? sums[i].clone() : grads[i].new_zeros_symint(grads[i].sym_sizes());
  }
  return sums;
}

// Read before the outputs get theirs, since an input may be one of them.
variable_list input_tangents(const Call& call) {
  const bool writes = std::ranges::count(call.is_output_written, true);
  variable_list tangents;
  for (const Tensor& input : call.inputs) {
    const Tensor& tangent = input._fw_grad(0);
    tangents.push_back(writes && tangent.defined() ? tangent.clone() : tangent);
  }
  return tangents;
}

void attach_tangents(const Call& call, const variable_list& of_inputs) {
  if (std::ranges::none_of(of_inputs, &Tensor::defined)) return;
  variable_list tangents = output_tangents(call, of_inputs);
  for (size_t i = 0; i < tangents.size(); ++i) {
    const Tensor& output = call.outputs[i];
    if (has_tangent(output)) tangents[i] = output._fw_grad(0).copy_(tangents[i]);
    output._set_fw_grad(tangents[i], 0, call.is_output_written[i]);
  }
}

void attach_derivatives(Call& call, size_t kept_arguments) {
  if (call.outputs.empty()) return;
  const variable_list tangents = input_tangents(call);
  if (std::ranges::none_of(call.inputs, needs_backward)) return attach_tangents(call, tangents);

  const auto node = new_node<PortBackward>();
  node->tape = call.tape;
  node->set_next_edges(torch::autograd::collect_next_edges(call.inputs));
  for (size_t i = 0; i < kept_arguments; ++i) node->kept.emplace_back(call.kept[i], false);

  // A node can write a view only as its first input and only output. Others get it from a copy.
  const bool is_plain_update = call.outputs.size() == 1 && call.outputs[0].is_same(call.inputs[0]);
  node->writes_view = is_plain_update && call.outputs[0].is_view();
  std::vector<std::pair<Tensor, Tensor>> views_and_copies;
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    Tensor& output = call.outputs[i];
    if (call.is_output_written[i] && output.is_view() && !is_plain_update) {
      const auto& [view, copy] = views_and_copies.emplace_back(output, output.detach().clone());
      for (Tensor& kept : call.kept) kept = kept.is_same(view) ? copy : kept;
      output = copy;
      call.is_output_written[i] = false;
    }
    const torch::autograd::Edge edge(node, node->add_input_metadata(output));
    if (call.is_output_written[i]) {
      torch::autograd::impl::rebase_history(output, edge);
    } else {
      torch::autograd::impl::set_gradient_edge(output, edge);
    }
  }
  attach_tangents(call, tangents);  // First, so that a result is kept with its tangent.
  for (const auto& [view, copy] : views_and_copies) {
    // A view passes for a leaf until it is asked for the history that a sibling gave its base.
    view.grad_fn();
    if (has_tangent(view)) view._fw_grad(0).grad_fn();
    view.copy_(copy);
  }
  for (size_t i = kept_arguments; i < call.kept.size(); ++i) {
    const auto is_it = [&](const Tensor& output) { return output.is_same(call.kept[i]); };
    const bool is_output = std::ranges::any_of(call.outputs, is_it);
    node->kept.emplace_back(call.kept[i], is_output, is_output && node->writes_view);
  }
}

// What a call gives: its returns, and then the written arguments that are not among them.
struct Result {
  std::string name;
  std::optional<size_t> written;  // The argument that it is.
};

std::vector<Result> results_of(const c10::FunctionSchema& schema, const Stack& arguments,
                               const Stack& returned) {
  const auto& returns = schema.returns();
  std::vector<Result> results;
  for (const c10::Argument& each : returns) {
    results.push_back({schema.argumentIndexWithName(each.name()) ? "" : each.name()});
  }
  for (size_t i = 0; i < schema.arguments().size(); ++i) {
    if (!is_written(schema.arguments()[i])) continue;
    const auto is_it = [&](size_t place) {  // A schema need not say what it returns.
      const c10::AliasInfo* alias = returns[place].alias_info();
      return (alias && *alias == *schema.arguments()[i].alias_info()) ||
             (is_tensor(arguments[i]) && returned[place].is(arguments[i]));
    };
    size_t place = 0;
    while (place < returns.size() && !is_it(place)) ++place;
    (place < returns.size() ? results[place] : results.emplace_back()).written = i;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].name.empty()) continue;
    results[i].name = results.size() == 1 ? "result" : "result" + std::to_string(i);
  }
  return results;
}

bool looks_like_foreach(const c10::FunctionSchema& schema) {
  const auto is_list = [](const c10::Argument& each) {
    return *each.type() == *c10::ListType::ofTensors();
  };
  const auto &arguments = schema.arguments(), &returns = schema.returns();
  const auto written = std::ranges::count_if(arguments, is_written);
  return is_list(arguments[0]) && written + returns.size() == 1 &&
         (written ? is_written(arguments[0]) : is_list(returns[0]));
}

// A tensor has one history, so a result that is an argument or another result needs a twin.
void separate_results(const Stack& arguments, const std::vector<Result>& results, Stack& returned) {
  std::unordered_set<const void*> seen;
  const auto is_new = [&](const IValue& value) {
    return !is_tensor(value) || seen.insert(value.unsafeToTensorImpl()).second;
  };
  for (const IValue& argument : arguments) std::ranges::for_each(members_of(argument), is_new);
  for (size_t i = 0; i < returned.size(); ++i) {
    const auto members = members_of(returned[i]);
    for (size_t place = 0; !results[i].written && place < members.size(); ++place) {
      if (is_new(members[place])) continue;
      const IValue twin = members[place].toTensor().detach();
      returned[i].isList() ? returned[i].toList().set(place, twin) : void(returned[i] = twin);
    }
  }
}

class AutogradKernel final : public c10::OperatorKernel {
 public:
  AutogradKernel(Gradients gradients, Lists lists)
      : gradients_(std::move(gradients)), lists_(lists) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
    const c10::FunctionSchema& schema = op.schema();
    const auto run = [&] {
      const at::AutoDispatchBelowAutograd guard;
      op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
    };
    const auto given = torch::jit::last(*stack, schema.arguments().size());
    if (std::ranges::none_of(given, needs_derivative)) return run();
    TORCH_CHECK(std::ranges::none_of(schema.arguments(), &c10::Argument::is_out), schema.name(),
                ": the out= form has no derivative, but an argument requires grad. ",
                "Call it without out=, or under torch.no_grad()");

    const Stack arguments = given.vec();
    const bool is_foreach =
        lists_ == Lists::kBySchema && !gradients_.empty() && looks_like_foreach(schema);
    std::vector<Call> calls =
        is_foreach ? record_members(schema, arguments) : std::vector{record(schema, arguments, {})};
    run();
    Stack returned = torch::jit::pop(*stack, schema.returns().size());
    const std::vector<Result> results = results_of(schema, arguments, returned);
    for (size_t i = 0; i < returned.size(); ++i) {
      // Under torch.func it would come back in a new wrapper, which has no history.
      if (results[i].written) returned[i] = arguments[*results[i].written];
    }
    if (!is_foreach) separate_results(arguments, results, returned);
    for (Call& call : calls) {
      const size_t kept_arguments = call.kept.size();
      for (size_t i = 0; i < results.size(); ++i) {
        const IValue& value = results[i].written ? arguments[*results[i].written] : returned[i];
        record_result(call, schema, results[i],
                      is_foreach ? members_of(value).at(call.tape.member) : value);
      }
      attach_derivatives(call, kept_arguments);
    }
    stack->insert(stack->end(), returned.begin(), returned.end());
  }

 private:
  const Gradient* entry_of(const std::string& name) const {
    const auto found = std::ranges::find(gradients_, name, &Gradient::of);
    return found == gradients_.end() ? nullptr : &*found;
  }

  bool has_no_gradient(const std::string& name) const {
    return entry_of(name) && !entry_of(name)->formula;
  }

  // One Call for each member that needs a derivative.
  std::vector<Call> record_members(const c10::FunctionSchema& schema,
                                   const Stack& arguments) const {
    const auto firsts = arguments[0].toListRef();
    const bool in_place = is_written(schema.arguments()[0]);
    Storages written, recorded;  // By any member, and by those that have a Call.
    for (size_t i = 0; in_place && i < firsts.size(); ++i) {
      written.insert(storage_of(firsts[i].toTensor()));
    }
    const auto is_recorded = [&](const IValue& value) {
      return is_tensor(value) && recorded.contains(storage_of(value.toTensor()));
    };
    std::vector<Call> calls;
    for (size_t member = 0; member < firsts.size(); ++member) {
      Stack own;
      for (const IValue& value : arguments) {
        if (value.isList() && value.toListRef().size() != firsts.size()) return {};  // It raises.
        own.push_back(value.isList() ? value.toListRef()[member] : value);
      }
      if (std::ranges::none_of(own, needs_derivative)) {
        TORCH_CHECK_NOT_IMPLEMENTED(std::ranges::none_of(own, is_recorded), schema.name(),
                                    ": another member writes what member ", member,
                                    " uses, and that needs a gradient. Use the functional form");
        continue;
      }
      if (in_place) recorded.insert(storage_of(own[0].toTensor()));
      calls.push_back(record(schema, own, written));
      calls.back().tape.member = member;
    }
    return calls;
  }

  Call record(const c10::FunctionSchema& schema, const Stack& arguments,
              const Storages& written_by_members) const {
    Call call{{schema.name(), std::string(*schema.getNamespace())}};
    Storages written;
    for (const bool writes : {true, false}) {  // What is written has to come first.
      for (size_t i = 0; i < arguments.size(); ++i) {
        if (is_written(schema.arguments()[i]) != writes) continue;
        record_argument(call, schema.arguments()[i].name(), arguments[i], writes);
        if (!writes) continue;
        for_each_tensor("", arguments[i], [&](const Slot&, const Tensor& tensor) {
          written.insert(storage_of(tensor));
        });
      }
    }
    const bool has_backward = std::ranges::any_of(call.inputs, needs_backward);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const std::string& name = schema.arguments()[i].name();
      for_each_tensor(name, arguments[i], [&](Slot slot, const Tensor& tensor) {
        if (is_written(schema.arguments()[i])) torch::autograd::check_inplace(tensor, has_backward);
        if (!call.reads.contains(name)) return;
        const bool is_overwritten = written.contains(storage_of(tensor));
        TORCH_CHECK_NOT_IMPLEMENTED(written_by_members.count(storage_of(tensor)) <= is_overwritten,
                                    schema.name(), ": backward needs ", name,
                                    ", but another member writes to its storage. ",
                                    "Use the functional form");
        call.tape.kept.push_back(std::move(slot));
        call.kept.push_back(is_overwritten ? tensor.clone() : tensor);
      });
    }
    return call;
  }

  void record_argument(Call& call, const std::string& name, const IValue& value,
                       bool is_written) const {
    if (std::ranges::none_of(members_of(value), is_tensor)) call.tape.values[name] = value;
    const Gradient* gradient = entry_of(name);
    for_each_tensor(name, value, [&](Slot slot, const Tensor& tensor) {
      if (slot.place) {
        IValue& sizes = call.tape.values[name + ".sizes"];
        if (sizes.isNone()) sizes = c10::impl::GenericList(c10::AnyType::get());
        sizes.toList().resize(*slot.place + 1, tensor.sym_sizes().vec());
      } else {
        call.tape.values[name + ".sizes"] = tensor.sym_sizes().vec();
      }
      const bool is_needed = needs_backward(tensor) || has_tangent(tensor);
      if (has_no_gradient(name) || !(is_needed || is_written)) return;
      call.inputs.push_back(tensor);
      call.tape.inputs.push_back({std::move(slot), gradient, tensor.is_complex()});
      if (gradient && is_needed) call.reads.insert(gradient->reads.begin(), gradient->reads.end());
    });
  }

  void record_result(Call& call, const c10::FunctionSchema& schema, const Result& result,
                     const IValue& value) const {
    if (std::ranges::none_of(members_of(value), is_tensor)) call.tape.values[result.name] = value;
    const bool is_constant =
        has_no_gradient(result.name) ||
        (result.written && has_no_gradient(schema.arguments()[*result.written].name()));
    for_each_tensor(result.name, value, [&](const Slot& slot, const Tensor& tensor) {
      if (call.reads.contains(result.name)) {
        call.tape.kept.push_back(slot);
        call.kept.push_back(tensor);
      }
      if (is_constant || !is_differentiable(tensor)) return;
      call.outputs.push_back(tensor);
      call.is_output_written.push_back(result.written.has_value());
      call.tape.outputs.push_back(
          {{result.name + ".grad", slot.place}, tensor.sym_sizes().vec(), tensor.options()});
    });
  }

  Gradients gradients_;
  Lists lists_;
};

void bump_versions(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  const auto& arguments = op.schema().arguments();
  c10::SmallVector<IValue, 2> written;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_written(arguments[i])) written.push_back(torch::jit::peek(*stack, i, arguments.size()));
  }
  {
    const at::AutoDispatchBelowADInplaceOrView guard;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
  }
  for (const IValue& value : written) {
    for (const IValue& member : members_of(value)) {
      if (is_tensor(member)) torch::autograd::impl::bump_version(member.toTensor());
    }
  }
}

}  // namespace

const IValue& Saved::operator[](const std::string& name) const {
  const auto found = arguments_.find(name);
  TORCH_CHECK(found != arguments_.end(), "a gradient formula uses '", name,
              "', which the call does not have, or which is missing from its `reads`");
  return found->second;
}

Tensor Saved::tensor(const std::string& name) const {
  return (*this)[name].isNone() ? Tensor() : (*this)[name].toTensor();
}

std::vector<Tensor> Saved::tensors(const std::string& name) const {
  std::vector<Tensor> tensors;
  for (const IValue& member : (*this)[name].toListRef()) {
    tensors.push_back(member.isNone() ? Tensor() : member.toTensor());
  }
  return tensors;
}

std::vector<c10::SymInt> Saved::sizes(const std::string& name) const {
  return (*this)[name + ".sizes"].toSymIntVector();
}

std::vector<c10::SymInt> Saved::sizes(const std::string& list, int64_t place) const {
  return (*this)[list + ".sizes"].toListRef().at(place).toSymIntVector();
}

Tensor Saved::call(const std::string& overload, Stack arguments) const {
  return results_of(overload, std::move(arguments)).back().toTensor();
}

Stack Saved::results_of(const std::string& overload, Stack arguments) const {
  const size_t dot = overload.find('.');
  const std::string name = name_space_ + "::" + overload.substr(0, dot);
  const std::string suffix = dot == std::string::npos ? "" : overload.substr(dot + 1);
  c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), suffix.c_str()).callBoxed(arguments);
  return arguments;
}

void register_autograd(torch::Library& library, const char* overload, Gradients gradients,
                       Lists lists) {
  auto autograd = std::make_unique<AutogradKernel>(std::move(gradients), lists);
  library.impl(overload,
               torch::dispatch(c10::DispatchKey::Autograd,
                               torch::CppFunction::makeFromBoxedFunctor(std::move(autograd))));
  library.impl(overload,
               torch::dispatch(c10::DispatchKey::ADInplaceOrView,
                               torch::CppFunction::makeFromBoxedFunction<&bump_versions>()));
}

}  // namespace atenport
