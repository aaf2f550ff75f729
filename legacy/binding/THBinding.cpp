#include "THBinding.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <c10/core/WrapDimMinimal.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include "THBridge.h"

namespace th {
namespace {

using Role = Parameter::Role;

at::ScalarType scalarTypeOf(Type type) {
  constexpr at::ScalarType inOrder[] = {at::kByte, at::kChar, at::kShort, at::kInt,
                                        at::kLong, at::kHalf, at::kFloat, at::kDouble};
  return inOrder[static_cast<int>(type)];
}

template <typename T>
void store(T value, void* destination) {
  memcpy(destination, &value, sizeof value);
}

// Fractions truncate towards zero; a value outside the type's range raises.
void convert(const at::Scalar& number, Type type, void* destination) {
  switch (type) {
    case Type::Byte:
      return store(number.toByte(), destination);
    case Type::Char:
      return store(number.toChar(), destination);
    case Type::Short:
      return store(number.toShort(), destination);
    case Type::Int:
      return store(number.toInt(), destination);
    case Type::Long:
      return store(number.toLong(), destination);
    case Type::Half:
      return store(number.toHalf().x, destination);
    case Type::Float:
      return store(number.toFloat(), destination);
    case Type::Double:
      return store(number.toDouble(), destination);
  }
}

// One argument of a call, under its name in the schema.
struct Value {
  const char* name;
  c10::IValue value;
  Role role = Role::Plain;
  bool isWritten = false;
};
using Values = c10::SmallVector<Value, 6>;

c10::ArrayRef<c10::IValue> membersOf(const c10::IValue& value) {
  return value.isList() ? value.toListRef() : c10::ArrayRef<c10::IValue>(value);
}

bool writes(const c10::Argument& argument) {
  return argument.alias_info() && argument.alias_info()->isWrite();
}

// The argument that a result stands for, or None.
c10::IValue argumentBehind(const c10::FunctionSchema& schema, size_t place,
                           c10::ArrayRef<c10::IValue> given) {
  TORCH_CHECK(place < schema.returns().size(), "the binding names a result that ", schema,
              " lacks");
  const c10::AliasInfo* alias = schema.returns()[place].alias_info();
  for (size_t i = 0; alias && i < given.size(); i++) {
    const c10::Argument& argument = schema.arguments()[i];
    if (writes(argument) && argument.alias_info()->beforeSets() == alias->beforeSets()) {
      return given[i];
    }
  }
  return {};
}

at::DimVector broadcastSizes(const std::string& op, c10::ArrayRef<Value> inputs) {
  at::DimVector sizes;
  for (const auto& [name, value, role, isWritten] : inputs) {
    if (!value.isTensor()) continue;
    const c10::IntArrayRef own = value.toTensor().sizes();
    at::DimVector merged = sizes;
    if (own.size() > merged.size()) merged.insert(merged.begin(), own.size() - merged.size(), 1);
    for (size_t d = 0; d < own.size(); d++) {
      int64_t& size = merged[merged.size() - own.size() + d];
      TORCH_CHECK(size == own[d] || size == 1 || own[d] == 1, op, ": '", name, "' of size ", own,
                  " does not broadcast with size ", c10::IntArrayRef(sizes));
      if (size == 1) size = own[d];
    }
    sizes = std::move(merged);
  }
  return sizes;
}

// Checks and converts each value as the TH function asks for it, and fills in new results.
class Call final : public Arguments {
 public:
  Call(const std::string& op, Values& values, c10::Device device,
       const std::optional<at::DimVector>& expandTo)
      : op_(op), values_(values), device_(device), expandTo_(expandTo), bridge_(device) {}

  void run(const Instance& instance) {
    for (const Value& each : values_) {
      if (each.role != Role::Shape) continue;
      const c10::IntArrayRef sizes = each.value.toTensor().sizes();
      Value& result = values_.front();
      if (result.value.isNone()) result.value = fresh(instance.type);
      THRawTensor_resizeNd(bridge_.wrap(result.value.toTensor()), static_cast<int>(sizes.size()),
                           sizes.data(), nullptr);
    }
    instance.call(*this);
    for (const Value& each : values_) {
      for (const c10::IValue& member : membersOf(each.value)) {
        if (each.isWritten && member.isTensor()) bridge_.commit(member.toTensor());
      }
    }
    for (const auto& [result, number] : numberResults_) result->value = number.item();
  }

