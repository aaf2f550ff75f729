"""ATen's topk is the truth. These are its first calls, and its large ones."""

import math
from typing import Any

import torch

import atenport

_CHUNK = 1 << 26
_PERIOD = 1_000_003  # Integers repeat, since drawing those of a huge call would take longest.


def examples() -> list[Any]:
    return [
        (torch.randn(5, 40), 3),
        atenport.example(torch.randn(24, 2, 16), 7, 0, largest=False),
    ]


def scores(shape: tuple[int, ...], dtype: torch.dtype, k: int, dim: int = -1) -> tuple[Any, ...]:
    if dtype.is_floating_point:
        return torch.randn(shape, dtype=dtype), k, dim
    count, drawn = math.prod(shape), torch.randint(100, (_PERIOD,), dtype=dtype)
    return drawn.repeat(count // _PERIOD + 1)[:count].view(shape), k, dim


def rising(shape: tuple[int, ...], dtype: torch.dtype, k: int) -> tuple[Any, ...]:
    """The worst order for a selection that drops what is under the best so far."""
    return scores(shape, dtype, k)[0].sort().values, k, -1


def spiked(shape: tuple[int, ...], dtype: torch.dtype, k: int, dim: int = -1) -> tuple[Any, ...]:
    """Each slice has its best elements near its end."""
    values = scores(shape, dtype, k)[0]
    values.narrow(dim, -3 * k, 3 * k).add_(20)
    return values, k, dim


def topk_verify(results: list[torch.Tensor], x: torch.Tensor, k: int, dim: int) -> None:
    """In pieces, and with any order among ties."""
    values, indices = results
    assert torch.equal(x.gather(dim, indices), values), "an index does not hold its value"
    assert indices.sort(dim).values.diff(dim=dim).all(), "an index repeats"
    step = max(_CHUNK * x.size(dim) // x.numel(), 4 * k)
    best = [piece.topk(min(k, piece.size(dim)), dim).values for piece in x.split(step, dim)]
    assert torch.equal(torch.cat(best, dim).topk(k, dim).values, values), "these are not the best"
