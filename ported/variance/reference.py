"""The calls that var is checked and timed on. ATen's own op is the truth."""

import math
from typing import Any

import torch

import atenport

_PIECE = 1 << 21
_DRAWN = (1 << 26) + 15  # A prime, so that an offset which wraps meets other values.


def examples() -> list[Any]:
    """Rows in several runs, and columns in several lines. Parity also varies each dim argument."""
    return [
        atenport.example(torch.randn(5, 6, 36), [0, 2]),
        atenport.example(torch.randn(3, 10, 12), [1], correction=0, keepdim=True),
    ]


def _normal(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    """Drawing billions takes a CPU minutes, so the first values come again at other scales."""
    first, *others = (values := torch.empty(shape, dtype=dtype)).view(-1).split(_DRAWN)
    first.normal_()
    for number, piece in enumerate(others):
        torch.mul(first[: len(piece)], 1 + number % 7 / 4, out=piece)
    return values


def over_dims(shape: tuple[int, ...], dtype: torch.dtype, kept: int | None = None) -> Any:
    """All dims but one are reduced."""
    values = _normal(shape, dtype)
    values.view(-1)[-values.numel() // 4096 :] *= 16  # So that the last values count.
    return atenport.example(values, [dim for dim in range(len(shape)) if dim != kept])


def along(shape: tuple[int, ...], dtype: torch.dtype, dim: int) -> Any:
    return atenport.example(_normal(shape, dtype), [dim])


def var_verify(results: list[torch.Tensor], input: torch.Tensor, dim: list[int]) -> None:
    """Two passes in float64, piece by piece."""
    longest = max(dim, key=input.size)
    pieces = input.split(max(_PIECE * input.size(longest) // input.numel(), 1), longest)
    count = math.prod(map(input.size, dim))
    mean = sum(piece.double().sum(dim, keepdim=True) for piece in pieces) / count
    squares = sum((piece.double() - mean).square_().sum(dim) for piece in pieces)
    tolerance = torch.finfo(input.dtype).eps * (1 if input.itemsize == 2 else 32)
    torch.testing.assert_close(results[0].double(), squares / (count - 1), rtol=tolerance, atol=0)
