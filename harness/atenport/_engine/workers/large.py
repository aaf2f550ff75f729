"""The memory of a case that is too large for the host to keep an image of.

It is filled on its device, between guard bands. Afterwards its contents are made again, piece by
piece, and compared with what is there.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch

from atenport._engine.cases.contents import Contents, turn_of
from atenport._engine.cases.model import POISONS, Case, View
from atenport._engine.problems import Problem
from atenport._engine.rules import Rules
from atenport._engine.workers.memory import change_of, stray_write
from atenport._engine.workers.tensors import array_over, as_bytes, same_bits, views_onto

_PIECE_BYTES = {"cpu": 1 << 20, "cuda": 1 << 28}
_WORDS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.int64}


class _Storage:
    """`contents` is None for one that holds only poison."""

    def __init__(self, size: int, item_size: int, contents: Contents | None, poison: int) -> None:
        self.size, self.item_size, self.contents, self.poison = size, item_size, contents, poison

    def allocate(self, device: torch.device, guard_bytes: int) -> None:
        size = self.size * self.item_size + 2 * guard_bytes
        self.buffer = torch.empty(size, dtype=torch.uint8, device=device)
        self.inner = self.buffer[guard_bytes : len(self.buffer) - guard_bytes]
        self.bands = self.buffer[:guard_bytes], self.buffer[len(self.buffer) - guard_bytes :]
        for band in self.bands:
            band.fill_(self.poison)
        length = len(self.contents.table) if self.contents else 1
        self._block_bytes = length * self.item_size
        self._piece_bytes = max(_PIECE_BYTES[device.type] // self._block_bytes, 1)
        self._piece_bytes *= self._block_bytes
        for start in range(0, len(self.inner), self._piece_bytes):
            place, piece = self.inner[start : start + self._piece_bytes], self._piece(start)
            if place.is_cpu:
                array_over(place)[:] = piece.numpy()  # Torch would wake its threads for this.
            else:
                place.copy_(piece)

    def _piece(self, start: int) -> torch.Tensor:
        """The bytes that belong from `start` on."""
        count, device = min(self._piece_bytes, len(self.inner) - start), self.inner.device
        first, last = start // self.item_size, (start + count) // self.item_size
        if device.type == "cpu" or count <= _PIECE_BYTES["cpu"]:
            if self.contents:
                return as_bytes(self.contents.line(first, last)).to(device)
            return as_bytes(np.full(count, self.poison, np.uint8)).to(device)
        if self.contents is None:
            return torch.full((count,), self.poison, dtype=torch.uint8, device=device)
        length, rows = len(self.contents.table), self._turned_tables
        blocks = torch.arange(first // length, -(-last // length), device=device)
        piece = rows.index_select(0, turn_of(blocks, len(rows))).view(torch.uint8).view(-1)[:count]
        for place in (place for place in self.contents.spikes if first <= place < last):
            spike = as_bytes(self.contents.line(place, place + 1))
            piece[(place - first) * self.item_size :][: self.item_size] = spike
        return piece

    @cached_property
    def _turned_tables(self) -> torch.Tensor:
        assert self.contents
        twice = as_bytes(self.contents.table).to(self.inner.device).repeat(2)
        count = len(self.contents.table) if self.contents.turns else 1
        rows = twice.unfold(0, self._block_bytes, self.item_size)[:count].contiguous()
        return rows.view(_WORDS[self.item_size])

    def changed(self) -> torch.Tensor | None:
        """A mark for each element that is not as it was. None if all are."""
        marks = None
        for start in range(0, len(self.inner), self._piece_bytes):
            now, before = self.inner[start : start + self._piece_bytes], self._piece(start)
            if not same_bits(now, before):
                if marks is None:
                    marks = torch.zeros(self.size, dtype=torch.bool, device=now.device)
                word = _WORDS[self.item_size]
                differs = now.view(word) != before.view(word)
                own = differs[::2] | differs[1::2] if self.item_size == 16 else differs
                marks[start // self.item_size :][: len(own)] = own
        return marks

    def broken_bands(self) -> Iterator[tuple[int, tuple[int, int]]]:
        """For each band that was written, how many elements, and the first and last offset."""
        for band, origin in zip(self.bands, (-len(self.bands[0]), len(self.inner)), strict=True):
            places = ((band != self.poison).nonzero() + origin) // self.item_size
            if len(places):
                yield len(places.unique()), (int(places[0]), int(places[-1]))


class LargeMemory:
    def __init__(self, case: Case, rules: Rules, device: torch.device, guard_bytes: int) -> None:
        self.case, self.rules, self._storages = case, rules, []
        for index, recipe in enumerate(case.storages):
            contents, users = rules.contents(index), case.users[index]
            known = None if rules.blank.issuperset(users) else contents
            storage = _Storage(recipe.size, contents.table.itemsize, known, POISONS[case.poison])
            # A slice of a storage cannot grow, so one that may goes without bands.
            bands = guard_bytes if rules.growable.isdisjoint(users) else 0
            storage.allocate(torch.device("cpu") if recipe.on_cpu else device, bands)
            self._storages.append(storage)
        self.buffers = [storage.buffer for storage in self._storages]
        self.tensors: dict[str, Any] = views_onto(case, list(map(_own_storage, self._storages)))

    def damage(self, refused: bool, reframed: set[str]) -> Iterator[Problem]:
        written, resized = self.rules.written, self.rules.growable & reframed
        for index, storage in enumerate(self._storages):
            views = {name: self.case.tensors[name] for name in self.case.users[index]}
            recipe, first_name = self.case.storages[index], next(iter(views))
            for count, ends in storage.broken_bands():
                yield stray_write(first_name, count, ends, recipe)
            targets = [view for name, view in views.items() if name in written]
            may_all_change = any(v.is_dense and v.numel == recipe.size for v in targets)
            if not resized.isdisjoint(views) or (may_all_change and not refused):
                continue
            if (changed := storage.changed()) is None:
                continue
            for name in sorted(views, key=lambda name: name not in written):
                own = _part(changed, views[name])
                if (refused or name not in written) and (count := int(own.count_nonzero())):
                    yield change_of(name, count, name in written)
                own.fill_(False)
            if count := int(changed.count_nonzero()):
                first = int(changed.view(torch.uint8).argmax())
                yield stray_write(first_name, count, (first, first), recipe)


def _own_storage(storage: _Storage) -> torch.UntypedStorage:
    whole, start = storage.inner.untyped_storage(), int(storage.inner.storage_offset())
    return whole[start : start + len(storage.inner)] if start else whole


def _part(marks: torch.Tensor, view: View) -> torch.Tensor:
    return marks.as_strided(view.shape, view.strides, view.offset)


def filled_tensors(case: Case, rules: Rules, device: torch.device) -> dict[str, Any]:
    """A case's tensors as torch would allocate them, with no guards."""
    return LargeMemory(case, rules, device, 0).tensors
