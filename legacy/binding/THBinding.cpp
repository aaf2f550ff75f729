#include "THBinding.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include "THBridge.h"

namespace th {
namespace {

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
};
using Values = c10::SmallVector<Value, 6>;

at::DimVector broadcastSizes(const std::string& op, c10::ArrayRef<Value> inputs) {
  at::DimVector sizes;
  for (const auto& [name, value] : inputs) {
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

// Checks and converts each value as the TH function asks for it. The result is the first.
class Call final : public Arguments {
 public:
  Call(const std::string& op, const Values& values, c10::Device device,
       const std::optional<at::DimVector>& expandTo)
      : op_(op), values_(values), device_(device), expandTo_(expandTo), bridge_(device) {}

  void run(const Instance& instance) {
    instance.call(*this);
    bridge_.commit(values_.front().value.toTensor());
  }

 private:
  const Value& take() {
    TORCH_CHECK(taken_ < values_.size(), op_, ": the binding names too few parameters");
    return values_[taken_++];
  }

  THRawTensor* nextTensor(Type type) override {
    const bool isResult = taken_ == 0;
    const auto& [name, value] = take();
    const at::Tensor& tensor = value.toTensor();
    TORCH_CHECK(tensor.device() == device_, op_, ": expected '", name, "' on ", device_,
                " but it is on ", tensor.device());
    TORCH_CHECK(tensor.scalar_type() == scalarTypeOf(type), op_, ": expected '", name,
                "' to have type ", scalarTypeOf(type), " but it has ", tensor.scalar_type(),
                " (TH does not promote)");
    return expandTo_ && !isResult ? bridge_.wrapExpanded(tensor, *expandTo_) : bridge_.wrap(tensor);
  }

  void nextNumber(Type type, void* destination) override {
    convert(take().value.toScalar(), type, destination);
  }

  const std::string& op_;
  const Values& values_;
  const c10::Device device_;
  const std::optional<at::DimVector>& expandTo_;
  Bridge bridge_;
  size_t taken_ = 0;
};

// Boxed, so that one class serves every schema and all of an op's forms.
class Kernel final : public c10::OperatorKernel {
 public:
  Kernel(Function function, Library::Parameters parameters, bool broadcast)
      : function_(std::move(function)), parameters_(parameters), broadcast_(broadcast) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) {
    const c10::FunctionSchema& schema = op.schema();
    const auto given = torch::jit::last(*stack, schema.arguments().size());
    Values values = inputs(schema, given);
    const at::Tensor lead = firstTensor(schema, values);
    const Instance& instance = instanceFor(schema, lead);

    std::optional<at::DimVector> sizes;
    if (broadcast_) sizes = broadcastSizes(schema.name(), values);
    values.insert(values.begin(), result(schema, given, lead, sizes));
    Call(schema.name(), values, lead.device(), sizes).run(instance);

    torch::jit::drop(*stack, given.size());
    stack->push_back(std::move(values.front().value));
  }

 private:
  Values inputs(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> given) const {
    Values values;
    for (const auto& [name, ifNone] : parameters_) {
      const auto index = schema.argumentIndexWithName(name);
      TORCH_CHECK(index, "the binding names '", name, "', which is not an argument of ", schema);
      const c10::IValue& value = given[*index];
      values.push_back({name, value.isNone() && ifNone ? c10::IValue(*ifNone) : value});
    }
    return values;
  }

  static at::Tensor firstTensor(const c10::FunctionSchema& schema, const Values& values) {
    for (const Value& candidate : values) {
      if (candidate.value.isTensor()) return candidate.value.toTensor();
    }
    TORCH_CHECK(false, "the binding names no tensor argument of ", schema);
  }

  const Instance& instanceFor(const c10::FunctionSchema& schema, const at::Tensor& lead) const {
    for (const Instance& instance : function_) {
      if (scalarTypeOf(instance.type) == lead.scalar_type()) return instance;
    }
    TORCH_CHECK(false, schema.name(), ": TH has no ", lead.scalar_type(), " version on ",
                lead.device().type());
  }

  // TH would resize an in-place `self` as readily as an `out`, so that is refused here.
  static Value result(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> given,
                      const at::Tensor& lead, const std::optional<at::DimVector>& sizes) {
    for (size_t i = 0; i < given.size(); i++) {
      const c10::Argument& argument = schema.arguments()[i];
      if (!argument.alias_info() || !argument.alias_info()->isWrite()) continue;
      const c10::IntArrayRef own = given[i].toTensor().sizes();
      TORCH_CHECK(argument.kwarg_only() || !sizes || own.equals(*sizes), schema.name(), ": '",
                  argument.name(), "' of size ", own, " cannot hold the broadcast size ",
                  c10::IntArrayRef(*sizes));
      return {argument.name().c_str(), given[i]};
    }
    return {"result", at::empty({0}, lead.options())};
  }

  const Function function_;
  const std::vector<Parameter> parameters_;
  const bool broadcast_;
};

std::unique_ptr<torch::Library> implementations(const char* ns, c10::DispatchKey key) {
  return std::make_unique<torch::Library>(torch::Library::IMPL, ns, key, __FILE__, __LINE__);
}

}  // namespace

Library::Library(const char* ns, Backend backend, void (*bindAll)(Library&)) {
  using Key = c10::DispatchKey;
  const bool cuda = backend == Backend::CUDA;
  kernels_ = implementations(ns, cuda ? Key::CUDA : Key::CPU);
  autograd_ = implementations(ns, cuda ? Key::AutogradCUDA : Key::AutogradCPU);
  bindAll(*this);
}

Library::~Library() = default;

void Library::pointwise(Overloads overloads, const Function& function, Parameters parameters) {
  bind(overloads, function, parameters, /*broadcast=*/true);
}

void Library::plain(Overloads overloads, const Function& function, Parameters parameters) {
  bind(overloads, function, parameters, /*broadcast=*/false);
}

void Library::bind(Overloads overloads, const Function& function, Parameters parameters,
                   bool broadcast) {
  for (const char* overload : overloads) {
    kernels_->impl(overload, torch::CppFunction::makeFromBoxedFunctor(
                                 std::make_unique<Kernel>(function, parameters, broadcast)));
    // PyTorch's default only warns, and then drops the gradient.
    autograd_->impl(overload, torch::autograd::autogradNotImplementedFallback());
  }
}

}  // namespace th
