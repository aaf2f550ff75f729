"""Compares a tensor with the right values and their bounds."""

from typing import Any

import torch

from atenport._engine.picture import picture_of_tensor
from atenport._engine.problems import WrongElement, wrong_element
from atenport._engine.recordings.portable import widened


def worst_element(
    of: str, found: Any, expected: Any, errors: torch.Tensor, bounds: torch.Tensor
) -> WrongElement:
    """`errors` are multiples of the bounds, and some are over 1."""
    index = (
        tuple(map(int, torch.unravel_index(errors.argmax(), errors.shape))) if errors.dim() else ()
    )
    wrong, right = (errors > 1).cpu().numpy(), widened(expected)
    dtype = found.dtype if isinstance(found, torch.Tensor) else torch.float32
    roundoff = 0.0
    if dtype.is_floating_point or dtype.is_complex:
        roundoff = torch.finfo(dtype).eps * float(right.abs().nan_to_num(0, 0).max())
    return wrong_element(
        index,
        right[index].item(),
        widened(found)[index].item(),
        float(bounds[index]) or 0,
        (int(wrong.sum()), wrong.size),
        picture_of_tensor(of, wrong),
        roundoff,
    )


def form_of(value: Any) -> str:
    """As a finding's script spells it."""
    if isinstance(value, torch.Tensor):
        return f"({tuple(value.shape)}, {value.dtype}, {value.device.type!r})"
    return "float" if isinstance(value, float) else repr(value)
