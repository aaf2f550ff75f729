"""Poisons what a kernel allocates, and puts a guard band behind it.

A fresh result may otherwise hold the last party's answer, and an overrun of it goes unseen. The
hooks sit in the dispatcher, so they serve Python, Triton wrappers and C++ alike.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from atenport._engine.picture import picture_of_memory
from atenport._engine.problems import Problem
from atenport._engine.workers.memory import GUARD_BYTES
from atenport._engine.workers.tensors import bytes_of

_MAX_WATCHED = 64
_MAX_LARGE, _LARGE_BYTES = 8, 1 << 27
_PICTURED_BYTES = 16  # Of a tensor that was overrun.
_M_PERTURB = -6  # Makes glibc fill what malloc returns.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_libc = ctypes.CDLL(None)
_mallopt = getattr(_libc, "mallopt", lambda *_: 0)
_malloc_trim = getattr(_libc, "malloc_trim", lambda *_: 0)


def keep_freed_memory() -> None:
    """For the next large case. Faulting its pages in anew would cost more than checking it."""
    _mallopt(_M_MMAP_MAX, 0)
    _mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def release_freed_memory(device: torch.device) -> None:
    torch.cuda.empty_cache() if device.type == "cuda" else _malloc_trim(0)


def _extent(tensor: torch.Tensor) -> int:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return int(tensor.storage_offset() + last + 1) * tensor.element_size() if tensor.numel() else 0


class Allocations:
    def __init__(self, device: torch.device, guards: bool) -> None:
        self._guard_bytes = GUARD_BYTES if guards else 0
        self._poison = 0
        self._watched: dict[int, tuple[torch.Tensor, int]] = {}
        self._key = device.type.upper()
        # torch.library.Library wraps this, at a cost like that of a whole small case.
        self._library: Any = torch._C._dispatch_library("IMPL", "aten", "")
        hooks: dict[str, Callable[..., torch.Tensor]] = {
            "empty.memory_format": self._empty,
            "empty_strided": self._empty,
            "resize_": self._resize,
        }
        self._hooks = {
            name: partial(hook, torch.library.get_kernel(f"aten::{name}", self._key).call_boxed)
            for name, hook in hooks.items()
        }

    @contextmanager
    def poisoned(self, poison: int) -> Iterator[None]:
        self._poison = poison
        for name, hook in self._hooks.items():
            self._library.impl(name, self._key, hook, True)
        self._poison_malloc(True)
        try:
            yield
        finally:
            self._poison_malloc(False)
            self._library.reset()

    def _poison_malloc(self, is_on: bool) -> None:
        _mallopt(_M_PERTURB, 0x100 | ~self._poison & 0xFF if is_on else 0)

    def forget(self) -> None:
        self._watched = {}

    def overruns(self) -> Iterator[Problem]:
        watched, self._watched = self._watched, {}
        for tensor, used in watched.values():
            end = max(used, _extent(tensor))
            changed = bytes_of(tensor)[end:].cpu().numpy() != self._poison
            if count := np.count_nonzero(changed):
                shape = tuple(tensor.shape)
                detail = f"{count} byte(s) changed past the end of a fresh tensor of shape {shape}"
                last = min(end, _PICTURED_BYTES)
                stray = np.pad(changed, (last, 0))
                owned = np.arange(len(stray)) < last
                picture = picture_of_memory("a fresh tensor's bytes", stray, owned, end - last)
                reach, of = int(np.flatnonzero(changed)[-1]) + 1, f"a fresh tensor of {end} bytes"
                yield Problem(
                    "out-of-bounds",
                    detail,
                    picture=picture,
                    of=of,
                    sign="fresh-tensor",
                    reach=reach,
                )

    def _empty(self, original: Any, keys: Any, *arguments: Any, **options: Any) -> torch.Tensor:
        # It is made again with its band. Were the first filled too, both could stay in memory.
        self._poison_malloc(False)
        try:
            return self._prepare(original(keys, *arguments, **options), 0)
        finally:
            self._poison_malloc(True)

    def _resize(
        self, original: Any, keys: Any, tensor: torch.Tensor, *arguments: Any, **options: Any
    ) -> torch.Tensor:
        before = tensor.untyped_storage().nbytes()
        original(keys, tensor, *arguments, **options)
        if watched := self._watched.get(tensor.untyped_storage()._cdata):
            self._watched[tensor.untyped_storage()._cdata] = (
                tensor,
                max(watched[1], _extent(tensor)),
            )
        return self._prepare(tensor, before)

    def _can_watch(self, size: int) -> bool:
        """A watched tensor is never freed, and an autotuner makes a large one for each config."""
        large = sum(used >= _LARGE_BYTES for _, used in self._watched.values())
        return len(self._watched) < _MAX_WATCHED and (size < _LARGE_BYTES or large < _MAX_LARGE)

    def _prepare(self, tensor: torch.Tensor, kept: int) -> torch.Tensor:
        storage = tensor.untyped_storage()
        size = storage.nbytes()
        if size > kept:
            if self._guard_bytes and self._can_watch(size):
                if not kept:
                    storage.resize_(0)  # Or growing it would copy what is not yet written.
                storage.resize_(size + self._guard_bytes)
                self._watched[storage._cdata] = tensor, size
            bytes_of(tensor)[kept:].fill_(self._poison)
        return tensor
