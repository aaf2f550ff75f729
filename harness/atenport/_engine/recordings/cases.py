"""A recorded call as a case, and the values that its tensors hold. This needs no torch."""

import zipfile
import zlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from atenport._base.dtypes import ITEM_SIZES
from atenport._engine.cases import values
from atenport._engine.cases.contents import Contents, holding
from atenport._engine.cases.edits import with_views
from atenport._engine.cases.model import Case, Gradients, Shape, Storage, View
from atenport._engine.cases.values import Array
from atenport._engine.recordings.header import Recording, damaged, read_header

_NUDGE = 2.0**-12


def case_of(recording: Recording) -> Case:
    """The call as it was made: the same layouts, and the same tensors overlapping."""
    header, views = recording.header, {}
    storages: dict[tuple[int, Storage], int] = {}
    for each in header.tensors:
        if each.dtype not in ITEM_SIZES:
            raise damaged(recording.path, ValueError(f"{each.dtype} is no dtype"))
        storage = Storage(each.dtype, 0, 0, on_cpu=each.device != header.device)
        index = storages.setdefault((each.block, storage), len(storages))
        views[each.name] = View(
            index, each.shape, each.strides, each.offset * (0 not in each.shape)
        )
    inputs = tuple(each.name for each in header.tensors if each.requires_grad and each.is_argument)
    empty = Case(
        header.entry,
        header.entry,
        "recorded",
        (),
        {},
        poison=2,
        calls=1,
        backward=Gradients(inputs) if header.backward else None,
        recording=recording.path.name,
    )
    return with_views(empty, views, tuple(storage for _, storage in storages))


@lru_cache(maxsize=2)
def recorded_words(path: Path) -> dict[str, tuple[str, Array]]:
    """Each tensor's dtype, and its elements as words."""
    tensors = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for each in read_header(path).tensors:
                data = archive.read(f"{each.block}.bin")
                size = ITEM_SIZES[each.dtype]
                line = np.frombuffer(data, values.word_type(size), len(data) // size)
                view = View(0, each.shape, each.strides, each.offset)
                tensors[each.name] = each.dtype, values.strided(line, view, view.offset)
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError) as error:
        raise damaged(path, error) from None
    return tensors


def elements_of(path: Path, case: Case, name: str) -> Array:
    """The recorded ones as words, converted to the case's dtype, and cut or tiled to its shape."""
    recorded_dtype, words = recorded_words(path)[name]
    dtype, shape = case.storage(name).dtype, case.tensors[name].shape
    if (dtype, shape) == (recorded_dtype, words.shape):
        return words
    if not words.size:
        return np.zeros(shape, values.word_type(ITEM_SIZES[dtype]))
    tiled, tiles = _tiled(words, shape)
    if dtype == recorded_dtype and not (tiles.any() and dtype in ("float32", "float64")):
        return tiled
    numbers = values.from_memory(tiled.reshape(-1), recorded_dtype).reshape(shape)
    if numbers.dtype.kind == "f":  # Copies would tie. Whole numbers may be indices, so they stay.
        with np.errstate(all="ignore"):
            numbers = np.where(numbers % 1 == 0, numbers, numbers * (1 + tiles * _NUDGE))
    stored = values.to_memory(values.cast(numbers.reshape(-1), dtype), dtype)
    return stored.view(values.word_type(stored.itemsize)).reshape(shape)


def _tiled(words: Array, shape: Shape) -> tuple[Array, Array]:
    """Dims are paired from the last. Also returns how many tiles each element is from the first."""
    words = np.asarray(words[(0,) * max(words.ndim - len(shape), 0) + (...,)])
    words = words.reshape((1,) * (len(shape) - words.ndim) + words.shape)
    pairs = list(zip(np.indices(shape, sparse=True), words.shape, strict=True))
    tiles = sum((index // size for index, size in pairs), np.zeros(shape, np.int64))
    return np.array(words[tuple(index % size for index, size in pairs)]), tiles


def contents_of(path: Path, case: Case, storage: int) -> Contents:
    recipe = case.storages[storage]
    size = ITEM_SIZES[recipe.dtype]
    table = np.zeros(max(recipe.size, 1), values.word_type(size))
    for name in sorted(case.users[storage], key=case.filled.__contains__):
        if name in case.filled:
            elements = np.full(size, case.filled[name], np.uint8).view(table.dtype).reshape(())
        else:
            elements = elements_of(path, case, name)
        holding(case.tensors[name], elements, table)
    return Contents(table)
