#include "common/registration.h"

#include <ATen/Dispatch.h>
#include <ATen/Parallel.h>

#include "common/tour/as_th.h"

namespace atenport {
namespace {

using at::Tensor;

Tensor triu(const Tensor& out, const Tensor& self, c10::SymInt symbolic_diagonal) {
  const int64_t diagonal = symbolic_diagonal.expect_int();
  TORCH_CHECK(self.dim() == 2 && self.numel() > 0, "triu: expected a non-empty matrix");
  const Tensor result = as_th::result("triu", out, self, self.sizes());
  const int64_t rows = self.size(0), columns = self.size(1);
  AT_DISPATCH_ALL_TYPES(self.scalar_type(), "triu", [&] {
    auto to = result.accessor<scalar_t, 2>();
    const auto from = self.accessor<const scalar_t, 2>();
    at::parallel_for(0, rows, /*grain_size=*/32768 / columns, [&](int64_t begin, int64_t end) {
      for (int64_t r = begin; r < end; ++r) {
        const int64_t split = std::clamp<int64_t>(r + diagonal, 0, columns);
        for (int64_t c = 0; c < split; ++c) to[r][c] = 0;
        for (int64_t c = split; c < columns; ++c) to[r][c] = from[r][c];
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
