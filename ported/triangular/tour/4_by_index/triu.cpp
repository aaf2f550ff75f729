#include "common/registration.h"

#include "../4_by_index/kernel.h"
#include "common/tour/as_th.h"

namespace atenport {
namespace {

using at::Tensor;

Tensor triu(const Tensor& out, const Tensor& self, c10::SymInt symbolic_diagonal) {
  const int64_t diagonal = symbolic_diagonal.expect_int();
  TORCH_CHECK(self.dim() == 2 && self.numel() > 0, "triu: expected a non-empty matrix");
  const Tensor result = as_th::result("triu", out, self, self.sizes());
  triu_kernel(result.unsqueeze(0), self.unsqueeze(0), diagonal);
  return result;
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<Forms<triu>::functional>(library, "triu");
  implement<Forms<triu>::in_place>(library, "triu_");
  implement<Forms<triu>::out>(library, "triu.out");
}

}  // namespace atenport
