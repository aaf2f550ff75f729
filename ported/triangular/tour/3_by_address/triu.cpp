#include "common/registration.h"

#include <ATen/Dispatch.h>
#include <ATen/TensorIterator.h>

#include "common/tour/as_th.h"

namespace atenport {
namespace {

using at::Tensor;

// Column minus row, of the element at this offset. The dim with the larger stride is the outer one.
int64_t diagonal_at(int64_t offset, int64_t row_stride, int64_t column_stride) {
  const auto [inner, outer] = std::minmax(row_stride, column_stride);
  const int64_t slow = outer ? offset / outer : 0, fast = inner ? offset % outer / inner : 0;
  return row_stride > column_stride ? fast - slow : slow - fast;
}

Tensor triu(const Tensor& out, const Tensor& self, c10::SymInt symbolic_diagonal) {
  const int64_t diagonal = symbolic_diagonal.expect_int();
  TORCH_CHECK(self.dim() == 2 && self.numel() > 0, "triu: expected a non-empty matrix");
  const Tensor result = as_th::result("triu", out, self, self.sizes());
  auto iter = at::TensorIteratorConfig()
                  .set_check_mem_overlap(false)
                  .add_output(result)
                  .add_const_input(self)
                  .build();
  const int64_t row_stride = self.size(0) > 1 ? self.stride(0) : 0;
  const int64_t column_stride = self.size(1) > 1 ? self.stride(1) : 0;
  AT_DISPATCH_ALL_TYPES(self.scalar_type(), "triu", [&] {
    const auto* first = self.const_data_ptr<scalar_t>();
    iter.for_each([=](char** data, const int64_t* strides, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        auto* to = reinterpret_cast<scalar_t*>(data[0] + i * strides[0]);
        const auto* from = reinterpret_cast<const scalar_t*>(data[1] + i * strides[1]);
        *to = diagonal_at(from - first, row_stride, column_stride) >= diagonal ? *from : 0;
      }
    });
  });
  return result;
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<triu>::functional>(library, "triu");
  implement<Forms<triu>::in_place>(library, "triu_");
  implement<Forms<triu>::out>(library, "triu.out");
}

}  // namespace atenport