 private:
  Value& take() {
    TORCH_CHECK(taken_ < values_.size(), op_, ": the binding names too few parameters");
    return values_[taken_++];
  }

  at::Tensor fresh(Type type) const {
    return at::empty({0}, at::dtype(scalarTypeOf(type)).device(device_));
  }

  THRawTensor* wrap(const Value& owner, const c10::IValue& value, Type type) {
    if (value.isNone()) return nullptr;
    const at::Tensor& tensor = value.toTensor();
    TORCH_CHECK(tensor.device() == device_, op_, ": expected '", owner.name, "' on ", device_,
                " but it is on ", tensor.device());
    const bool isMask = owner.role == Role::Mask && type == Type::Byte;
    const at::ScalarType expected = isMask ? at::kBool : scalarTypeOf(type);
    TORCH_CHECK(tensor.scalar_type() == expected, op_, ": expected '", owner.name,
                "' to have type ", expected, " but it has ", tensor.scalar_type(),
                " (TH does not promote)");
    const bool expands = expandTo_ && !owner.isWritten;
    return expands ? bridge_.wrapExpanded(tensor, *expandTo_) : bridge_.wrap(tensor);
  }

  THRawTensor* nextTensor(Type type) override {
    Value& next = take();
    if (next.role == Role::Result && next.value.isNone()) next.value = fresh(type);
    return wrap(next, next.value, type);
  }

  THRawTensor** nextTensors(Type type) override {
    const Value& next = take();
    if (next.value.isNone()) return nullptr;
    auto& tensors = tensorLists_.emplace_back();
    for (const auto& member : next.value.toListRef()) tensors.push_back(wrap(next, member, type));
    return tensors.data();
  }

  void nextNumber(Type type, void* destination) override {
    convert(take().value.toScalar(), type, destination);
  }

  void* nextNumbers(Type type, size_t itemSize) override {
    Value& next = take();
    if (next.role == Role::Result) {
      const at::Tensor number = at::zeros({}, scalarTypeOf(type));
      return numberResults_.emplace_back(&next, number).second.data_ptr();
    }
    if (next.value.isNone()) return nullptr;
    const auto members = membersOf(next.value);
    char* numbers = numberLists_.emplace_back(members.size() * itemSize).data();
    for (size_t i = 0; i < members.size(); i++) {
      convert(members[i].toScalar(), type, numbers + i * itemSize);
    }
    return numbers;
  }

  const char* nextText() override {
    const c10::IValue& value = take().value;
    return value.isNone() ? nullptr : value.toStringRef().c_str();
  }

  const std::string& op_;
  Values& values_;
  const c10::Device device_;
  const std::optional<at::DimVector>& expandTo_;
  Bridge bridge_;
  size_t taken_ = 0;
  std::vector<std::vector<THRawTensor*>> tensorLists_;
  std::vector<std::vector<char>> numberLists_;
  std::vector<std::pair<Value*, at::Tensor>> numberResults_;
};

// It picks the element type. With `prefersFloats`, an index that is named before them does not.
const at::Tensor& firstTensor(const c10::FunctionSchema& schema, const Values& values,
                              bool prefersFloats = false) {
  const at::Tensor* first = nullptr;
  for (const Value& candidate : values) {
    for (const c10::IValue& member : membersOf(candidate.value)) {
      if (!member.isTensor() || candidate.role == Role::Result) continue;
      if (!prefersFloats || member.toTensor().is_floating_point()) return member.toTensor();
      if (!first) first = &member.toTensor();
    }
  }
  TORCH_CHECK(first, "the binding names no tensor argument of ", schema);
  return *first;
}

c10::IValue itemOf(const std::string& op, const char* name, const at::Tensor& tensor) {
  TORCH_CHECK(tensor.dim() == 0, op, ": expected '", name, "' to have no dimensions but it has ",
              tensor.dim());
  return tensor.item();
}

c10::IValue itemsOf(const std::string& op, const char* name, const at::Tensor& tensor) {
  TORCH_CHECK(tensor.dim() == 1 && tensor.is_cpu(), op, ": expected '", name,
              "' to be a vector on the CPU but it has size ", tensor.sizes(), " on ",
              tensor.device());
  c10::impl::GenericList numbers(c10::NumberType::get());
  for (int64_t i = 0; i < tensor.size(0); i++) numbers.push_back(tensor.select(0, i).item());
  return numbers;
}

// The tensor that a call writes to. Only an `out` may change its shape.
struct Destination {
  Value tensor;
  bool isOut;
};

// What the wrapper does to the tensors before TH sees them.
enum class Preparation { None, Broadcast, BroadcastToFirst, Accumulate, General };

// A TH function, and the way from a schema's arguments to its own.
class Wrapper {
 public:
  Wrapper(Backend backend, Function function, Library::Parameters parameters,
          Preparation preparation)
      : device_(backend == Backend::CUDA ? c10::kCUDA : c10::kCPU),
        function_(std::move(function)),
        parameters_(parameters),
        preparation_(preparation) {}

