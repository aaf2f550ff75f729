"""ATen's own ops, chosen by rank as `torch.nn.functional.nll_loss` does, and the calls to try."""

from typing import Any

import torch
from torch import Tensor

IS_BUILTIN = True
NONE, MEAN, SUM = 0, 1, 2
IGNORED = -100
_SECTOR = 32  # The fewest bytes that memory gives.
_PIECE = (1 << 26) + 15  # A prime, so that an offset which wraps meets other values.

aten = torch.ops.aten
Arguments = tuple[Any, ...]


def _as_images(self: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    if target.shape != self.shape[:1] + self.shape[2:]:
        raise ValueError(f"a target of {target.shape} does not fit an input of {self.shape}")
    return self.flatten(2).unsqueeze(2).contiguous(), target.flatten(1).unsqueeze(1)


def nll_loss(
    self: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = MEAN,
    ignore_index: int = IGNORED,
) -> Any:
    if self.dim() <= 2:
        return aten.nll_loss_forward.default(self, target, weight, reduction, ignore_index)
    images = _as_images(self, target)
    loss, total = aten.nll_loss2d_forward.default(*images, weight, reduction, ignore_index)
    return loss.view(target.shape) if reduction == NONE else loss, total


def nll_loss_backward(
    grad_output: Tensor,
    self: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    total_weight: Tensor,
) -> Any:
    if reduction == MEAN and grad_output.requires_grad:
        # ATen's derivative of this op ignores total_weight, and works it out anew.
        grad_output, reduction = grad_output / total_weight.view(()), SUM
    rest = weight, reduction, ignore_index, total_weight
    if self.dim() <= 2:
        return aten.nll_loss_backward.default(grad_output, self, target, *rest)
    if reduction == NONE:
        grad_output = _as_images(self, grad_output)[1]
        if self.is_cpu:  # Only for its checks. Here backward has none, and writes out of bounds.
            nll_loss(self.detach(), target, None, SUM, ignore_index)
    images = _as_images(self, target)
    return aten.nll_loss2d_backward.default(grad_output, *images, *rest).view(self.shape)


def scores(
    shape: tuple[int, ...],
    dtype: torch.dtype,
    reduction: int = MEAN,
    weighted: bool = False,
    unread: bool = False,
) -> Arguments:
    """One target in 8 is ignored, as padding would be. An `unread` input takes no memory."""
    classes = shape[1]
    target = torch.randint(classes, shape[:1] + shape[2:])
    target.view(-1)[1::8] = IGNORED
    weight = torch.rand(classes, dtype=dtype) + 0.5 if weighted else None
    self = torch.empty(() if unread else shape, dtype=dtype)
    first, *others = self.view(-1).split(_PIECE)
    first.normal_(-2)
    for piece in others:  # Drawing billions takes a CPU minutes.
        piece.copy_(first[: len(piece)])
    return self.expand(shape), target, weight, reduction, IGNORED


def gradients(shape: tuple[int, ...], dtype: torch.dtype, **options: Any) -> Arguments:
    _, target, _, reduction, _ = forward = scores(shape, dtype, **options)
    grad_output = torch.rand(target.shape if reduction == NONE else (), dtype=dtype) + 1
    return grad_output, *forward, torch.tensor(0.875 * target.numel(), dtype=dtype)


def nll_loss_examples() -> list[Arguments]:
    """Parity also tries each other reduction."""
    return [scores((12, 7), torch.float32), scores((3, 5, 2, 9), torch.float32, SUM, True)]


def nll_loss_backward_examples() -> list[Arguments]:
    return [
        gradients((12, 7), torch.float32, weighted=True),
        gradients((3, 5, 9), torch.float32, reduction=NONE),
    ]


def nll_loss_bytes_moved(self: Tensor, target: Tensor, *rest: Any) -> tuple[int, int]:
    picked = min(int((target != IGNORED).sum()) * _SECTOR, self.nbytes)
    return target.nbytes + picked, self.itemsize * (target.numel() if rest[1] == NONE else 1)


def nll_loss_backward_bytes_moved(
    grad_output: Tensor, self: Tensor, target: Tensor, *_: Any
) -> tuple[int, int]:
    return grad_output.nbytes + target.nbytes, self.nbytes


def _weights(target: Tensor, weight: Tensor | None) -> Tensor:
    counted = (target != IGNORED).double()
    return counted if weight is None else counted * weight[target.clamp(min=0)]


def _picked(values: Tensor, target: Tensor) -> Tensor:
    return values.gather(1, target.clamp(min=0).unsqueeze(1)).squeeze(1)


def _assert_rounded(found: Tensor, right: Tensor, terms: int = 1) -> None:
    """A sum in plain order errs as a random walk does. Half types are summed in float32."""
    eps = torch.finfo(found.dtype).eps
    tolerance = eps + (16 + terms**0.5) * min(eps, torch.finfo(torch.float32).eps)
    torch.testing.assert_close(found, right.to(found.dtype), rtol=tolerance, atol=0)


def nll_loss_verify(
    results: list[Tensor], self: Tensor, target: Tensor, weight: Tensor | None, *rest: int
) -> None:
    """By gathering, since ATen's own kernels add in the input's dtype, and index in 32 bits."""
    weights = _weights(target, weight)
    losses = -weights * _picked(self, target)
    reduced = {NONE: losses, MEAN: losses.sum() / weights.sum(), SUM: losses.sum()}
    terms = 1 if rest[0] == NONE else target.numel()
    _assert_rounded(results[0], reduced[rest[0]], terms)
    _assert_rounded(results[1], weights.sum() * (rest[0] != NONE), terms)


def nll_loss_backward_verify(results: list[Tensor], grad_output: Tensor, *rest: Any) -> None:
    [gradient], (self, target, weight, reduction, _, total_weight) = results, rest
    slopes = -_weights(target, weight) * grad_output / (total_weight if reduction == MEAN else 1)
    assert gradient.shape == self.shape, "the gradient has another shape than the input"
    picked = _picked(gradient, target)
    _assert_rounded(picked, slopes)
    written = sum(piece.count_nonzero() for piece in gradient.view(-1).split(_PIECE))
    assert written == picked.count_nonzero(), "a class that is no target has a gradient"
