"""The right gradients of a reference callable, and how far from them a right kernel can land."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import torch

from atenport._engine.recordings.portable import distance, ends_of, gradients, widened

Tensors = Mapping[str, torch.Tensor]
Reference = Callable[[Tensors], Any]

_NUDGES = 6
_SMALLEST_NUDGE = 2.0**-30  # float64's own rounding would drown a smaller one.
_STEP = 1e-6
_DIFFERENCE_ERROR = 1e-8  # Relative, of a central difference with that step.


class Expected(NamedTuple):
    values: torch.Tensor
    bounds: torch.Tensor


def by_autograd(
    reference: Reference, inputs: Tensors, wanted: Collection[str], incoming: Tensors
) -> dict[str, Expected]:
    """The reference runs on float64 copies on the CPU. Raises whatever it raises.

    An element may be off by a few times what moving each input by an ulp does to it. That is much
    where terms cancel, and where the derivative jumps.
    """
    eps = _coarsest_eps(inputs, wanted, incoming)
    nudge, random = max(eps, _SMALLEST_NUDGE), torch.Generator().manual_seed(0)

    def run(amount: float) -> dict[str, torch.Tensor]:
        def moved(tensor: torch.Tensor) -> torch.Tensor:
            if not (amount and (tensor.is_floating_point() or tensor.is_complex())):
                return tensor.clone()
            return tensor * torch.randn(tensor.shape, dtype=tensor.dtype, generator=random).mul_(
                amount
            ).add_(1)

        arguments = {name: moved(each) for name, each in wide_inputs.items()}
        leaves = {name: arguments[name].requires_grad_() for name in wanted}
        ends = ends_of(reference(arguments | {name: leaf.clone() for name, leaf in leaves.items()}))
        if not any(end.requires_grad for end in ends.values()):
            raise NotImplementedError("the reference has no derivative")
        weights = {name: moved(each).to(ends[name].dtype) for name, each in wide_incoming.items()}
        found = gradients(ends, weights, leaves)
        return {n: torch.zeros_like(leaves[n]) if g is None else g for n, g in found.items()}

    wide_inputs, wide_incoming = _wide(inputs), _wide(incoming)
    right, nudged = run(0), [run(nudge) for _ in range(_NUDGES)]
    expected = {}
    for name, values in right.items():
        change = (
            torch.stack([distance(each[name], values) for each in nudged]).amax(0) * eps / nudge
        )
        expected[name] = _bounded(values, 2 * eps * values.abs(), 6 * change, inputs[name].dtype)
    return expected


def by_differences(
    reference: Reference, inputs: Tensors, wanted: Collection[str], incoming: Tensors
) -> dict[str, Expected]:
    """For a reference that autograd cannot see through. It makes two calls for each element."""
    wide, weights = _wide(inputs), _wide(incoming)

    def flat(arguments: Tensors) -> torch.Tensor:
        ends = ends_of(reference(arguments))
        return torch.cat([(ends[name] * weights[name]).reshape(-1) for name in weights])

    centre, expected = flat(wide), {}
    for name in wanted:
        eps = max(_coarsest_eps(inputs, [name], incoming), _DIFFERENCE_ERROR)
        values, terms, jumps = (torch.zeros_like(wide[name]) for _ in range(3))
        for place in range(values.numel()):
            step = torch.zeros_like(values)
            step.view(-1)[place] = _STEP
            ahead, behind = (
                (flat(wide | {name: wide[name] + s * step}) - centre) / (s * _STEP) for s in (1, -1)
            )
            values.view(-1)[place] = (ahead + behind).sum() / 2
            terms.view(-1)[place] = (ahead + behind).abs().sum() / 2
            jumps.view(-1)[place] = (ahead - behind).abs().sum()
        expected[name] = _bounded(values, jumps, 16 * eps * terms, inputs[name].dtype)
    return expected


def _coarsest_eps(inputs: Tensors, wanted: Collection[str], incoming: Tensors) -> float:
    """A gradient is worked out in the result's dtype, and then cast to its input's."""
    tensors = (*(inputs[name] for name in wanted), *incoming.values())
    return max(torch.finfo(each.dtype).eps for each in tensors)


def _wide(tensors: Tensors) -> dict[str, torch.Tensor]:
    return {name: widened(each).cpu().contiguous() for name, each in tensors.items()}


def _bounded(
    values: torch.Tensor, own: torch.Tensor, rounding: torch.Tensor, dtype: torch.dtype
) -> Expected:
    """An element whose estimate of `rounding` came out small by chance gets a typical one."""
    typical = rounding.nan_to_num(0, 0).median() if rounding.numel() else 0
    bounds = own + rounding.clamp(min=typical) + torch.finfo(dtype).tiny
    return Expected(values, bounds.nan_to_num(torch.inf, torch.inf))
