// A port's derivatives: a table with a formula for each tensor argument's gradient.
//
// A formula knows arguments and results by their names in the schema. A result with no name is
// "result", or "result0", "result1" and so on if there are several. The written arguments that are
// not returned count as further results. By its own name, such an argument has its old value.
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include <string>
#include <unordered_map>
#include <vector>

namespace atenport {

// The forward call. In a foreach op, each list shows only the member in hand.
class Saved {
 public:
  Saved(std::string name_space, std::unordered_map<std::string, c10::IValue> arguments,
        int64_t member)
      : member(member), name_space_(std::move(name_space)), arguments_(std::move(arguments)) {}

  const int64_t member;  // Of a list's gradient, the place that is asked for.

  bool has(const std::string& name) const { return arguments_.count(name); }
  const c10::IValue& operator[](const std::string& name) const;
  at::Tensor tensor(const std::string& name) const;  // Undefined for None.
  std::vector<at::Tensor> tensors(const std::string& name) const;
  at::Scalar scalar(const std::string& name) const { return (*this)[name].toScalar(); }

  // Known for every tensor argument, even one that the formula does not read.
  std::vector<c10::SymInt> sizes(const std::string& name) const;
  std::vector<c10::SymInt> sizes(const std::string& list, int64_t place) const;

  // The incoming gradient of a result, or of a list of them. It is zeros if nothing used it.
  at::Tensor grad(const std::string& result) const { return tensor(result + ".grad"); }
  std::vector<at::Tensor> grads(const std::string& list) const { return tensors(list + ".grad"); }

  // Each calls an overload of the same port, such as "mul.Scalar", with autograd.
  at::Tensor call(const std::string& overload, torch::jit::Stack arguments) const;
  torch::jit::Stack results_of(const std::string& overload, torch::jit::Stack arguments) const;

 private:
  std::string name_space_;
  std::unordered_map<std::string, c10::IValue> arguments_;
};

// The gradient of one tensor argument, or of each member of a list in turn. `grad` comes from the
// first result that has a gradient. An undefined tensor stands for zeros, and autograd itself
// undoes broadcasting and promotion. Forward mode differentiates the formula by the incoming
// gradients, so whatever it does to them needs a derivative too.
// Names that are no tensors in an overload are passed over, so overloads can share a table.
struct Gradient {
  std::string of;
  std::vector<std::string> reads;  // The arguments and results to keep alive for the formula.
  at::Tensor (*formula)(const at::Tensor& grad, const Saved& saved);
};

// An argument or result that no gradient passes through. Integer tensors need no such entry.
inline Gradient no_gradient(std::string name) {
  return {std::move(name), {}, nullptr};
}

// An argument that the table leaves out raises in backward, if its gradient is needed.
using Gradients = std::vector<Gradient>;

// An op that starts with a Tensor[], and returns one or else writes that list, is taken for a
// foreach op, whose members have nothing to do with each other. kWhole says that it is none.
enum class Lists { kBySchema, kWhole };

void register_autograd(torch::Library& library, const char* overload, Gradients gradients,
                       Lists lists = Lists::kBySchema);

}  // namespace atenport