  Values inputs(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> given) const {
    Values values;
    for (const auto& [name, role, ifNone, place] : parameters_) {
      if (role == Role::Result) {
        values.push_back({name, argumentBehind(schema, place, given), role, true});
        continue;
      }
      const auto index = schema.argumentIndexWithName(name);
      TORCH_CHECK(index, "the binding names '", name, "', which is not an argument of ", schema);
      c10::IValue value = given[*index];
      if (value.isNone() && ifNone) std::visit([&](auto number) { value = number; }, *ifNone);
      if (role == Role::Item) value = itemOf(schema.name(), name, value.toTensor());
      if (role == Role::Items) value = itemsOf(schema.name(), name, value.toTensor());
      if (role == Role::Length) value = int64_t(value.isNone() ? 0 : value.toListRef().size());
      const bool isWritten =
          preparation_ == Preparation::General && writes(schema.arguments()[*index]);
      values.push_back({name, std::move(value), role, isWritten});
    }
    if (preparation_ == Preparation::Accumulate) castFirst(schema, given, values);
    return values;
  }

  // Returns the result, which is a new tensor if there is no destination.
  c10::IValue call(const c10::FunctionSchema& schema, Values values,
                   const std::optional<Destination>& destination) const {
    const at::Tensor lead = firstTensor(schema, values);
    const Instance& instance = instanceFor(schema, lead);
    wrapDims(values, lead);

    std::optional<at::DimVector> sizes;
    if (preparation_ == Preparation::Broadcast || preparation_ == Preparation::BroadcastToFirst) {
      sizes = broadcastSizes(schema.name(), values);
      if (preparation_ == Preparation::BroadcastToFirst) checkHolds(schema, values.front(), *sizes);
      // TH would resize an in-place `self` as readily as an `out`.
      if (destination && !destination->isOut) checkHolds(schema, destination->tensor, *sizes);
    }
    values.insert(values.begin(), destination ? destination->tensor
                                              : Value{"result", at::empty({0}, lead.options())});
    values.front().isWritten = true;
    Call(schema.name(), values, lead.device(), sizes).run(instance);
    return std::move(values.front().value);
  }

  torch::jit::Stack resultsOf(const c10::FunctionSchema& schema,
                              c10::ArrayRef<c10::IValue> given) const {
    Values values = inputs(schema, given);
    const at::Tensor lead = firstTensor(schema, values, /*prefersFloats=*/true);
    wrapDims(values, lead);
    const std::optional<at::DimVector> unexpanded;
    Call(schema.name(), values, lead.device(), unexpanded).run(instanceFor(schema, lead));

    torch::jit::Stack results;
    for (size_t place = 0; place < schema.returns().size(); place++) {
      results.push_back(argumentBehind(schema, place, given));
    }
    for (size_t i = 0; i < values.size(); i++) {
      if (values[i].role != Role::Result) continue;
      const size_t place = parameters_[i].place;
      const bool isFlag = schema.returns()[place].type()->kind() == c10::TypeKind::BoolType;
      results[place] = isFlag ? c10::IValue(values[i].value.toScalar().toBool()) : values[i].value;
    }
    return results;
  }

