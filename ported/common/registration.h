// Registers a port with the dispatcher: its kernels, its derivatives and the version bump.
// The schemas themselves come from op.yaml.
//
// Include this first: torch's headers below are then read precompiled, in half the time.
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include <string>
#include <unordered_map>
#include <vector>

namespace atenport {

// The forward call's arguments, by their names in the schema. Of a list, it has one member.
class Saved {
 public:
  Saved(std::string name_space, std::unordered_map<std::string, c10::IValue> arguments,
        int64_t member)
      : member(member), name_space_(std::move(name_space)), arguments_(std::move(arguments)) {}

  const int64_t member;  // Its place in the lists.

  bool has(const std::string& name) const { return arguments_.count(name); }
  const c10::IValue& operator[](const std::string& name) const;
  at::Tensor tensor(const std::string& name) const { return (*this)[name].toTensor(); }
  at::Scalar scalar(const std::string& name) const { return (*this)[name].toScalar(); }
  // Known for every tensor argument, even one that the formula does not read.
  std::vector<c10::SymInt> sizes(const std::string& name) const;

  // Calls an overload of the same port, such as "mul.Scalar", with autograd.
  at::Tensor call(const std::string& overload, torch::jit::Stack arguments) const;

 private:
  std::string name_space_;
  std::unordered_map<std::string, c10::IValue> arguments_;
};

// The gradient of one tensor argument. Autograd itself undoes broadcasting and promotion.
// Names that are no tensors in an overload are passed over, so overloads can share a table.
struct Gradient {
  std::string of;
  std::vector<std::string> reads;  // The tensors to keep alive for the formula.
  at::Tensor (*formula)(const at::Tensor& grad, const Saved& saved);
};

using Gradients = std::vector<Gradient>;

// The three forms of an op, from one function `Tensor run(out, self, rest...)` that makes a fresh
// result when `out` is undefined.
template <auto Run>
struct Forms;

template <class... Rest, at::Tensor (*Run)(const at::Tensor&, const at::Tensor&, Rest...)>
struct Forms<Run> {
  static at::Tensor functional(const at::Tensor& self, Rest... rest) {
    return Run({}, self, rest...);
  }
  static at::Tensor& in_place(at::Tensor& self, Rest... rest) {
    Run(self, self, rest...);
    return self;
  }
  static at::Tensor& out(const at::Tensor& self, Rest... rest, at::Tensor& out) {
    Run(out, self, rest...);
    return out;
  }
};

void register_autograd(torch::Library& library, const char* overload, Gradients gradients);

// `Function` is the front end, and must accept meta tensors. An out form takes no gradients.
template <auto Function>
void implement(torch::Library& library, const char* overload, Gradients gradients = {}) {
  for (const auto key : {c10::DispatchKey::CPU, c10::DispatchKey::CUDA, c10::DispatchKey::Meta}) {
    library.impl(overload, torch::dispatch(key, TORCH_FN(Function)));
  }
  register_autograd(library, overload, std::move(gradients));
}

// For an op on lists. Its front end must resolve conjugate and negative bits itself, since ATen's
// fallback for them cannot write to a list.
template <auto Function>
void implement_for_lists(torch::Library& library, const char* overload, Gradients gradients) {
  implement<Function>(library, overload, std::move(gradients));
  for (const auto key : {c10::DispatchKey::Conjugate, c10::DispatchKey::Negative}) {
    library.impl(overload, torch::dispatch(key, torch::CppFunction::makeFallthrough()));
  }
}

#define ATENPORT_LIBRARY(library) TORCH_LIBRARY_FRAGMENT(ATENPORT_NAMESPACE, library)

}  // namespace atenport
