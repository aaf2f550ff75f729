// nll_loss picks each target's score, and weights and reduces them. One pair of ops serves every
// rank, where ATen has a pair for up to 2 dims and another for 4.
#include "common/registration.h"

#include "loss.h"

#include <ATen/core/Reduction.h>
#include <c10/core/DeviceGuard.h>

#include "common/outputs.h"

namespace atenport {
namespace {

using at::Tensor;
using Weight = std::optional<Tensor>;

bool has(const Weight& weight) {
  return weight && weight->defined();
}

void check_like(const char* name, const Tensor& tensor, const Tensor& self) {
  TORCH_CHECK(tensor.dtype() == self.dtype(), "nll_loss: ", name, " must have dtype ", self.dtype(),
              ", not ", tensor.dtype());
  check_device("nll_loss", tensor, self.device());
}

void check(const Tensor& self, const Tensor& target, const Weight& weight) {
  TORCH_CHECK(self.dim() > 0 && self.is_floating_point(),
              "nll_loss: input must be floating point, with a dimension of classes");
  TORCH_CHECK(target.dtype() == at::kLong || (target.dtype() == at::kByte && self.dim() <= 2),
              "nll_loss: target must have dtype int64, not ", target.dtype());
  check_device("nll_loss", target, self.device());
  const int64_t class_dim = self.dim() > 1;
  c10::SymDimVector sizes(self.sym_sizes());
  sizes.erase(sizes.begin() + class_dim);
  if (self.dim() == 1 && target.dim() == 1) sizes.push_back(1);
  TORCH_CHECK(target.sym_sizes() == c10::SymIntArrayRef(sizes), "nll_loss: an input of shape ",
              self.sym_sizes(), " needs a target of shape ", c10::SymIntArrayRef(sizes), ", not ",
              target.sym_sizes());
  if (!has(weight)) return;
  check_like("weight", *weight, self);
  TORCH_CHECK(weight->dim() == 1 && weight->sym_size(0) == self.sym_size(class_dim),
              "nll_loss: weight must have one value for each of ", self.sym_size(class_dim),
              " classes, but has shape ", weight->sym_sizes());
}

// A lone sample has a total weight, whatever the reduction.
bool is_unreduced(const Tensor& self, int64_t reduction) {
  return reduction == at::Reduction::None && self.dim() > 1;
}

// Keeps alive the tensors that a kernel's call points into. They are copies only if they must be.
class Operands {
 public:
  Operands(const Tensor& self, const Tensor& target, const Weight& weight, int64_t reduction,
           int64_t ignore_index) {
    const auto sizes = self.sizes();
    loss = {self.scalar_type(), 1, sizes[0], 1, ignore_index};
    if (self.dim() > 1) loss.samples = sizes[0], loss.classes = sizes[1];
    if (self.dim() > 2) loss.positions = c10::multiply_integers(sizes.slice(2));
    loss.targets = of_each(target.to(at::kLong));
    loss.weights = has(weight) ? keep(weight->contiguous()).const_data_ptr() : nullptr;
    loss.is_mean = reduction == at::Reduction::Mean;
  }

  // Of a tensor with a value for each target, or one for all.
  Loss::Strided of_each(const Tensor& tensor) {
    if (tensor.numel() == 1) return {keep(tensor).const_data_ptr(), 0, 0};
    const Tensor flat = keep(tensor.dim() > 2 ? tensor.flatten(1) : tensor);
    return {flat.const_data_ptr(), flat.stride(0), flat.stride(-1)};
  }

  Tensor keep(const Tensor& tensor) { return kept_.emplace_back(tensor); }

  Loss loss;

