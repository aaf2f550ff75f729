// A port by hand, with two mistakes that only torch.compile would suffer from.
#define TORCH_TARGET_VERSION 0x020a000000000000
#include <Python.h>
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>

using torch::stable::Tensor;

static Tensor add(Tensor to, const Tensor& more) {
  return torch::stable::copy_(to, torch::stable::subtract(to, more, -1));
}

static Tensor forward(Tensor rows, int64_t window) {
  STD_TORCH_CHECK(rows.dim() == 2 && 0 < window && window <= rows.size(1), "bad arguments");
  const int64_t columns = rows.size(1) - window + 1;
  Tensor sums = torch::stable::new_zeros(rows, {rows.size(0), columns});
  for (int64_t k = 0; k < window; k++) add(sums, torch::stable::narrow(rows, 1, k, columns));
  return sums;
}

// The first mistake: the result is as wide as the rows.
static Tensor forward_meta(Tensor rows, int64_t) {
  return torch::stable::empty_like(rows);
}

static void backward(Tensor grad_sums, Tensor grad_rows) {
  STD_TORCH_CHECK(grad_sums.dim() == 2 && grad_rows.dim() == 2, "bad arguments");
  const int64_t columns = grad_sums.size(1), window = grad_rows.size(1) - columns + 1;
  STD_TORCH_CHECK(window > 0 && grad_sums.size(0) == grad_rows.size(0), "bad arguments");
  for (int64_t k = 0; k < window; k++) {
    add(torch::stable::narrow(grad_rows, 1, k, columns), grad_sums);
  }
}

STABLE_TORCH_LIBRARY(by_hand, m) {
  m.def("forward(Tensor rows, int window=3) -> Tensor");
  m.def("backward(Tensor grad_sums, Tensor grad_rows) -> ()");  // The second: it has no (a!).
}

STABLE_TORCH_LIBRARY_IMPL(by_hand, CPU, m) {
  m.impl("forward", TORCH_BOX(&forward));
  m.impl("backward", TORCH_BOX(&backward));
}

STABLE_TORCH_LIBRARY_IMPL(by_hand, Meta, m) {
  m.impl("forward", TORCH_BOX(&forward_meta));
}

extern "C" PyObject* PyInit__C(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C", nullptr, -1};
  return PyModule_Create(&definition);
}
