"""A case's storages as real memory, with poison wherever no input lies and in a guard band on each
side. Afterwards, any byte that changed outside the written tensor is a fault."""

import ctypes
import mmap
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch

from atenport._base.dtypes import ITEM_SIZES
from atenport._engine.cases import values
from atenport._engine.cases.model import POISONS, Case, Storage, View
from atenport._engine.cases.values import Array
from atenport._engine.picture import Picture, picture_of_memory, picture_of_tensor
from atenport._engine.problems import Problem
from atenport._engine.rules import Rules
from atenport._engine.workers.tensors import array_over, as_bytes, views_onto

GUARD_BYTES = 8192  # A multiple of 512, so that a storage is aligned as torch would align it.
_MAX_FENCE = 1 << 30
_mprotect = ctypes.CDLL(None).mprotect
_SPARSE_ABOVE = 1 << 24
_MAP_NORESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)


def _fenced(size: int, reach: int) -> torch.Tensor:
    """Memory followed by pages that fault, so that a stray write cannot corrupt the worker itself.

    Pages that are never touched cost nothing.
    """
    usable = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    fence = min(reach, _MAX_FENCE) + mmap.PAGESIZE
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
    whole = torch.frombuffer(mmap.mmap(-1, usable + fence, flags), dtype=torch.uint8)
    _mprotect(ctypes.c_void_p(whole.data_ptr() + usable), ctypes.c_size_t(fence), 0)
    return whole[:size]


class Image:
    """What one storage holds before the call. Of a vast one, only the parts that views touch."""

    def __init__(self, case: Case, index: int, rules: Rules, guard_bytes: int) -> None:
        self.storage = storage = case.storages[index]
        self.views = {name: case.tensors[name] for name in case.users[index]}
        contents = rules.contents(index)
        self.item_size = contents.table.itemsize
        # A slice of a storage cannot grow, so one that may has a band only behind it.
        self.may_grow = not rules.growable.isdisjoint(self.views)
        behind = 0 if self.may_grow and not storage.size else guard_bytes // self.item_size
        self.guard = 0 if self.may_grow else behind
        self.length = self.guard + storage.size + behind
        self.watched: Array | None = None
        if storage.size > _SPARSE_ABOVE:
            places = [values.positions(view).reshape(-1) for view in self.views.values()]
            near = np.concatenate(places)[:, None] + self.guard + np.arange(-2, 3)
            self.watched = np.unique(np.clip(near, 0, self.length - 1))
        count = self.length if self.watched is None else len(self.watched)
        self.data = np.full(count * self.item_size, POISONS[case.poison], np.uint8)
        elements = self.data.view(contents.table.dtype)
        for name, view in self.views.items():
            if name not in rules.blank:
                self.put(elements, name, contents.of(view))
        # How far a kernel can stray by pairing the wrong stride with an index.
        views = [view for name, view in self.views.items() if name in rules.written]
        self.reach = max((view.numel * max(view.strides, default=1) for view in views), default=0)

    def get(self, cells: Array, name: str) -> Array:
        """A tensor's part of `cells`, which has an item for each element of the image."""
        view = self.views[name]
        if self.watched is None:
            return values.strided(cells, view, self.guard + view.offset)
        return np.asarray(cells[self._watched_cells(view)])

    def put(self, cells: Array, name: str, items: Array | bool) -> None:
        if self.watched is None:
            self.get(cells, name)[...] = items
        else:
            cells[self._watched_cells(self.views[name])] = items

    def _watched_cells(self, view: View) -> Array:
        assert self.watched is not None
        return np.asarray(np.searchsorted(self.watched, values.positions(view) + self.guard))

    @cached_property
    def _bytes(self) -> bytes:
        return self.data.tobytes()

    def is_intact(self, after: Array) -> bool:
        return after.tobytes() == self._bytes  # Several times as fast as NumPy on a small storage.

    def place_of(self, cell: int) -> int:
        return int(cell if self.watched is None else self.watched[cell]) - self.guard

    def picture_of(self, stray: Array) -> Picture | None:
        if self.watched is not None:  # Its cells are not neighbours.
            return None
        owned = np.zeros_like(stray)
        for name in self.views:
            self.put(owned, name, True)
        of = f"the storage of {next(iter(self.views))}"
        return picture_of_memory(of, stray, owned, -self.guard)

    def upload(self, device: torch.device) -> torch.Tensor:
        size, reach = self.length * self.item_size, self.reach * self.item_size
        is_risky = self.watched is not None or (reach > GUARD_BYTES and not self.may_grow)
        if device.type == "cpu" and is_risky:
            buffer = _fenced(size, reach)
        else:
            buffer = torch.empty(size, dtype=torch.uint8, device=device)
        if self.watched is None and device.type == "cpu":
            self._array(buffer)[:] = self.data  # Torch would wake its threads for this.
            return buffer
        if self.watched is None:
            return buffer.copy_(as_bytes(self.data))
        buffer[self._watched_bytes(device)] = as_bytes(self.data).to(device)
        return buffer

    def download(self, buffer: torch.Tensor) -> Array:
        if self.watched is None and buffer.is_cpu:
            return self._array(buffer)
        part = buffer if self.watched is None else buffer[self._watched_bytes(buffer.device)]
        return part.cpu().numpy()

    def _array(self, buffer: torch.Tensor) -> Array:
        return array_over(buffer) if self.may_grow else buffer.numpy()

    def _watched_bytes(self, device: torch.device) -> torch.Tensor:
        assert self.watched is not None
        offsets = self.watched[:, None] * self.item_size + np.arange(self.item_size)
        return torch.from_numpy(offsets.reshape(-1)).to(device)


