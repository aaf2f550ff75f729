"""Ways to lay a shape out in a storage. Each gives strides and an offset."""

import itertools
import math
from collections.abc import Callable, Sequence

from atenport._engine.cases.model import Shape, View

Layout = Callable[[Shape], tuple[Shape, int]]


def strides_in_order(shape: Sequence[int], slowest_first: Sequence[int]) -> Shape:
    strides = [0] * len(shape)
    stride = 1
    for dim in reversed(slowest_first):
        strides[dim] = stride
        stride *= max(shape[dim], 1)
    return tuple(strides)


def contiguous(shape: Shape) -> tuple[Shape, int]:
    return strides_in_order(shape, range(len(shape))), 0


def transposed(shape: Shape) -> tuple[Shape, int]:
    order = list(range(len(shape)))
    return strides_in_order(shape, order[:-2] + order[-2:][::-1]), 0


def channels_last(shape: Shape) -> tuple[Shape, int]:
    order = list(range(len(shape)))
    return strides_in_order(shape, order[:1] + order[2:] + order[1:2]), 0


def heads(shape: Shape) -> tuple[Shape, int]:
    """As attention leaves them: the second and third dims have changed places."""
    order = list(range(len(shape)))
    return strides_in_order(shape, order[:1] + order[2:3] + order[1:2] + order[3:]), 0


def permuted(number: int) -> Layout:
    """The `number`-th order of the dims, counting round."""

    def layout(shape: Shape) -> tuple[Shape, int]:
        orders = itertools.permutations(range(len(shape)))
        order = next(itertools.islice(orders, number % math.factorial(len(shape)), None))
        return strides_in_order(shape, order), 0

    return layout


def sliced(dim: int, step: int = 1, margin: int = 0, base: Layout = contiguous) -> Layout:
    """Like `x[margin:-margin:step]` along `dim`."""

    def layout(shape: Shape) -> tuple[Shape, int]:
        if not shape:
            return (), margin
        axis = dim % len(shape)
        whole = tuple(n * step + 2 * margin if d == axis else n for d, n in enumerate(shape))
        strides, offset = base(whole)
        stepped = tuple(s * step if d == axis else s for d, s in enumerate(strides))
        return stepped, offset + margin * strides[axis]

    return layout


def shifted(offset: int, base: Layout = contiguous) -> Layout:
    return lambda shape: (base(shape)[0], offset)


def expanded(*dims: int) -> Layout:
    """Zero strides along `dims`, or along all of them if none is named."""

    def layout(shape: Shape) -> tuple[Shape, int]:
        axes = {dim % len(shape) for dim in dims} if dims and shape else range(len(shape))
        strides, _ = contiguous(tuple(1 if d in axes else n for d, n in enumerate(shape)))
        return tuple(0 if d in axes else s for d, s in enumerate(strides)), 0

    return layout


def odd_unit_strides(shape: Shape) -> tuple[Shape, int]:
    """Contiguous, but for the strides of size-1 dims, which mean nothing."""
    strides, _ = contiguous(shape)
    return tuple((0, 7, 101)[d % 3] if shape[d] == 1 else s for d, s in enumerate(strides)), 0


def reaching(limit: int, dim: int) -> Layout:
    """Stretches one dim, as little as takes its last offset past `limit`."""

    def layout(shape: Shape) -> tuple[Shape, int]:
        axes = [d for d, size in enumerate(shape) if size > 1]
        if not axes:
            return contiguous(shape)
        axis = axes[dim % len(axes)]
        strides = list(strides_in_order(shape, sorted(range(len(shape)), key=lambda d: d != axis)))
        strides[axis] = limit // (shape[axis] - 1) + 5
        return tuple(strides), 0

    return layout


def tight_strides(view: View, step: int = 1) -> Shape:
    """The smallest strides with the same order and the same zeros."""
    sizes = [size if stride else 1 for size, stride in zip(view.shape, view.strides, strict=True)]
    order = sorted(range(len(sizes)), key=lambda dim: -view.strides[dim])
    tight = strides_in_order(sizes, order)
    return tuple(new * step if old else 0 for new, old in zip(tight, view.strides, strict=True))


def placement(shape: Shape, strides: Shape, offset: int) -> tuple[Shape, int]:
    """Equal for two layouts that put each element in the same place."""
    return tuple(stride * (size > 1) for size, stride in zip(shape, strides, strict=True)), offset


WRITABLE: dict[str, Layout] = {
    "transposed": transposed,
    "channels-last": channels_last,
    "reversed": permuted(-1),
    "stepped": sliced(-1, step=2),
    "stepped-rows": sliced(-2, step=3),
    "stepped-batches": sliced(0, step=2),
    "narrowed": sliced(-1, margin=1),
    "narrowed-transposed": sliced(-2, margin=1, base=transposed),
    "offset": shifted(5),
    "odd-unit-strides": odd_unit_strides,
}
READABLE: dict[str, Layout] = {
    **WRITABLE,
    "expanded": expanded(),
    "expanded-columns": expanded(-1),
    "expanded-rows": expanded(-2),
    "expanded-batches": expanded(0),
}
BY_NAME: dict[str, Layout] = {"contiguous": contiguous, **READABLE}
# In a benchmark row, these two give the tensor a smaller shape, to be broadcast.
BROADCASTS: dict[str, Callable[[Shape], Shape]] = {
    "row": lambda shape: shape[-1:],
    "column": lambda shape: (*shape[:-1], 1),
}
NAMED: dict[str, Layout] = {"contiguous": contiguous, **WRITABLE, "heads": heads}
BENCHMARK_LAYOUTS = (*NAMED, *BROADCASTS)
