"""A case's arguments as a spec sees them: shapes and dtypes, or values."""

import itertools
import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from atenport._base.numbers import parse_number
from atenport._engine.cases import values
from atenport._engine.cases.contents import Contents, repeating
from atenport._engine.cases.model import Case, Fill, Storage, View, parameter_of
from atenport._engine.cases.values import Array
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.specs import spec_of
from atenport._ports.schema import Schema
from atenport.spec import Call, TensorInfo


def call_info(schema: Schema, case: Case) -> Call:
    """Of a call on lists, `case` must be one member."""
    defaults = {p.name: parse_number(p.default) for p in schema.parameters if p.default is not None}
    tensors = {n: TensorInfo(case.tensors[n].shape, case.storage(n).dtype) for n in schema.inputs}
    written = case.storage(schema.written).dtype if schema.written in case.tensors else None
    given = {n: str(v) if isinstance(v, str) else v for n, v in (defaults | case.arguments).items()}
    return Call(**given | tensors, written_dtype=written)


def contents_of(op: Op, case: Case, storage: int) -> Contents:
    spec, recipe = spec_of(op), case.storages[storage]
    readers = dict.fromkeys(parameter_of(name) for name in case.users[storage] if name != "out")
    for name in readers:
        if name in spec.indices and recipe.dtype == "int64":
            size = spec.index_size(call_info(op.schemas[case.overload], case), name)
            return Contents(_index_table(case.tensors[name], recipe.fill, recipe.seed, size))
    return _drawn_contents(op, replace(recipe, size=0), tuple(readers))


@lru_cache(maxsize=4096)
def _drawn_contents(op: Op, recipe: Storage, readers: tuple[str, ...]) -> Contents:
    def in_domain(drawn: Array) -> Array:
        for name in readers:
            drawn = values.cast(spec_of(op).values(name, drawn), recipe.dtype)
        drawn.flags.writeable = False
        return drawn

    spike = in_domain(values.spike(recipe.dtype)) if recipe.spikes else None
    turns = recipe.aperiodic and not recipe.values
    return Contents(in_domain(values.table(recipe)), turns, recipe.spikes, spike)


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
    return values.resolve(contents_of(op, case, view.storage).of(view), view)


def converted_values(op: Op, case: Case, name: str, convert: Callable[[Array], Array]) -> Array:
    """Converts the table instead of each element, which is quicker on a long input."""
    view = case.tensors[name]
    drawn = contents_of(op, case, view.storage)
    table = convert(values.resolve(drawn.table, view))
    if not (drawn.turns or drawn.spikes):
        return repeating(table, view)
    spike = None if drawn.spike is None else convert(values.resolve(drawn.spike, view))
    return Contents(table, drawn.turns, drawn.spikes, spike).of(view)
