#include "common/registration.h"

#include <ATen/Dispatch.h>
#include <ATen/core/Reduction.h>

namespace atenport {
namespace {

using at::Tensor;
using Weight = std::optional<Tensor>;

std::tuple<Tensor, Tensor> nll_loss(const Tensor& self, const Tensor& target, const Weight& weight,
                                    int64_t reduction, int64_t ignore_index) {
  TORCH_CHECK(self.is_cpu() && self.dim() > 0, "nll_loss: input must be on the CPU, with classes");
  const int64_t classes = self.size(self.dim() > 1), count = target.numel();
  const int64_t positions = self.dim() > 2 ? c10::multiply_integers(self.sizes().slice(2)) : 1;
  TORCH_CHECK(count * classes == self.numel(), "nll_loss: target does not fit input");
  TORCH_CHECK(!weight || weight->numel() == classes, "nll_loss: each class needs one weight");

  const Tensor scores = self.contiguous(), targets = target.contiguous();
  const Tensor each = self.new_zeros(target.sizes());
  double loss = 0, total = 0;
  AT_DISPATCH_FLOATING_TYPES(self.scalar_type(), "nll_loss", [&] {
    const scalar_t* weights = weight ? weight->const_data_ptr<scalar_t>() : nullptr;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t chosen = targets.const_data_ptr<int64_t>()[i];
      if (chosen == ignore_index) continue;
      TORCH_CHECK_INDEX(chosen >= 0 && chosen < classes, "nll_loss: no class ", chosen);
      const int64_t place = (i / positions * classes + chosen) * positions + i % positions;
      const scalar_t factor = weights ? weights[chosen] : 1;
      loss += each.data_ptr<scalar_t>()[i] = -factor * scores.const_data_ptr<scalar_t>()[place];
      total += factor;
    }
  });
  if (reduction == at::Reduction::None && self.dim() > 1) return {each, self.new_zeros({})};
  if (reduction == at::Reduction::Mean) loss /= total;
  return {self.new_full({}, loss), self.new_full({}, total)};
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<nll_loss>(library, "nll_loss");
}

}  // namespace atenport
