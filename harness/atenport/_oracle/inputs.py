"""A case's arguments as a spec sees them: shapes and dtypes, or values."""

import itertools
import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from atenport._cases import values
from atenport._cases.model import Case, Fill, Storage, View, parameter_of
from atenport._cases.values import Array
from atenport._manifest.model import Op
from atenport._manifest.specs import spec_of
from atenport._schema import Schema, parse_number
from atenport.spec import Call, TensorInfo


def call_info(schema: Schema, case: Case) -> Call:
    """Of a call on lists, `case` must be one member."""
    defaults = {p.name: parse_number(p.default) for p in schema.parameters if p.default is not None}
    tensors = {n: TensorInfo(case.tensors[n].shape, case.storage(n).dtype) for n in schema.inputs}
    written = case.storage(schema.written).dtype if schema.written in case.tensors else None
    given = {n: str(v) if isinstance(v, str) else v for n, v in (defaults | case.arguments).items()}
    return Call(**given | tensors, written_dtype=written)


def storage_table(op: Op, case: Case, storage: int) -> Array:
    """The values that repeat along the storage. Callers share it, and must not change it."""
    spec, recipe = spec_of(op), case.storages[storage]
    readers = dict.fromkeys(parameter_of(name) for name in case.users[storage] if name != "out")
    for name in readers:
        if name in spec.indices and recipe.dtype == "int64":
            size = spec.index_size(call_info(op.schemas[case.overload], case), name)
            return _index_table(case.tensors[name], recipe.fill, recipe.seed, size)
    return _value_table(op, recipe, tuple(readers))


@lru_cache(maxsize=4096)
def _value_table(op: Op, recipe: Storage, readers: tuple[str, ...]) -> Array:
    table = values.table(recipe)
    for name in readers:
        table = values.cast(spec_of(op).values(name, table), recipe.dtype)
    table.flags.writeable = False
    return table


@lru_cache(maxsize=8)
def _index_table(view: View, fill: Fill, seed: int, size: int) -> Array:
    """Scattered indices below `size`, which repeat only if they must or if the fill says so."""
    places = np.sort(values.positions(view), axis=None)  # np.unique takes seconds over millions.
    places = places[np.diff(places, prepend=-1) != 0]
    count, modulus = len(places), max(size, 1)
    step = next(
        n for n in itertools.count(modulus * 5 // 8 + seed % 7) if math.gcd(n, modulus) == 1
    )
    indices = (np.arange(count, dtype=np.int64) * step + seed) % modulus
    if count and fill == "repeated":
        indices[count // 2 :] = indices[: count - count // 2]
    elif fill == "negative":
        indices[::2] -= size
    elif count and fill in ("above", "below", "far"):
        # The far one is in range once it is cut to 32 bits.
        indices[-1] = {"above": size, "below": -size - 1, "far": 2**32 + indices[-1]}[fill]
    period = next(n for n in itertools.count(count + 1) if np.all(np.bincount(places % n) <= 1))
    table = np.zeros(period, np.int64)
    table[places % period] = indices
    table.flags.writeable = False
    return table


def input_values(op: Op, case: Case, name: str) -> Array:
    view = case.tensors[name]
    table = storage_table(op, case, view.storage)
    return values.resolve(table[values.positions(view) % len(table)], view)


def lazy_values(op: Op, case: Case, name: str, convert: Callable[[Array], Array]) -> Array:
    """The same as a view onto the repeating table, which costs little whatever its size."""
    view = case.tensors[name]
    table = convert(values.resolve(storage_table(op, case, view.storage), view))
    steps = [stride % len(table) for stride in view.strides]
    length = 1 + sum(max(size - 1, 0) * step for size, step in zip(view.shape, steps, strict=True))
    line = np.resize(np.roll(table, -view.offset), length)
    strides = [step * line.itemsize for step in steps]
    return np.lib.stride_tricks.as_strided(line, view.shape, strides, writeable=False)
