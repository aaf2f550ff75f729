#include "common/registration.h"

#include <c10/core/DeviceGuard.h>

#include "../4_by_index/kernel.h"
#include "common/outputs.h"

namespace atenport {
namespace {

using at::Tensor;

Tensor triu(const Tensor& out, const Tensor& self, c10::SymInt symbolic_diagonal) {
  const int64_t diagonal = symbolic_diagonal.expect_int();
  TORCH_CHECK(self.dim() >= 2, "triu: input tensor must have at least 2 dimensions");
  const Tensor result = contiguous_output("triu", out, self.sym_sizes(), self.options());
  if (result.numel() == 0) return result;
  const Tensor input = result.is_set_to(self) ? self : safe_from(result, self);
  const int64_t last = self.dim() - 1, rows = self.size(-2), columns = self.size(-1);
  const c10::DeviceGuard guard(self.device());
  triu_kernel.on(self.device())({self.scalar_type(), self.numel(), rows, columns,
                                 std::clamp(diagonal, -rows, columns), Lines(result, last),
                                 Lines(input, last)});
  return result;
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<triu>::functional>(library, "triu");
  implement<Forms<triu>::in_place>(library, "triu_");
  implement<Forms<triu>::out>(library, "triu.out");
}

}  // namespace atenport
