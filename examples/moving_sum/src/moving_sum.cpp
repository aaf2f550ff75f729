#include <torch/extension.h>

void forward_cuda(const torch::Tensor& rows, torch::Tensor& sums);
void backward_cuda(const torch::Tensor& grad_sums, torch::Tensor& grad_rows);

torch::Tensor forward(const torch::Tensor& rows, int window) {
  TORCH_CHECK(rows.dim() == 2, "rows must be a matrix, not ", rows.sizes());
  TORCH_CHECK(0 < window && window <= rows.size(1), "the window does not fit in a row");
  auto sums = torch::zeros({rows.size(0), rows.size(1) - window + 1}, rows.options());
#ifdef WITH_CUDA
  if (rows.is_cuda()) {
    forward_cuda(rows, sums);
    return sums;
  }
#endif
  AT_DISPATCH_FLOATING_TYPES(rows.scalar_type(), "forward", [&] {
    const auto from = rows.accessor<scalar_t, 2>();
    auto to = sums.accessor<scalar_t, 2>();
    at::parallel_for(0, to.size(0), 16, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row++) {
        for (int64_t i = 0; i < to.size(1); i++) {
          for (int k = 0; k < window; k++) to[row][i] += from[row][i + k];
        }
      }
    });
  });
  return sums;
}

// Adds to grad_rows, which the caller has zeroed.
void backward(const torch::Tensor& grad_sums, torch::Tensor& grad_rows) {
  TORCH_CHECK(grad_sums.dim() == 2 && grad_rows.dim() == 2, "both gradients must be matrices");
  TORCH_CHECK(grad_sums.device() == grad_rows.device(), "the gradients are on different devices");
  const int64_t columns = grad_sums.size(1), window = grad_rows.size(1) - columns + 1;
  TORCH_CHECK(window > 0 && grad_sums.size(0) == grad_rows.size(0), "the gradients do not match");
#ifdef WITH_CUDA
  if (grad_sums.is_cuda()) return backward_cuda(grad_sums, grad_rows);
#endif
  for (int64_t k = 0; k < window; k++) {
    grad_rows.narrow(1, k, columns) += grad_sums;
  }
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("forward", &forward, "The sum of each window", py::arg("rows"), py::arg("window") = 3);
  m.def("backward", &backward, "Its gradient with respect to the rows");
}