  static std::optional<Destination> destinationIn(const c10::FunctionSchema& schema,
                                                  c10::ArrayRef<c10::IValue> given) {
    for (size_t i = 0; i < given.size(); i++) {
      const c10::Argument& argument = schema.arguments()[i];
      if (writes(argument)) {
        return Destination{{argument.name().c_str(), given[i]}, argument.kwarg_only()};
      }
    }
    return std::nullopt;
  }

 private:
  const Instance& instanceFor(const c10::FunctionSchema& schema, const at::Tensor& lead) const {
    // Any CUDA argument sends a call to THC, even one that TH sees as a number.
    TORCH_CHECK(lead.device().type() == device_, schema.name(), ": expected every tensor on ",
                device_, " but one is on ", lead.device());
    for (const Instance& instance : function_) {
      if (scalarTypeOf(instance.type) == lead.scalar_type()) return instance;
    }
    TORCH_CHECK(false, schema.name(), ": TH has no ", lead.scalar_type(), " version on ",
                lead.device().type());
  }

  void castFirst(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> given,
                 Values& values) const {
    const at::Tensor first = values.front().value.toTensor();
    instanceFor(schema, first);  // A cast must not let in a type that TH lacked.
    const auto index = schema.argumentIndexWithName("dtype");
    const auto asked = index ? given[*index].toOptional<at::ScalarType>() : std::nullopt;
    at::ScalarType type =
        asked.value_or(first.is_floating_point() ? first.scalar_type() : at::kLong);
    if (const auto destination = destinationIn(schema, given)) {
      type = destination->tensor.value.toTensor().scalar_type();
      TORCH_CHECK(!asked || *asked == type, schema.name(), ": 'dtype' is ", *asked, " but '",
                  destination->tensor.name, "' has type ", type);
    }
    values.front().value = first.to(type);
  }

  static void wrapDims(Values& values, const at::Tensor& lead) {
    for (Value& each : values) {
      if (each.role == Role::Dim) each.value = c10::maybe_wrap_dim(each.value.toInt(), lead.dim());
    }
  }

  static void checkHolds(const c10::FunctionSchema& schema, const Value& tensor,
                         c10::IntArrayRef sizes) {
    const c10::IntArrayRef own = tensor.value.toTensor().sizes();
    TORCH_CHECK(own.equals(sizes), schema.name(), ": '", tensor.name, "' of size ", own,
                " cannot hold the broadcast size ", sizes);
  }

  const c10::DeviceType device_;
  const Function function_;
  const std::vector<Parameter> parameters_;
  const Preparation preparation_;
};

// The kernels are boxed, so that one class serves every schema and all of an op's forms.

class TensorKernel final : public c10::OperatorKernel {
 public:
  explicit TensorKernel(Wrapper wrapper) : wrapper_(std::move(wrapper)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) {
    const c10::FunctionSchema& schema = op.schema();
    const auto given = torch::jit::last(*stack, schema.arguments().size());
    c10::IValue result = wrapper_.call(schema, wrapper_.inputs(schema, given),
                                       Wrapper::destinationIn(schema, given));
    torch::jit::drop(*stack, given.size());
    stack->push_back(std::move(result));
  }

 private:
  const Wrapper wrapper_;
};

class GeneralKernel final : public c10::OperatorKernel {
 public:
  explicit GeneralKernel(Wrapper wrapper) : wrapper_(std::move(wrapper)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) {
    const auto given = torch::jit::last(*stack, op.schema().arguments().size());
    const torch::jit::Stack results = wrapper_.resultsOf(op.schema(), given);
    torch::jit::drop(*stack, given.size());
    stack->insert(stack->end(), results.begin(), results.end());
  }

 private:
  const Wrapper wrapper_;
};

class ListKernel final : public c10::OperatorKernel {
 public:
  explicit ListKernel(Wrapper wrapper) : wrapper_(std::move(wrapper)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) {
    const c10::FunctionSchema& schema = op.schema();
    const auto given = torch::jit::last(*stack, schema.arguments().size());
    const Values inputs = wrapper_.inputs(schema, given);
    const size_t length = commonLength(schema.name(), inputs);
    const bool inPlace = schema.returns().empty();
    if (inPlace) refuseGradients(schema.name(), given);

    c10::List<at::Tensor> results;
    for (size_t i = 0; i < length; i++) {
      Values values;
      for (const auto& [name, value, role, isWritten] : inputs) {
        values.push_back({name, value.isList() ? value.toListRef()[i] : value, role});
      }
      if (inPlace) {
        wrapper_.call(schema, values, Destination{values.front(), /*isOut=*/false});
      } else {
        results.push_back(wrapper_.call(schema, values, std::nullopt).toTensor());
      }
    }
    torch::jit::drop(*stack, given.size());
    if (!inPlace) stack->push_back(std::move(results));
  }

