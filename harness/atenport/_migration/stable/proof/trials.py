"""Variations of a recorded call that show what its results' sizes depend on."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

_MIXED_TRIALS = 12
_MAX_ELEMENTS = 1 << 24
_REFILLS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "zeros": torch.zeros_like,
    "other values": lambda x: torch.randn_like(x) if x.is_floating_point() else x,
    "larger values": lambda x: (x.abs() + 1) * 9 if x.is_floating_point() else x,
}
# The sizes and numbers stay as recorded, so the call is as valid as that one.
SAFE = ("recorded", "values", "layout", "flag")


@dataclass
class Variant:
    change: str
    edits: dict[str, Callable[[Any], Any]] = field(default_factory=dict)  # By argument.


def variants(leaves: dict[str, Any]) -> Iterator[Variant]:
    """Those that may be invalid, and so harm the process, come last."""
    tensors = {name: x for name, x in leaves.items() if isinstance(x, torch.Tensor)}
    floats = [name for name, x in tensors.items() if x.is_floating_point()]
    integers = {name: x for name, x in leaves.items() if type(x) is int}
    for refill in _REFILLS.values():
        yield Variant("values", dict.fromkeys(floats, refill))
    for name in tensors:
        yield Variant("values", {name: torch.zeros_like})
    for names in (tensors, *([name] for name in tensors)):
        yield Variant("layout", dict.fromkeys(names, _reversed_in_memory))
    for names in (floats, *([name] for name in floats)):
        yield Variant("dtype", dict.fromkeys(names, _other_width))

    sizes = sorted({size for x in tensors.values() for size in x.shape})

    def varied(grown: dict[int, int], added: dict[str, int]) -> Variant:
        edits = {n: _resizing([grown.get(s, s) for s in x.shape]) for n, x in tensors.items()}
        return Variant("sizes", edits | {name: step.__add__ for name, step in added.items()})

    for size in sizes:
        yield from (varied({size: new}, {}) for new in (size + 1, 2 * size + 3))
        alike = [name for name, value in integers.items() if value == size]
        yield from [varied({size: size + 1}, dict.fromkeys(alike, 1))] if alike else ()
    for name, value in leaves.items():
        if type(value) is bool:
            yield Variant("flag", {name: lambda flag: not flag})
        elif type(value) is float:
            yield from (Variant("numbers", {name: factor.__mul__}) for factor in (0.25, 4.0))
        elif type(value) is int:
            yield from (varied({}, {name: step}) for step in (1, 2, max(sizes, default=0) + 1))
    apart = {size: size + rank for rank, size in enumerate(sizes, 2)}
    yield from (varied(apart, {name: 2 * max(apart.values(), default=1)}) for name in integers)
    draw = random.Random(0)
    for _ in range(_MIXED_TRIALS):
        grown = {size: size + draw.choice((0, 0, 3, 8, 13)) for size in sizes}
        yield varied(grown, {name: draw.choice((0, 0, 1, 2)) for name in integers})
    for name, x in tensors.items():
        for dim in range(x.dim()):
            shape = [size + 2 * (d == dim) for d, size in enumerate(x.shape)]
            yield Variant("one size", {name: _resizing(shape)})
    yield Variant("rank", dict.fromkeys(floats, lambda x: torch.stack([x, x])))


def _reversed_in_memory(x: torch.Tensor) -> torch.Tensor:
    order = list(reversed(range(x.dim())))
    return x.permute(order).contiguous().permute(order)


def _other_width(x: torch.Tensor) -> torch.Tensor:
    return x.float() if x.dtype == torch.float64 else x.double()


def _resizing(shape: list[int]) -> Callable[[Any], Any]:
    def resized(x: torch.Tensor) -> torch.Tensor:
        """Each dim repeats its slices, so that a row of indices or a box stays whole."""
        if torch.Size(shape).numel() > _MAX_ELEMENTS:
            raise MemoryError
        for dim, size in enumerate(shape):
            x = x.index_select(dim, torch.arange(size, device=x.device) % max(x.size(dim), 1))
        return x

    return resized
