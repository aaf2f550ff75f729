#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include <ATen/core/Reduction.h>
#include <torch/csrc/autograd/custom_function.h>

#include "../3_accessors/criterion.h"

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

using torch::autograd::AutogradContext, torch::autograd::variable_list;

struct NllLoss : torch::autograd::Function<NllLoss> {
  static variable_list forward(AutogradContext* context, const Tensor& self, const Tensor& target,
                               const Weight& weight, int64_t reduction, int64_t ignore_index) {
    const auto [output, total] = ::nll_loss(self, target, weight, reduction, ignore_index);
    context->save_for_backward({target, weights_of(self, weight), total});
    context->saved_data["sizes"] = self.sizes();
    context->saved_data["is_mean"] = reduction == at::Reduction::Mean;
    context->saved_data["ignore_index"] = ignore_index;
    context->mark_non_differentiable({total});
    return {output, total};
  }

  static variable_list backward(AutogradContext* context, variable_list grads) {
    TORCH_CHECK(!c10::GradMode::is_enabled(), "nll_loss has no second derivative");
    const variable_list saved = context->get_saved_variables();
    const Tensor &target = saved[0], &weights = saved[1], &total = saved[2];
    const Tensor grad = context->saved_data["is_mean"].toBool() ? grads[0].div(total) : grads[0];
    const Tensor gradient = grad.new_zeros(context->saved_data["sizes"].toIntVector());
    run(gradient, target, grad.expand_as(target), weights,
        context->saved_data["ignore_index"].toInt(), /*is_backward=*/true);
    return {gradient, {}, {}, {}, {}};
  }
};

std::tuple<Tensor, Tensor> with_autograd(const Tensor& self, const Tensor& target,
                                         const Weight& weight, int64_t reduction,
                                         int64_t ignore_index) {
  TORCH_CHECK(!weight || !weight->requires_grad(), "nll_loss has no derivative in weight");
  const variable_list results = NllLoss::apply(self, target, weight, reduction, ignore_index);
  return {results[0], results[1]};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(TORCH_EXTENSION_NAME, library) {
  library.impl("nll_loss", torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, nll_loss));
  library.impl("nll_loss", torch::dispatch(c10::DispatchKey::Autograd, with_autograd));
}
