#include "common/registration.h"

#include <ATen/core/Reduction.h>

#include "../3_accessors/criterion.h"

namespace atenport {
namespace {

using at::Tensor;
using Weight = std::optional<Tensor>;

// Any rank is three dims to the kernels. `losses` has a value for each target.
void run(const Tensor& scores, const Tensor& target, const Tensor& losses, const Tensor& weights,
         int64_t ignore_index, bool is_backward) {
  const auto sizes =
      scores.dim() > 1 ? scores.sizes().vec() : std::vector{int64_t{1}, scores.size(0)};
  const int64_t positions = c10::multiply_integers(sizes.begin() + 2, sizes.end());
  criterion_kernel({scores.reshape({sizes[0], sizes[1], positions}),
                    target.reshape({sizes[0], positions}), losses.reshape({sizes[0], positions}),
                    weights, ignore_index, is_backward});
}

Tensor weights_of(const Tensor& self, const Weight& weight) {
  return weight ? *weight : self.new_ones({self.size(self.dim() > 1)});
}

std::tuple<Tensor, Tensor> nll_loss(const Tensor& self, const Tensor& target, const Weight& weight,
                                    int64_t reduction, int64_t ignore_index) {
  TORCH_CHECK(self.dim() > 0, "nll_loss: input needs a dimension of classes");
  const Tensor weights = weights_of(self, weight);
  auto sizes = self.sizes().vec();
  sizes.erase(sizes.begin() + (self.dim() > 1));
  TORCH_CHECK(target.sizes() == sizes, "nll_loss: target must have the shape ", sizes);
  TORCH_CHECK(weights.numel() == self.size(self.dim() > 1), "nll_loss: each class needs a weight");
  TORCH_CHECK(target.device() == self.device() && weights.device() == self.device(),
              "nll_loss: all tensors must be on one device");

  const Tensor each = self.new_zeros(sizes);
  run(self, target, each, weights, ignore_index, /*is_backward=*/false);
  if (reduction == at::Reduction::None && self.dim() > 1) return {each, self.new_zeros({})};
  const Tensor counts = target.ne(ignore_index);
  const Tensor total = weights.take(target.mul(counts)).where(counts, 0).sum();
  return {reduction == at::Reduction::Mean ? each.sum().div(total) : each.sum(), total};
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement<nll_loss>(library, "nll_loss");
}

}  // namespace atenport