 private:
  static size_t commonLength(const std::string& op, const Values& inputs) {
    const Value& first = inputs.front();
    const size_t length = first.value.toListRef().size();
    TORCH_CHECK(length > 0, op, ": '", first.name, "' must have at least one tensor");
    for (const auto& [name, value, role, isWritten] : inputs) {
      TORCH_CHECK(!value.isList() || value.toListRef().size() == length, op, ": '", name,
                  "' has length ", value.toListRef().size(), " but '", first.name, "' has ",
                  length);
    }
    return length;
  }

  // With nothing returned, autograd has nowhere to hang the backward that raises.
  static void refuseGradients(const std::string& op, c10::ArrayRef<c10::IValue> arguments) {
    if (!c10::GradMode::is_enabled()) return;
    for (const c10::IValue& argument : arguments) {
      if (argument.isList()) refuseGradients(op, argument.toListRef());
      TORCH_CHECK(!argument.isTensor() || !argument.toTensor().requires_grad(), op,
                  ": a tensor requires a gradient, and TH has no derivative");
    }
  }

  const Wrapper wrapper_;
};

class AbsentKernel final : public c10::OperatorKernel {
 public:
  explicit AbsentKernel(const char* what) : what_(what) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack*) {
    TORCH_CHECK(false, op.schema().name(), ": TH has no ", what_);
  }

 private:
  const std::string what_;
};

std::unique_ptr<torch::Library> implementations(const char* ns, c10::DispatchKey key) {
  return std::make_unique<torch::Library>(torch::Library::IMPL, ns, key, __FILE__, __LINE__);
}

}  // namespace

Library::Library(const char* ns, Backend backend, void (*bindAll)(Library&)) : backend_(backend) {
  using Key = c10::DispatchKey;
  const bool cuda = backend == Backend::CUDA;
  kernels_ = implementations(ns, cuda ? Key::CUDA : Key::CPU);
  // The CPU's stands for all devices, since the first call on a GPU is what loads the CUDA code.
  autograd_ = implementations(ns, cuda ? Key::AutogradCUDA : Key::Autograd);
  bindAll(*this);
}

Library::~Library() = default;

template <typename Kernel, typename Setting>
void Library::bind(Overloads overloads, const Setting& setting) {
  for (const char* overload : overloads) {
    kernels_->impl(overload,
                   torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(setting)));
    // PyTorch's default only warns, and then drops the gradient.
    autograd_->impl(overload, torch::autograd::autogradNotImplementedFallback());
  }
}

void Library::pointwise(Overloads overloads, const Function& function, Parameters parameters) {
  bind<TensorKernel>(overloads, Wrapper(backend_, function, parameters, Preparation::Broadcast));
}

void Library::plain(Overloads overloads, const Function& function, Parameters parameters) {
  bind<TensorKernel>(overloads, Wrapper(backend_, function, parameters, Preparation::None));
}

void Library::general(Overloads overloads, const Function& function, Parameters parameters) {
  bind<GeneralKernel>(overloads, Wrapper(backend_, function, parameters, Preparation::General));
}

void Library::shapedLikeFirst(Overloads overloads, const Function& function,
                              Parameters parameters) {
  bind<TensorKernel>(overloads,
                     Wrapper(backend_, function, parameters, Preparation::BroadcastToFirst));
}

void Library::accumulating(Overloads overloads, const Function& function, Parameters parameters) {
  bind<TensorKernel>(overloads, Wrapper(backend_, function, parameters, Preparation::Accumulate));
}

void Library::forEach(Overloads overloads, const Function& function, Parameters parameters) {
  bind<ListKernel>(overloads, Wrapper(backend_, function, parameters, Preparation::Broadcast));
}

void Library::absent(Overloads overloads, const char* what) {
  bind<AbsentKernel>(overloads, what);
}

}  // namespace th
