"""A case's storages as real memory, with poison wherever no input lies and in a guard band on each
side. Afterwards, any byte that changed outside the written tensor is a fault."""

import ctypes
import mmap
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch

from atenport._engine.cases import values
from atenport._engine.cases.model import POISONS, Case, Storage, View, parameter_of
from atenport._engine.cases.values import Array
from atenport._engine.picture import Picture, picture_of_memory, picture_of_tensor
from atenport._engine.workers.protocol import Problem
from atenport._engine.workers.tensors import as_bytes, views_onto
from atenport._ports.manifest.model import Op
from atenport._ports.oracle.inputs import contents_of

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

    def __init__(self, op: Op, case: Case, index: int, guard_bytes: int) -> None:
        self.storage = storage = case.storages[index]
        contents = contents_of(op, case, index).as_stored(storage.dtype)
        self.item_size = contents.table.itemsize
        self.guard = guard_bytes // self.item_size
        self.length = storage.size + 2 * self.guard
        self.views = {name: case.tensors[name] for name in case.users[index]}
        self.watched: Array | None = None
        if storage.size > _SPARSE_ABOVE:
            places = [values.positions(view).reshape(-1) for view in self.views.values()]
            near = np.concatenate(places)[:, None] + self.guard + np.arange(-2, 3)
            self.watched = np.unique(np.clip(near, 0, self.length - 1))
        count = self.length if self.watched is None else len(self.watched)
        self.data = np.full(count * self.item_size, POISONS[case.poison], np.uint8)
        elements = self.data.view(contents.table.dtype)
        for name, view in self.views.items():
            if name != "out":
                self.put(elements, name, contents.of(view))
        # How far a kernel can stray by pairing the wrong stride with an index.
        written = op.schemas[case.overload].written
        views = [view for name, view in self.views.items() if parameter_of(name) == written]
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
        if device.type == "cpu" and (self.watched is not None or reach > GUARD_BYTES):
            buffer = _fenced(size, reach)
        else:
            buffer = torch.empty(size, dtype=torch.uint8, device=device)
        if self.watched is None and device.type == "cpu":
            buffer.numpy()[:] = self.data  # Torch would wake its threads for this.
            return buffer
        if self.watched is None:
            return buffer.copy_(as_bytes(self.data))
        buffer[self._watched_bytes(device)] = as_bytes(self.data).to(device)
        return buffer

    def download(self, buffer: torch.Tensor) -> Array:
        part = buffer if self.watched is None else buffer[self._watched_bytes(buffer.device)]
        return part.cpu().numpy()

    def _watched_bytes(self, device: torch.device) -> torch.Tensor:
        assert self.watched is not None
        offsets = self.watched[:, None] * self.item_size + np.arange(self.item_size)
        return torch.from_numpy(offsets.reshape(-1)).to(device)


class Memory:
    """One party's own copy of the images."""

    def __init__(
        self, case: Case, images: list[Image], device: torch.device, resized: str | None
    ) -> None:
        self.case, self.images = case, images
        cpu = torch.device("cpu")
        self.buffers = [image.upload(cpu if image.storage.on_cpu else device) for image in images]
        storages = [
            buffer.untyped_storage()[
                image.guard * image.item_size : (image.length - image.guard) * image.item_size
            ]
            for image, buffer in zip(images, self.buffers, strict=True)
        ]
        if resized:  # A slice of a storage cannot grow. The spare room keeps an overrun harmless.
            index = case.tensors[resized].storage
            size = storages[index].nbytes() and storages[index].nbytes() + GUARD_BYTES
            spare = torch.full((size,), POISONS[case.poison], dtype=torch.uint8, device=device)
            storages[index] = spare.untyped_storage()
        self.tensors: dict[str, Any] = views_onto(case, storages)

    def values_of(self, name: str) -> Array:
        view: View = self.case.tensors[name]
        image = self.images[view.storage]
        elements = values.from_memory(self._after[view.storage], image.storage.dtype)
        return values.resolve(image.get(elements, name), view)

    def damage(self, written: str | None, refused: bool) -> Iterator[Problem]:
        """Reads the memory back, for `values_of` too."""
        self._after = [i.download(b) for i, b in zip(self.images, self.buffers, strict=True)]
        for image, after in zip(self.images, self._after, strict=True):
            if image.is_intact(after):
                continue
            word = f"u{min(image.item_size, 8)}"
            changed = image.data.view(word) != after.view(word)
            if image.item_size > 8:
                changed = changed[::2] | changed[1::2]
            for name in sorted(image.views, key=lambda name: parameter_of(name) != written):
                own, is_written = image.get(changed, name), parameter_of(name) == written
                if (refused or not is_written) and (count := int(own.sum())):
                    yield change_of(name, count, is_written, picture_of_tensor(name, own))
                image.put(changed, name, False)
            if count := int(changed.sum()):
                first, name = image.place_of(int(changed.argmax())), next(iter(image.views))
                yield stray_write(name, count, first, image.storage, image.picture_of(changed))


def change_of(name: str, count: int, is_written: bool, picture: Picture | None = None) -> Problem:
    if is_written:
        detail = f"{name} was changed, though the call raised"
        return Problem("writes-then-refuses", detail, picture=picture)
    return Problem("changes-input", f"{count} of the elements of {name} changed", picture=picture)


def stray_write(
    name: str, count: int, first: int, storage: Storage, picture: Picture | None = None
) -> Problem:
    detail = (
        f"{count} element(s) that belong to no tensor changed, the first at "
        f"offset {first} of the storage of {name}, which has {storage.size}"
    )
    return Problem("out-of-bounds", detail, picture=picture)
