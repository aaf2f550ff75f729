#include <ATen/core/Tensor.h>
#include <ATen/ops/result_type.h>
#include <torch/library.h>

static at::Tensor scale(const at::Tensor& self, const at::Scalar& factor) {
  TORCH_CHECK(at::result_type(self, factor) == at::kFloat, "scale computes in float32");
  return self.mul(factor);
}

static at::Tensor& scale_(at::Tensor& self, const at::Scalar& factor) {
  TORCH_CHECK(at::result_type(self, factor) == at::kFloat, "scale computes in float32");
  return self.mul_(factor);
}

TORCH_LIBRARY_IMPL(atenport_ported, CompositeImplicitAutograd, m) {
  m.impl("scale", scale);
  m.impl("scale_", scale_);
}
