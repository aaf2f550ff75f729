#include "common/registration.h"

#include <c10/core/DeviceGuard.h>

#include "../4_by_index/kernel.h"
#include "common/tour/as_th.h"

namespace atenport {
namespace {

using at::Tensor;

Tensor triu(const Tensor& out, const Tensor& self, c10::SymInt symbolic_diagonal) {
  const int64_t diagonal = symbolic_diagonal.expect_int();
  TORCH_CHECK(self.dim() == 2 && self.numel() > 0, "triu: expected a non-empty matrix");
  const Tensor result = as_th::result("triu", out, self, self.sizes());
  const int64_t last = self.dim() - 1, rows = self.size(-2), columns = self.size(-1);
  const c10::DeviceGuard guard(self.device());
  triu_kernel.on(self.device())({self.scalar_type(), self.numel(), rows, columns,
                                 std::clamp(diagonal, -rows, columns), Lines(result, last),
                                 Lines(self, last)});
  return result;
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<triu>::functional>(library, "triu");
  implement<Forms<triu>::in_place>(library, "triu_");
  implement<Forms<triu>::out>(library, "triu.out");
}

}  // namespace atenport
