// Ops of the shapes that no bundled op has, for test_any_schema.py. ATen does their arithmetic.
#include "common/registration.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/topk.h>

namespace atenport {
namespace {

using at::Tensor;
using Pair = std::tuple<Tensor, Tensor>;

#define FORMULA(expression) [](const Tensor& grad, const Saved& saved) { return expression; }

std::tuple<Tensor, Tensor, int64_t> largest(int64_t k, const Tensor& x) {
  const auto [values, indices] = at::topk(x, k);
  return {values, indices, x.dim() - 1};
}

const Gradients kLargest{
    {"x",
     {"indices"},
     FORMULA(grad.new_zeros_symint(saved.sizes("x"))
                 .scatter(saved["dim"].toInt(), saved.tensor("indices"), grad))}};

std::tuple<Tensor, Tensor, Tensor> curves(const Tensor& x, const std::optional<Tensor>& scale) {
  return {scale ? x.exp().mul(*scale) : x.exp(), x.sin(), x.sum()};
}

const Gradients kCurves{{"x",
                         {"x", "result0"},
                         FORMULA(grad.mul(saved.tensor("result0"))
                                     .add(saved.grad("result1").mul(saved.tensor("x").cos())))},
                        {"scale", {"x"}, FORMULA(grad.mul(saved.tensor("x").exp()))},
                        no_gradient("result2")};

Tensor join(at::TensorList parts, at::IntArrayRef factors, std::string_view how) {
  std::vector<Tensor> scaled;
  for (size_t i = 0; i < parts.size(); ++i) {
    scaled.push_back((how == "square" ? parts[i].square() : parts[i]).mul(factors[i]));
  }
  return at::cat(scaled);
}

Tensor part_gradient(const Tensor& grad, const Saved& saved) {
  c10::SymInt start = 0;
  for (int64_t i = 0; i < saved.member; ++i) start += saved.sizes("parts", i)[0];
  const Tensor own = grad.narrow_symint(0, start, saved.sizes("parts", saved.member)[0])
                         .mul(saved["factors"].toIntVector()[saved.member]);
  if (saved["how"].toStringRef() != "square") return own;
  return own.mul(saved.tensors("parts")[saved.member]).mul(2);
}

// It looks like a foreach op, but each result depends on the other member.
std::vector<Tensor> swap(at::TensorList pair) {
  return {pair[1].mul(2), pair[0].mul(3)};
}

const Gradients kSwap{
    {"pair", {}, FORMULA(saved.grads("result")[1 - saved.member].mul(3 - saved.member))}};

void update(const Tensor& x, const Tensor& product, const Tensor& copy, const Tensor& steps) {
  product.mul_(x);
  copy.copy_(x.exp());
  steps.add_(1);
}

const Gradients kUpdate{{"x",
                         {"product", "result1"},
                         FORMULA(grad.mul(saved.tensor("product"))
                                     .add(saved.grad("result1").mul(saved.tensor("result1"))))},
                        {"product", {"x"}, FORMULA(grad.mul(saved.tensor("x")))},
                        {"copy", {}, FORMULA(Tensor())},
                        no_gradient("steps")};

Tensor overwrite(const Tensor& x, const Tensor& target) {
  return target.copy_(x.mul(2));
}

const Gradients kOverwrite{{"x", {}, FORMULA(grad.mul(2))}, {"target", {}, FORMULA(Tensor())}};

Pair twice(const Tensor& x) {
  return {x, x};
}

std::tuple<Tensor&, Tensor&> largest_out(int64_t k, const Tensor& x, Tensor& values,
                                         Tensor& indices) {
  return at::topk_out(values, indices, x, k);
}

void inspect(const c10::List<std::optional<Tensor>>&) {}

}  // namespace

TORCH_LIBRARY(any_schema, library) {
  const auto add = [&]<auto Function>(const std::string& name, const std::string& signature,
                                      const Gradients& gradients, Lists lists = Lists::kBySchema) {
    for (const std::string& each : {name, name + "_bare"}) {
      library.def((each + signature).c_str());
      implement<Function>(library, each.c_str(), each == name ? gradients : Gradients(), lists);
    }
  };
  add.operator()<largest>("largest", "(int k, Tensor x) -> (Tensor, Tensor indices, int dim)",
                          kLargest);
  add.operator()<curves>("curves", "(Tensor x, Tensor? scale) -> (Tensor, Tensor, Tensor)",
                         kCurves);
  add.operator()<curves>("half_done", "(Tensor x, Tensor? scale) -> (Tensor, Tensor, Tensor)",
                         {kCurves[0]});
  add.operator()<join>("join", "(Tensor[] parts, int[] factors, str how) -> Tensor",
                       {{"parts", {"parts"}, part_gradient}});
  add.operator()<swap>("swap", "(Tensor[] pair) -> Tensor[]", kSwap, Lists::kWhole);
  add.operator()<update>(
      "update", "(Tensor x, Tensor(a!) product, Tensor(b!) copy, Tensor(c!) steps) -> ()", kUpdate);
  add.operator()<overwrite>("overwrite", "(Tensor x, Tensor(a!) target) -> Tensor", kOverwrite);
  add.operator()<twice>("twice", "(Tensor x) -> (Tensor, Tensor)",
                        {{"x", {}, FORMULA(grad.add(saved.grad("result1")))}});
  add.operator()<largest_out>("largest_out",
                              "(int k, Tensor x, *, Tensor(a!) values, Tensor(b!) indices) -> "
                              "(Tensor(a!), Tensor(b!))",
                              {});
  add.operator()<inspect>("inspect", "(Tensor?[] tensors) -> ()", {});
}

}  // namespace atenport
