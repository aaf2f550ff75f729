#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include "factor.h"

at::Tensor scale(const at::Tensor& x) {
  AT_CHECK(x.dim() == 1, "x must be a vector");
  return x.mul(factor());
}

TORCH_LIBRARY(scaling, m) {
  m.def("scale", &scale);
}
