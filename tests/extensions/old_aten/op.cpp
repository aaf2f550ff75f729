#include <ATen/Error.h>
#include <torch/extension.h>

at::Tensor factories(at::Tensor x) {
  CHECK_EQ(x.dim(), 1);
  at::Type& type = x.type();
  at::Tensor made = at::ones(torch::CPU(at::kFloat), {3}) + at::full(x.type(), {3}, 2);
  return made + at::CPU(at::kFloat).ones({3}) + type.zeros({3}) + at::arange(type, 3);
}

float members(at::Tensor x) {
  AT_CHECK(x.is_variable(), "no tensor");
  float first = 0;
  AT_DISPATCH_ALL_TYPES_AND_HALF(x.type(), "members", [&] { first = x[0].toCFloat(); });
  return first + at::prod_intlist(x.sizes()) + x.max_values(0).toCFloat();
}

at::Tensor halve(at::Tensor x) {
  return x / 2;
}

at::Tensor flat(at::Tensor x) {
  return at::zeros_like(x).view(-1) + x.clone().view(-1);
}

at::Tensor rows(at::Tensor x, int width) {
  auto place = x.to(at::kLong);
  return place / width;
}

void add_into(const at::Tensor& x, at::Tensor out) {
  if (x.numel() != out.numel()) exit(3);
  for (int i = 0; i < x.numel(); i++) out.data<float>()[i] += x.data<float>()[i];
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("factories", &factories);
  m.def("members", &members);
  m.def("halve", &halve);
  m.def("flat", &flat);
  m.def("rows", &rows);
  m.def("add_into", &add_into);
}
