// Each function adds two vectors. A test turns PORTED on in the working copy.

#include <torch/extension.h>

#define PORTED 0

namespace {

template <typename T>
at::Tensor sum_as(const at::Tensor& a, const at::Tensor& b) {
  const auto x = a.contiguous(), y = b.contiguous();
  auto out = at::zeros_like(x);
  for (int64_t i = 0; i < x.numel(); i++) {
    static_cast<T*>(out.data_ptr())[i] =
        static_cast<T*>(x.data_ptr())[i] + static_cast<T*>(y.data_ptr())[i];
  }
  return out;
}

at::Tensor sum(const at::Tensor& a, const at::Tensor& b, bool takes_double, bool checks_shapes) {
  const bool is_double = takes_double && a.scalar_type() == at::kDouble;
  AT_CHECK(is_double || a.scalar_type() == at::kFloat, "unsupported dtype");
  AT_CHECK(a.scalar_type() == b.scalar_type(), "the dtypes differ");
  AT_CHECK(!checks_shapes || a.sizes() == b.sizes(), "the shapes differ");
  return is_double ? sum_as<double>(a, b) : sum_as<float>(a, b);
}

at::Tensor gains_double(at::Tensor a, at::Tensor b) {
  return sum(a, b, PORTED, true);
}

at::Tensor garbles_double(at::Tensor a, at::Tensor b) {
  const auto right = sum(a, b, true, true);
  return PORTED ? sum_as<float>(a, b) : right;
}

at::Tensor gains_garbage(at::Tensor a, at::Tensor b) {
  sum(a, b, PORTED, true);
  return sum_as<float>(a, b);
}

at::Tensor loses_shape_check(at::Tensor a, at::Tensor b) {
  return sum(a, b, false, !PORTED);
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("gains_double", &gains_double);
  m.def("garbles_double", &garbles_double);
  m.def("gains_garbage", &gains_garbage);
  m.def("loses_shape_check", &loses_shape_check);
}
