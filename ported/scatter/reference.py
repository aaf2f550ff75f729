"""ATen is the truth. These are the first calls of gather and scatter_add, and the large ones."""

import math
from typing import Any

import torch

Shape = tuple[int, ...]
Call = tuple[Any, ...]

_PIECE = 1 << 26
_PERIOD = 1_000_003  # Integers repeat, since drawing those of a huge call would take longest.


def gather_examples() -> list[Call]:
    return [
        (torch.randn(5, 40), 1, torch.randint(40, (5, 33))),
        (torch.randn(9, 3, 16), 0, torch.randint(9, (12, 3, 16))),
    ]


def scatter_add_examples() -> list[Call]:
    return [(*call, torch.randn(call[2].shape)) for call in gather_examples()]


def _values(shape: Shape, dtype: torch.dtype) -> torch.Tensor:
    if dtype.is_floating_point or dtype.is_complex:
        return torch.randn(shape, dtype=dtype)
    count, drawn = (
        math.prod(shape),
        torch.randint(2 if dtype == torch.bool else 100, (_PERIOD,), dtype=dtype),
    )
    return drawn.repeat(count // _PERIOD + 1)[:count].view(shape)


def _drawn(shape: Shape, bins: int, is_sorted: bool, is_skewed: bool) -> torch.Tensor:
    """In a skewed one, a bin's share falls with its number, as a word's does with its rank."""
    index = (bins ** torch.rand(shape)).long() - 1 if is_skewed else torch.randint(bins, shape)
    return index.sort().values if is_sorted else index


def lookup(
    shape: Shape,
    dtype: torch.dtype,
    dim: int,
    bins: int,
    is_expanded: bool = False,
    is_sorted: bool = False,
    is_skewed: bool = False,
) -> Call:
    """`shape` is the index's. An expanded one has the same index for all of a slice."""
    sizes = [size if d == dim or not is_expanded else 1 for d, size in enumerate(shape)]
    index = _drawn(tuple(sizes), bins, is_sorted, is_skewed).expand(shape)
    return _values((*shape[:dim], bins, *shape[dim + 1 :]), dtype), dim, index


def terms(shape: Shape, dtype: torch.dtype, **options: Any) -> Call:
    return *lookup(shape, dtype, **options), _values(shape, dtype)


def lookup_by_one_line(shape: Shape, dtype: torch.dtype, bins: int) -> Call:
    """All rows of the index are one in memory, which a huge one would not fit otherwise."""
    return _values((shape[0], bins), dtype), 1, torch.randint(bins, shape[1:]).expand(shape)


def terms_by_one_line(shape: Shape, dtype: torch.dtype, bins: int) -> Call:
    return *lookup_by_one_line(shape, dtype, bins), _values(shape, dtype)


def lookup_of_few(shape: Shape, dtype: torch.dtype) -> Call:
    """`shape` is that of the bins. Some indices name the last of them."""
    index = torch.randint(shape[0], (100_000,))
    index[:5] = torch.arange(shape[0] - 5, shape[0])
    return _values(shape, dtype), 0, index


def terms_for_few(shape: Shape, dtype: torch.dtype) -> Call:
    x, dim, index = lookup_of_few(shape, dtype)
    return x, dim, index, _values(tuple(index.shape), dtype)


def _index_bytes(index: torch.Tensor) -> int:
    return index.untyped_storage().nbytes()


def gather_bytes_moved(x: torch.Tensor, dim: int, index: torch.Tensor) -> tuple[int, int]:
    written = index.numel() * x.itemsize
    return _index_bytes(index) + min(x.nbytes, written), written


def scatter_add_verify(
    results: list[torch.Tensor], x: torch.Tensor, dim: int, index: torch.Tensor, src: torch.Tensor
) -> None:
    """Atomics round at each term, in any order, so the errors add up as a random walk does."""
    [found] = results
    if not (x.is_floating_point() or x.is_complex()):
        right = x.scatter_add(dim, index, src)
        pieces = (each.view(-1).split(_PIECE) for each in (found, right))
        assert all(map(torch.equal, *pieces)), "a sum is wrong"
        return
    wide = torch.complex128 if x.is_complex() else torch.float64
    right = x.to(wide).scatter_add_(dim, index, src.to(wide))
    squares = x.abs().double().square().scatter_add_(dim, index, src.abs().double().square())
    counts = torch.ones_like(squares).scatter_add_(dim, index, squares.new_ones(()).expand_as(src))
    bound = 3 * torch.finfo(x.dtype).eps * (squares * counts).sqrt()
    assert ((found.to(wide) - right).abs() <= bound).all(), "a sum is wrong"
