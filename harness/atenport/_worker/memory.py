"""A case's storages as real memory, with poison wherever no input lies and in a guard band on each
side. Afterwards, any byte that changed outside the written tensor is a fault."""

import ctypes
import mmap
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch

from atenport._cases import values
from atenport._cases.model import POISONS, Case, View, parameter_of
from atenport._cases.values import Array
from atenport._manifest.model import Op
from atenport._oracle.inputs import storage_table
from atenport._oracle.picture import Picture, picture_of_memory, picture_of_tensor
from atenport._worker.protocol import Problem
from atenport._worker.tensors import as_bytes, views_onto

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
        table = values.to_memory(storage_table(op, case, index), storage.dtype)
        self.guard = guard_bytes // table.itemsize
        self.length = storage.size + 2 * self.guard
        places = {name: values.positions(case.tensors[name]) for name in case.users[index]}
        self.watched: Array | None = None
        if storage.size > _SPARSE_ABOVE:
            touched = np.concatenate([each.reshape(-1) for each in places.values()]) + self.guard
            self.watched = np.unique(
                np.clip(touched[:, None] + np.arange(-2, 3), 0, self.length - 1)
            )
        count = self.length if self.watched is None else len(self.watched)
        self.cells = {name: self._cells(each) for name, each in places.items()}
        self.data = np.full(count * table.itemsize, POISONS[case.poison], np.uint8)
        elements = self.data.view(f"V{table.itemsize}")
        for name in places:
            if name != "out":
                elements[self.cells[name]] = table.view(elements.dtype)[places[name] % len(table)]
        self.item_size = table.itemsize
        # How far a kernel can stray by pairing the wrong stride with an index.
        written = op.schemas[case.overload].written
        views = [case.tensors[name] for name in places if parameter_of(name) == written]
        self.reach = max((view.numel * max(view.strides, default=1) for view in views), default=0)

    def _cells(self, places: Array) -> Array:
        places = np.asarray(places + self.guard)
        return places if self.watched is None else np.asarray(np.searchsorted(self.watched, places))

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
        for cells in self.cells.values():
            owned[cells] = True
        of = f"the storage of {next(iter(self.cells))}"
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

    def read_back(self) -> None:
        self._after = [
            image.download(b) for image, b in zip(self.images, self.buffers, strict=True)
        ]

    def values_of(self, name: str) -> Array:
        view: View = self.case.tensors[name]
        image = self.images[view.storage]
        elements = values.from_memory(self._after[view.storage], image.storage.dtype)
        return values.resolve(elements[image.cells[name]], view)

    def damage(self, written: str | None, refused: bool) -> Iterator[Problem]:
        for image, after in zip(self.images, self._after, strict=True):
            if image.is_intact(after):
                continue
            word = f"u{min(image.item_size, 8)}"
            changed = image.data.view(word) != after.view(word)
            if image.item_size > 8:
                changed = changed[::2] | changed[1::2]
            for name in (name for name in image.cells if parameter_of(name) == written):
                if refused and changed[image.cells[name]].any():
                    yield Problem(
                        "writes-then-refuses",
                        f"{name} was changed, though the call raised",
                        picture=picture_of_tensor(name, changed[image.cells[name]]),
                    )
                changed[image.cells[name]] = False
            for name, cells in image.cells.items():
                if count := int(changed[cells].sum()):
                    yield Problem(
                        "changes-input",
                        f"{count} of the elements of {name} changed",
                        picture=picture_of_tensor(name, changed[cells]),
                    )
                    changed[cells] = False
            if count := int(changed.sum()):
                first, name = image.place_of(int(changed.argmax())), next(iter(image.cells))
                yield Problem(
                    "out-of-bounds",
                    f"{count} element(s) that belong to no tensor changed, the first at "
                    f"offset {first} of the storage of {name}, which has {image.storage.size}",
                    picture=image.picture_of(changed),
                )
