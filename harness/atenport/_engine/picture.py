"""A small map of where a tensor, or the memory around it, is wrong."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from atenport._engine.cases.model import Shape
from atenport._engine.cases.values import Array

RIGHT, WRONG, PARTLY_WRONG, NO_TENSOR = ".x+_"
_MAX_CELLS = (24, 48)
_MARGIN = 2  # Of untouched memory, on each side of a storage.

_Step = Annotated[int, Meta(ge=1)]


class Picture(Struct, frozen=True):
    """The last dim runs along each row, and all the others down the rows."""

    of: str
    shape: Shape  # Of the part that is shown.
    origin: tuple[int, ...]  # The index of that part's first element.
    step: tuple[_Step, _Step]  # How many rows and columns of elements one cell stands for.
    rows: tuple[str, ...]  # A character for each cell.

    def __post_init__(self) -> None:
        widths = set(map(len, self.rows))
        if len(widths) != 1 or 0 in (*widths, *self.shape) or len(self.origin) != len(self.shape):
            raise ValueError("the picture is empty or ragged")


def picture_of_tensor(of: str, wrong: Array) -> Picture:
    return _picture(of, wrong, np.True_, (0,) * wrong.ndim)


def picture_of_memory(of: str, stray: Array, owned: Array, first: int) -> Picture:
    """`stray` marks writes outside the `owned` elements. Both start at the offset `first`."""
    marked = np.flatnonzero(stray | owned)
    start = max(int(marked[0]) - _MARGIN, 0)
    part = slice(start, marked[-1] + 1 + _MARGIN)
    return _picture(of, stray[part], owned[part], (first + start,))


def _picture(of: str, wrong: Array, owned: Array | np.bool_, origin: tuple[int, ...]) -> Picture:
    flat = np.reshape(wrong, (-1, wrong.shape[-1] if wrong.ndim else 1))
    down, along = (-(-size // most) for size, most in zip(flat.shape, _MAX_CELLS, strict=True))

    def cells(join: np.ufunc, marks: Array) -> Array:
        rows = join.reduceat(marks, range(0, flat.shape[0], down), axis=0)
        return np.asarray(join.reduceat(rows, range(0, flat.shape[1], along), axis=1))

    marks = np.select(
        [
            cells(np.logical_and, flat),
            cells(np.logical_or, flat),
            cells(np.logical_or, np.broadcast_to(owned, flat.shape)),
        ],
        [WRONG, PARTLY_WRONG, RIGHT],
        NO_TENSOR,
    )
    return Picture(of, wrong.shape, origin, (down, along), tuple(map("".join, marks.tolist())))
