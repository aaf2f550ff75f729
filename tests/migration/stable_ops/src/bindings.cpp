// ATen and pybind11 in many of their spellings. expected.py says what each function must give.
#include <ATen/AccumulateType.h>
#include <torch/extension.h>

namespace py = pybind11;
using namespace pybind11::literals;

#define CHECK_FLOAT(x) TORCH_CHECK(x.dtype() == torch::kFloat32, #x " must be float")
#define DENSE(x) x.contiguous()

typedef std::vector<at::Tensor> Tensors;

struct Pair {
  at::Tensor low, high;
  int sum() const { return 7; }
};

torch::Tensor d_sigmoid(torch::Tensor z) {
  auto s = torch::sigmoid(z);
  return (1 - s) * s;
}

Tensors cell(torch::Tensor input, torch::Tensor weights, torch::Tensor bias, torch::Tensor old) {
  auto X = torch::cat({old, input}, /*dim=*/1);
  auto gates = torch::addmm(bias, X, weights.transpose(0, 1)).chunk(3, /*dim=*/1);
  auto candidate = torch::elu(gates[2], /*alpha=*/1.0);
  auto state = old + candidate * torch::sigmoid(gates[0]);
  auto mask = (0.5 * (gates[1].exp() - 1)) < 0;
  return {torch::tanh(state) * d_sigmoid(gates[1]),
          (state > 0).type_as(state) + mask.type_as(state), state.sum(/*dim=*/0, /*keepdim=*/true),
          X.slice(1, 1, 3), state.t().mm(X)};
}

Tensors arithmetic(const at::Tensor& x) {
  at::Tensor a = x.clone(), b;
  a += 2;
  a *= x;
  a -= 1;
  b = -x / 2 + 3 / (x.abs() + 1);
  return {a,
          b,
          x * 0.5,
          x - x.flip({0}),
          x % 3,
          x.clamp(-1, 2),
          x.clamp_min(0),
          x.pow(2),
          at::where(x > 1, x, 0),
          x.masked_fill(x == 0, 5),
          x.add(x, 3),
          ~(x >= 1) & (x != -1)};
}

Tensors parts(at::Tensor x, int64_t row) {
  auto y = at::zeros_like(x);
  y[0] = x[row];
  y[1][2] = 4;
  y.select(1, 0) = x.select(1, 1) * 2;
  y[2] += 1;
  y.narrow(0, 1, 2).slice(1, 1, 2).fill_(x[0][0].item<float>());
  y[2].addmv_(x.t().mm(x), x[0], 2, 0.5);
  Pair pair;
  pair.low = std::get<0>(x.min(1));
  auto [sorted, order] = x.sort(1, true);
  pair.high = sorted.index_select(0, order[0].remainder(2));
  std::vector<int> plain{3, 1, 2};
  std::sort(plain.begin(), plain.end());
  at::Tensor product = at::empty({0}, x.options());
  at::mm_out(product, x, x.t());
  return {y,
          pair.low.unsqueeze(0) + pair.sum() + plain.data()[0],
          pair.high.sum({0, 1}),
          product.view({-1}).max(),
          DENSE(x.permute({1, 0})).view(-1),
          x.to(at::kDouble).mean(0).cpu()};
}

Tensors made(const at::Tensor& like, std::vector<int> shape) {
  const auto options = torch::TensorOptions().dtype(torch::kInt32).device(like.device());
  return {torch::ones({shape[0], shape[1]}, options),
          torch::full({2}, 1.5, like.options()),
          at::full({2}, (int64_t(1) << 60) + 1, like.options().dtype(at::kLong)),
          at::zeros(like.sizes(), like.options().dtype(at::kByte)),
          torch::arange(1, 7, 2),
          torch::arange(3, like.options()),
          at::full_like(like, 3),
          like.new_ones({2}),
          torch::eye(2, torch::dtype(torch::kFloat64)),
          torch::tensor({1.5, 2.5}, like.options())};
}

template <typename scalar_t>
static void sum_rows(at::TensorAccessor<scalar_t, 2> rows, scalar_t* sums) {
  at::parallel_for(0, rows.size(0), at::internal::GRAIN_SIZE, [&](int64_t begin, int64_t end) {
    for (const auto i : c10::irange(begin, end)) {
      at::acc_type<scalar_t, false> sum = 0;
      for (const auto j : c10::irange(rows.size(1))) sum += rows[i][j];
      sums[i] = sum;
    }
  });
}

int row_sums(const at::Tensor& x, at::Tensor& out) {
  TORCH_CHECK_VALUE(x.ndimension() == 2, "not a matrix: ", x.sizes(), " on ", x.device());
  TORCH_CHECK_EQ(x.size(0), out.size(0));
  if (x.size(0) == 0) return 1;
  AT_DISPATCH_ALL_TYPES_AND2(at::kHalf, at::ScalarType::BFloat16, x.scalar_type(), "row_sums", [&] {
    auto rows = x.accessor<scalar_t, 2>();
    sum_rows<scalar_t>(rows, out.data_ptr<scalar_t>());
  });
  return 1;
}

int64_t last_index(const at::Tensor& index) {
  return AT_DISPATCH_INDEX_TYPES(index.scalar_type(), "last_index", [&] {
    return static_cast<int64_t>(index.data_ptr<index_t>()[index.numel() - 1]);
  });
}

int width(const at::Tensor& x) {
  return AT_DISPATCH_SWITCH(x.scalar_type(), "width", AT_DISPATCH_CASE_FLOATING_TYPES([&] {
                              return int(sizeof(scalar_t));
                            }) AT_DISPATCH_CASE(at::kInt, [&] { return -1; }));
}

int64_t area(std::tuple<int, int> size) {
  return std::get<0>(size) * std::get<1>(size);
}

namespace inner {
std::pair<at::Tensor, float> scaled(at::Tensor x, float scale, c10::optional<at::Tensor> bias,
                                    const std::string& mode, bool negate) {
  CHECK_FLOAT(x);
  if (mode != "plain" && mode != "square") AT_ERROR("no mode ", mode);
  if (mode == "square") x = x.square();
  if (bias.has_value()) x = x + bias->unsqueeze(0);
  return {negate ? -x * scale : x * scale, scale};
}
}  // namespace inner

at::Tensor corner(const at::Tensor& x) {
  using namespace torch::indexing;
  auto y = x.clone();
  y.index_put_({Slice(), 0}, 9);
  return y.index({Slice(1, None), None, Ellipsis, Slice(None, None, 2)});
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.doc() = "Many spellings";
  m.attr("LIMIT") = 12;
  m.def("cell", &cell, "One step of a recurrent cell");
  m.def("arithmetic", arithmetic).def("parts", &parts, py::arg("x"), py::arg("row") = -1);
  m.def("made", &made, "like"_a, "shape"_a = std::vector<int>{2, 3});
  m.def("row_sums", &row_sums, py::call_guard<py::gil_scoped_release>());
  m.def("last_index", &last_index);
  m.def("width", &width);
  m.def("area", &area);
  m.def("corner", &corner);
  m.def("scaled", &inner::scaled, py::arg("x"), py::arg("by") = 2.f, py::arg("bias") = py::none(),
        py::kw_only(), py::arg("mode") = "plain", py::arg("negate") = false);
  m.def("twice", [](const at::Tensor& x) { return x + x; });
  m.def("twice", [](int n) -> int { return 2 * n; });
  auto tools = m.def_submodule("tools");
  tools.def("name", []() -> std::string { return "wide"; });
#ifdef WITH_CUDA
  m.def("on_gpu", &d_sigmoid);
#endif
}
