#include <ATen/ATen.h>
#include <torch/script.h>

using namespace at;

static Tensor halved(const Tensor& x) {
  return x / 2;
}

static Tensor padded(const Tensor& x, int64_t count) {
  return cat({x, zeros({count}, x.options().dtype(kFloat))});
}

TORCH_LIBRARY(wide_ops, m) {
  m.def("halved", &halved);
  m.def("padded(Tensor x, int count=1) -> Tensor");
}

TORCH_LIBRARY_IMPL(wide_ops, CPU, m) {
  m.impl("padded", TORCH_FN(padded));
}

static auto registry = torch::RegisterOperators().op("wide_ops::older", &halved);
