"""What a storage holds at each place.

A short table fills one block after another. Each block turns it by an amount of its own, so the
values have no period, and yet every block has the table's sum, product and share of true values.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from atenport._engine.cases import values
from atenport._engine.cases.model import View
from atenport._engine.cases.values import Array

_DENSE_ENOUGH = 8  # Places for each element, up to which making all of them beats picking.


def turn_of(block: Any, length: int) -> Any:
    """Takes arrays and tensors alike. A saved case depends on this formula."""
    mixed = block * block % 2147483647 * 1103515245 % 2147483647
    return mixed * mixed % 2147483647 % length


@dataclass(frozen=True)
class Contents:
    table: Array
    turns: bool = False
    spikes: tuple[int, ...] = ()  # The places that hold `spike` instead.
    spike: Array | None = None

    def as_stored(self, dtype: str) -> Self:
        """The same with the bytes that torch stores, as opaque words."""

        def words(array: Array) -> Array:
            stored = values.to_memory(array, dtype)
            return stored.view(values.word_type(stored.itemsize))

        spike = None if self.spike is None else words(self.spike)
        return replace(self, table=words(self.table), spike=spike)

    @cached_property
    def _turned_tables(self) -> Array:
        return sliding_window_view(np.concatenate([self.table, self.table]), len(self.table))

    def line(self, start: int, stop: int) -> Array:
        """The values from one place up to another. They may be shared, so they are read-only."""
        table, length = self.table, len(self.table)
        if stop <= length and not self.spikes:
            return table[start:stop]
        blocks = np.arange(start // length, -(-stop // length))
        line = self._turned_tables[turn_of(blocks, length) * self.turns].reshape(-1)
        line = line[start % length :][: stop - start]
        if inside := [place - start for place in self.spikes if start <= place < stop]:
            line[inside] = self.spike
        return np.asarray(line)

    def of(self, view: View) -> Array:
        """The view's elements, before any lazy conjugation or negation."""
        length = len(self.table)
        if 0 < view.end - view.offset <= max(length, _DENSE_ENOUGH * view.numel):
            return values.strided(self.line(view.offset, view.end), view, 0)
        places = values.positions(view)
        found = self.table[(places + turn_of(places // length, length) * self.turns) % length]
        if self.spikes and self.spike is not None:
            found = np.where(np.isin(places, self.spikes), self.spike[0], found)
        return np.asarray(found)


def holding(view: View, elements: Array, table: Array | None = None) -> Array:
    """A table as long as the storage, in which the view has these elements."""
    table = np.zeros(max(view.end, 1), elements.dtype) if table is None else table
    values.strided(table, view, view.offset)[...] = elements
    return table


def repeating(table: Array, view: View) -> Array:
    """The elements of a view onto a table that merely repeats. It costs little at any size."""
    steps = [stride % len(table) for stride in view.strides]
    length = 1 + sum(max(size - 1, 0) * step for size, step in zip(view.shape, steps, strict=True))
    line = np.resize(np.roll(table, -view.offset), length)
    return as_strided(line, view.shape, [step * line.itemsize for step in steps], writeable=False)
