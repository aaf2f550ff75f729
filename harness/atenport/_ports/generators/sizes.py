"""Cases about size: either side of each limit, every dtype in every class, and long reductions."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from atenport._base.dtypes import Kind
from atenport._engine.cases import layouts
from atenport._engine.cases.edits import with_storage
from atenport._engine.cases.model import Case, Shape, View
from atenport._ports.generators.factory import Factory
from atenport._ports.oracle.contract import contract_of
from atenport._ports.schema import Schema

_VECTOR_EDGES = [edge + step for edge in (2**n for n in range(2, 13)) for step in (-1, 0, 1)]
_LAUNCH_EDGES = (32767, 32768, 32769, 49999, 50001, 65535, 65536, 65537)
# Elements that fill several vectors, several blocks, and the grains of several threads.
_CLASSES = (1031, 16411, 131101)
# On a GPU, more elements than 65535 blocks of 1024 threads cover.
_GRID_SIDE = {"cpu": 2051, "cuda": 8195}
_MAIN_LAYOUTS = tuple(layouts.WRITABLE[n] for n in ("transposed", "narrowed", "offset", "stepped"))
# Where a slice of each length has its decisive element: at its ends, and at the edges of blocks.
_DECISIVE = {
    4099: (0, 4098, 4096, 4095, 4083, 2048, 1024, 1023, 256, 255, 32, 31),
    65551: (0, 65550, 65536, 32767),
}


def _along_each_dim(size: int) -> tuple[Shape, ...]:
    return (size,), (2, size), (size, 2), (size, 2, 2)


def tails(make: Factory) -> Iterator[Case]:
    for size in _VECTOR_EDGES:
        for shape in _along_each_dim(size):
            dtype = make.pick((make.primary, make.pick(make.dtypes)))
            yield from make.make(make.pick(make.schemas), _long_call(make, shape), dtype)
    for dtype in make.dtypes:
        yield from make.make(make.pick(make.schemas), make.call((37, 15, 15)), dtype)
    for size in _LAUNCH_EDGES:
        for schema in make.each_form() if size == _LAUNCH_EDGES[-1] else [make.pick(make.schemas)]:
            for shape in _along_each_dim(size):
                yield from make.make(schema, _long_call(make, shape))
    # One call may happen to leave the last elements as they are, and then proves little.
    for shape in _along_each_dim(_LAUNCH_EDGES[-1]):
        calls = make.calls(shape)
        for call in make.some(calls, 3) if len(calls) > 1 else ():
            yield from make.make(make.each_form()[0], call)
    for schema, name in make.shaped_operands():
        layout = make.pick((layouts.transposed, layouts.sliced(-1, margin=1)))
        yield from make.make(schema, make.call((301, 263)), layouts={name: layout})


def _long_call(make: Factory, *shapes: Shape) -> dict[str, Any] | None:
    """A call in which a carry or a partial result has to cross the longest dim, if any is."""
    for shape in shapes:
        if along := make.calls_along(shape):
            return make.pick(along)
    return make.call(*shapes)


def size_classes(make: Factory) -> Iterator[Case]:
    """Each dtype meets each class in the first form, which a kernel is the least likely to lack.

    The other forms, the overloads and the layouts take turns.
    """
    turns = itertools.cycle(_MAIN_LAYOUTS)
    for count, dtype in itertools.product(_CLASSES, make.dtypes):
        side = math.isqrt(count) + 1
        forms = make.schemas if count == _CLASSES[0] else make.each_form()
        for schema in forms:
            long = _long_call(make, (count,), (2, count // 2 + 1), (side, side))
            if schema.form == forms[0].form or count != _CLASSES[-1]:
                yield from _valid(make, schema, long, dtype)
            if schema is forms[0] or count != _CLASSES[0]:
                shape = make.pick(((side, side), (count // 3 + 1, 3)))
                call = _long_call(make, shape) or long
                yield from make.make(schema, call, dtype, layouts=_laid(make, schema, next(turns)))
    yield from _grid(make, turns)


def _grid(make: Factory, turns: Iterator[layouts.Layout]) -> Iterator[Case]:
    side = _GRID_SIDE[make.device]
    for schema in make.schemas:
        yield from make.make(schema, _long_call(make, (side * side,), (side, side)))
    # A spec may add a dim to the shape that it is given, and every dtype would pay for that.
    sample = make.make(make.schemas[0], make.call((side, side)))
    rows = side // max(sample[0].numel // side**2, 1) + 1 if sample else side
    for number, dtype in enumerate(make.dtypes):
        first, *others = make.each_form()
        if dtype == make.primary:  # Only an output with gaps can show a write between its rows.
            turned = [(first, layouts.transposed), *((s, _MAIN_LAYOUTS[1]) for s in others)]
        else:
            plain = _valid(make, first, _long_call(make, (rows * side,), (rows, side)), dtype)
            yield from (replace(case, calls=1) for case in plain)
            turned = [(make.pick(others or [first]), next(turns))] if number % 2 else []
        for schema, layout in turned:
            call = make.call((rows, side), (rows * side,))
            yield from make.make(schema, call, dtype, layouts=_laid(make, schema, layout))


def _valid(make: Factory, schema: Schema, call: dict[str, Any] | None, dtype: str) -> list[Case]:
    """A drawn scalar may not suit the dtype, nor may an overload. Another then serves."""
    others = [each for each in make.schemas if each.form == schema.form]
    for each in (schema, schema, *others * 2):
        cases = make.make(each, call, dtype)
        if not any(contract_of(make.op, case).refusal for case in cases):
            break
    return cases


def _laid(make: Factory, schema: Schema, layout: layouts.Layout) -> dict[str, layouts.Layout]:
    return {schema.written or schema.inputs[0]: layout, make.pick(schema.inputs): layout}


def decisive_elements(make: Factory) -> Iterator[Case]:
    """A long slice's bound is wider than one ordinary element, so here one outweighs the rest."""
    dtypes = [] if make.spec.selects else make.of_kind(Kind.FLOAT, Kind.COMPLEX)
    for (length, places), dtype in itertools.product(_DECISIVE.items(), dtypes):
        for shape in ((len(places), length), (length, len(places))):
            calls = make.calls_along(shape)
            takes_all = dtype == make.primary and length == min(_DECISIVE)
            for call in calls if takes_all or not calls else [make.pick(calls)]:
                schema = make.each_form()[0]
                for case in make.make(schema, call, dtype):
                    yield from _with_spikes(make, schema, case, places)


def _with_spikes(
    make: Factory, schema: Schema, case: Case, places: tuple[int, ...]
) -> Iterator[Case]:
    """Each slice has one of the places. Where all is one slice, each place gets a case."""
    name = max(schema.inputs, key=lambda name: case.tensors[name].numel)
    view, cuts = case.tensors[name], make.cuts(case) or []
    spikes = [_place(view, cuts, number, place) for number, place in enumerate(places)]
    for chosen in [spikes] if cuts else [[place] for place in spikes]:
        yield with_storage(case, name, spikes=tuple(chosen))


def _place(view: View, cuts: list[int], number: int, place: int) -> int:
    index = (number if dim in cuts else place for dim in range(len(view.shape)))
    dims = zip(index, view.shape, view.strides, strict=True)
    return view.offset + sum(min(at, size - 1) * stride for at, size, stride in dims)
