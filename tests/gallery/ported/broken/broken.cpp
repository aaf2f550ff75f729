#include "common/registration.h"

#include "broken.h"

#include <ATen/ExpandUtils.h>
#include <c10/core/DeviceGuard.h>

namespace atenport {
namespace {

using at::Tensor;

template <class Functor>
Tensor filled(const Tensor& like, Functor functor) {
  const c10::DeviceGuard guard(like.device());
  const Tensor out = like.new_empty(like.sizes());
  int8_t* data = out.data_ptr<int8_t>();
  if (out.is_cpu()) {
    for (int64_t i = 0, count = out.numel(); i < count; ++i) data[i] = functor(i);
  } else if (out.numel()) {
    Cuda<Functor>::fill(data, out.numel(), functor);
  }
  return out;
}

Tensor add(const Tensor& self, const Tensor& other, const at::Scalar& alpha) {
  TORCH_CHECK(alpha.isIntegral(false), "add: alpha must be an integer");
  const c10::Device device = self.is_cpu() ? other.device() : self.device();
  const auto shape = at::infer_size(self.sizes(), other.sizes());
  const auto dense = [&](const Tensor& tensor) {
    TORCH_CHECK(tensor.device() == device || !tensor.dim(), "add: the devices differ");
    return tensor.to(device).expand(shape).contiguous();
  };
  const Tensor a = dense(self), b = dense(other);
  if (a.is_meta()) return a.new_empty(shape);
  return filled(a, Add{a.const_data_ptr<int8_t>(), b.const_data_ptr<int8_t>(), alpha.toChar()});
}

Tensor triu(const Tensor& self, c10::SymInt diagonal) {
  TORCH_CHECK(self.dim() >= 2, "triu: the input is not a matrix");
  if (self.is_meta()) return self.new_empty(self.sizes());
  const int64_t rows = self.size(-2), cols = self.size(-1);
  const bool strided = self.dim() == 2 && rows > 1 && cols > 1;
  const Tensor input = strided ? self : self.contiguous();
  return filled(input,
                Triu{input.const_data_ptr<int8_t>(), rows, cols, strided ? self.stride(0) : cols,
                     strided ? self.stride(1) : 1, diagonal.expect_int()});
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<add>(library, "add.Tensor");
  implement<triu>(library, "triu");
}

}  // namespace atenport