class Memory:
    """One party's own copy of the images."""

    def __init__(self, case: Case, images: list[Image], rules: Rules, device: torch.device) -> None:
        self.case, self.images, self.rules = case, images, rules
        cpu = torch.device("cpu")
        self.buffers = [image.upload(cpu if image.storage.on_cpu else device) for image in images]
        storages = [buffer.untyped_storage() for buffer in self.buffers]
        for index, image in enumerate(images):
            if not image.may_grow:
                start = image.guard * image.item_size
                storages[index] = storages[index][
                    start : start + image.storage.size * image.item_size
                ]
        self.tensors: dict[str, Any] = views_onto(case, storages)

    def values_of(self, name: str) -> Array:
        view: View = self.case.tensors[name]
        image = self.images[view.storage]
        elements = values.from_memory(self._after[view.storage], image.storage.dtype)
        return values.resolve(image.get(elements, name), view)

    def damage(self, refused: bool, reframed: set[str]) -> Iterator[Problem]:
        """Reads the memory back, for `values_of` too."""
        written = self.rules.written
        self._after = [i.download(b) for i, b in zip(self.images, self.buffers, strict=True)]
        for image, after in zip(self.images, self._after, strict=True):
            if image.is_intact(after) or (image.may_grow and not reframed.isdisjoint(image.views)):
                continue
            word = f"u{min(image.item_size, 8)}"
            changed = image.data.view(word) != after.view(word)
            if image.item_size > 8:
                changed = changed[::2] | changed[1::2]
            for name in sorted(image.views, key=lambda name: name not in written):
                own, is_written = image.get(changed, name), name in written
                if (refused or not is_written) and (count := int(own.sum())):
                    yield change_of(name, count, is_written, picture_of_tensor(name, own))
                image.put(changed, name, False)
            if len(stray := np.flatnonzero(changed)):
                ends = image.place_of(stray[0]), image.place_of(stray[-1])
                name, picture = next(iter(image.views)), image.picture_of(changed)
                yield stray_write(name, len(stray), ends, image.storage, picture)


def change_of(name: str, count: int, is_written: bool, picture: Picture | None = None) -> Problem:
    if is_written:
        detail = f"{name} was changed, though the call raised"
        return Problem("writes-then-refuses", detail, picture=picture, of=name)
    detail = f"{count} of the elements of {name} changed"
    return Problem("changes-input", detail, picture=picture, of=name)


def stray_write(
    name: str, count: int, ends: tuple[int, int], storage: Storage, picture: Picture | None = None
) -> Problem:
    """`ends` are the offsets of the first element that was written, and of the last."""
    detail = (
        f"{count} element(s) that belong to no tensor changed, the first at "
        f"offset {ends[0]} of the storage of {name}, which has {storage.size}"
    )
    reach = max(-ends[0], ends[1] + 1 - storage.size, 0) * ITEM_SIZES[storage.dtype]
    return Problem("out-of-bounds", detail, picture=picture, of=name, reach=reach)
