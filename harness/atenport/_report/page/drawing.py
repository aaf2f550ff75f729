"""The geometry of a finding's picture, in pixels."""

import math
import re
from dataclasses import dataclass

from atenport._engine.picture import NO_TENSOR, PARTLY_WRONG, RIGHT, WRONG, Picture

_STATES = {RIGHT: "right", WRONG: "wrong", PARTLY_WRONG: "partly-wrong", NO_TENSOR: "no-tensor"}
_CELL_SIZES = (9, 26)
_ROOM = (432, 216)
_LETTER = 6.2  # The width of one in a label.
_LINE = 13


@dataclass(frozen=True)
class Drawing:
    ranges: str  # Of the indices that are shown.
    cell: int
    width: int
    height: int
    margin: int  # For the rows' labels.
    paths: dict[str, str]  # By state, in units of one cell.
    column_labels: list[tuple[float, str]]
    row_labels: list[tuple[float, str]]


def drawing(picture: Picture) -> Drawing:
    down, along = len(picture.rows), len(picture.rows[0])
    cell = max(min(_ROOM[0] // along, _ROOM[1] // down, _CELL_SIZES[1]), _CELL_SIZES[0])
    paths = {
        state: "".join(
            f"M{run.start()} {y}h{len(run[0])}v1h-{len(run[0])}z"
            for y, row in enumerate(picture.rows)
            for run in re.finditer(f"{re.escape(mark)}+", row)
        )
        for mark, state in _STATES.items()
    }
    first = picture.origin[-1] if picture.origin else 0
    columns = [str(first + x * picture.step[1]) for x in range(along)] if picture.shape else []
    rows = [_leading_index(picture, y * picture.step[0]) for y in range(down)]
    extents = zip(picture.origin, picture.shape, strict=True)
    return Drawing(
        ", ".join(f"{start}:{start + size}" for start, size in extents),
        cell,
        along * cell,
        down * cell,
        math.ceil(_LETTER * max(map(len, rows))) + 8,
        {state: path for state, path in paths.items() if path},
        _spaced(columns, cell, _LETTER * (max(map(len, columns), default=0) + 1)),
        _spaced(rows, cell, _LINE),
    )


def _leading_index(picture: Picture, row: int) -> str:
    index: list[int] = []
    for size, start in zip(picture.shape[-2::-1], picture.origin[-2::-1], strict=True):
        row, place = divmod(row, size)
        index.insert(0, start + place)
    return ",".join(map(str, index))


def _spaced(labels: list[str], cell: int, room: float) -> list[tuple[float, str]]:
    every = math.ceil(room / cell)
    return [((at + 0.5) * cell, label) for at, label in enumerate(labels) if not at % every]