 private:
  c10::SmallVector<Tensor, 3> kept_;
};

std::tuple<Tensor, Tensor> nll_loss(const Tensor& self, const Tensor& target, const Weight& weight,
                                    int64_t reduction, int64_t ignore_index) {
  check(self, target, weight);
  const c10::DeviceGuard guard(self.device());
  const bool has_each = is_unreduced(self, reduction);
  const auto sizes = has_each ? target.sym_sizes() : c10::SymIntArrayRef();
  const Tensor output = contiguous_output("nll_loss", {}, sizes, self.options());
  const Tensor total_weight = contiguous_output("nll_loss", {}, {}, self.options());
  if (self.is_meta()) return {output, total_weight};
  if (output.numel() == 0) return {output, total_weight.zero_()};

  Operands operands(self, target, weight, reduction, ignore_index);
  const Tensor scores = self.dim() > 3 ? self.flatten(2) : self;
  LossForward call{operands.loss, {scores.const_data_ptr(), scores.stride(0), scores.stride(-1)}};
  call.class_stride = scores.stride(self.dim() > 1);
  (has_each ? call.each : call.output) = output.mutable_data_ptr();
  call.total_weight = total_weight.mutable_data_ptr();
  loss_kernel.on(self.device())(call);
  return {output, total_weight};
}

Tensor nll_loss_backward(const Tensor& grad_output, const Tensor& self, const Tensor& target,
                         const Weight& weight, int64_t reduction, int64_t ignore_index,
                         const Tensor& total_weight) {
  check(self, target, weight);
  check_like("grad_output", grad_output, self);
  check_like("total_weight", total_weight, self);
  TORCH_CHECK(total_weight.sym_numel() == 1, "nll_loss: total_weight must have one element");
  TORCH_CHECK(is_unreduced(self, reduction) ? grad_output.sym_sizes() == target.sym_sizes()
                                            : grad_output.dim() < 2 && grad_output.sym_numel() == 1,
              "nll_loss: grad_output has shape ", grad_output.sym_sizes(), ", unlike the loss");
  const c10::DeviceGuard guard(self.device());
  const Tensor gradient = contiguous_output("nll_loss", {}, self.sym_sizes(), self.options());
  if (self.is_meta()) return gradient;
  if (gradient.numel() == 0) {
    nll_loss(self, target, weight, reduction, ignore_index);  // With no class, a target is wrong.
    return gradient;
  }

  Operands operands(self, target, weight, reduction, ignore_index);
  loss_backward_kernel.on(self.device())({operands.loss, operands.of_each(grad_output),
                                          total_weight.const_data_ptr(),
                                          gradient.mutable_data_ptr()});
  return gradient;
}

Tensor input_gradient(const Tensor& grad, const Saved& saved) {
  // Backward reads only the input's shape, so its values need not be kept.
  const Tensor like_input = grad.new_empty({}).expand_symint(saved.sizes("self"));
  return saved.call("nll_loss_backward",
                    {grad, like_input, saved["target"], saved["weight"], saved["reduction"],
                     saved["ignore_index"], saved["total_weight"]});
}

// Backward is linear in grad_output, and the forward pass is its transpose.
Tensor grad_output_gradient(const Tensor& grad, const Saved& saved) {
  const bool is_mean = saved["reduction"].toInt() == at::Reduction::Mean;
  const c10::IValue reduction = is_mean ? int64_t{at::Reduction::Sum} : saved["reduction"];
  const auto results = saved.results_of(
      "nll_loss", {grad, saved["target"], saved["weight"], reduction, saved["ignore_index"]});
  const Tensor& loss = results[0].toTensor();
  return (is_mean ? loss.div(saved.tensor("total_weight")) : loss)
      .reshape_symint(saved.sizes("grad_output"));
}

}  // namespace

// As in ATen, there is no derivative in the weights.
ATENPORT_LIBRARY(library) {
  implement<nll_loss>(library, "nll_loss",
                      {{"self", {"target", "weight", "total_weight"}, input_gradient},
                       no_gradient("total_weight")});
  implement<nll_loss_backward>(
      library, "nll_loss_backward",
      {{"grad_output", {"target", "weight", "total_weight"}, grad_output_gradient},
       {"self", {}, [](const Tensor&, const Saved&) { return Tensor(); }}});
}

}  // namespace atenport
