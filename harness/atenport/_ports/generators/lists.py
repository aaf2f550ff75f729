"""The cases of an op that takes lists: the other kinds' cases joined, and those of lists alone."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from msgspec.structs import replace

from atenport._base.dtypes import DTYPES, Kind
from atenport._engine.cases import layouts
from atenport._engine.cases.edits import with_storage, with_view, with_views
from atenport._engine.cases.model import Case, Shape
from atenport._ports.generators.factory import Factory
from atenport._ports.oracle.contract import contract_of
from atenport._ports.oracle.members import is_joined, joined, keeping
from atenport._ports.oracle.traits import traits_of
from atenport._ports.schema import Schema

_JOINED = 4
_SHAPES: tuple[Shape, ...] = ((5,), (3, 4), (1,), (2, 3, 2), (17,), (), (33, 2))
_CHUNK_EDGES: tuple[Shape, ...] = ((4095,), (65537,), (3,), (4096,), (16385,), (65536,))
_LAYOUTS = (*layouts.WRITABLE.values(), layouts.contiguous)


def in_lists(make: Factory, cases: Iterator[Case]) -> Iterator[Case]:
    """Only like cases share a list, so that one's trait cannot excuse another's failure."""
    op, waiting = make.op, defaultdict[Hashable, list[Case]](list)
    for case in cases:
        schema = op.schemas[case.overload]
        if not schema.lists or is_joined(op, case):
            yield case
            continue
        contract = contract_of(op, case)
        if contract.refusal or contract.may_refuse:
            yield _after_a_valid_one(make, case)
        elif case.is_chunked or any(storage.size >= 2**31 for storage in case.storages):
            yield join(make, [case])
        else:
            numbers = tuple(item for item in case.numbers.items() if item[0] not in schema.lists)
            dtypes = tuple(case.storage(name).dtype for name in schema.tensors)
            manner = case.context, case.backward, case.calls
            key = schema.name, numbers, dtypes, manner, traits_of(op, case)
            waiting[key].append(case)
            if len(waiting[key]) == _JOINED:
                yield join(make, waiting.pop(key))
    for rest in waiting.values():
        yield join(make, rest)


def join(make: Factory, cases: Sequence[Case], packed: bool = False) -> Case:
    return joined(make.op, cases, make.device == "cuda", packed)


def _after_a_valid_one(make: Factory, case: Case) -> Case:
    """A refusal must come before the first member is written, and must look past that member."""
    schema = make.op.schemas[case.overload]
    if case.is_chunked or make.below(2):
        return join(make, [case])
    return keeping(make.op, join(make, [case, *make.make(schema, make.call((5,)))]), (1, 0))


def _of(
    make: Factory,
    schema: Schema,
    count: int,
    shapes: Sequence[Shape] = _SHAPES,
    dtypes: Sequence[str] = (),
    kinds: Sequence[layouts.Layout] = (layouts.contiguous,),
) -> Iterator[Case]:
    cycles = map(itertools.cycle, (shapes, dtypes or [make.primary], kinds))
    cases = [
        case
        for _, shape, dtype, layout in zip(range(count), *cycles, strict=False)
        for case in make.make(
            schema, make.call(shape), dtype, layouts=dict.fromkeys(schema.lists, layout)
        )
    ]
    if cases:
        yield join(make, cases, packed=count > 16)


def lists(make: Factory) -> Iterator[Case]:
    schemas = [schema for schema in make.schemas if schema.lists]
    floats = make.of_kind(Kind.FLOAT)
    for schema in schemas:
        for empty_at in range(4):
            shapes = [(0,) if empty_at in (index, 3) else (7,) for index in range(3)]
            yield from _of(make, schema, 3, shapes)
        yield from _of(make, schema, len(_CHUNK_EDGES), _CHUNK_EDGES)
        for dtypes in (floats[-2:], floats[::-1], make.of_kind(Kind.INTEGER), make.dtypes[1:]):
            yield from _of(make, schema, len(dtypes), _SHAPES[:5], dtypes)
        yield from _of(make, schema, len(_LAYOUTS), [(2, 3, 4, 5)], kinds=_LAYOUTS)
        yield from _of(make, schema, 130 if make.device == "cuda" else 30)
        yield from _repeats(make, schema)
        yield from _misfits(make, schema)
        if make.device == "cuda":
            yield from _mixed_devices(make, schema)
    if schemas:
        yield from _long(make, schemas)


def _long(make: Factory, schemas: list[Schema]) -> Iterator[Case]:
    """More than one launch's arguments can hold."""
    for form in dict.fromkeys(schema.form for schema in schemas):
        schema = make.pick([schema for schema in schemas if schema.form == form])
        yield from _of(make, schema, 2100 if make.device == "cuda" else 800)
    if make.device == "cuda":
        widest = max(make.dtypes, key=lambda dtype: DTYPES[dtype].size)
        with_scalars = [s for s in schemas if set(s.of_type("Scalar")) & set(s.lists)]
        yield from _of(make, (with_scalars or schemas)[0], 800, dtypes=[widest])
        yield from _of(make, make.pick(schemas), 500, kinds=_LAYOUTS)


def _mixed_devices(make: Factory, schema: Schema) -> Iterator[Case]:
    for case in _of(make, schema, 3):
        for name in schema.lists:
            if f"{name}[1]" in case.tensors:
                case = with_storage(case, f"{name}[1]", on_cpu=True)
        yield case


def _repeats(make: Factory, schema: Schema) -> Iterator[Case]:
    """A later member must see what an earlier one wrote. Powers of two leave nothing to round."""
    for case in _of(make, schema, 3, [(300,)]):
        exact = replace(
            case,
            storages=tuple(replace(s, values=("2", "-1", "4", "1", "-2")) for s in case.storages),
            numbers=dict.fromkeys(case.numbers, "2"),
        )
        first = exact.tensors[f"{schema.lists[0]}[0]"]
        yield with_view(exact, f"{schema.lists[0]}[2]", first)
        if len(names := [name for name in schema.lists if name in schema.tensors]) > 1:
            yield with_view(exact, f"{names[1]}[1]", first)


def _misfits(make: Factory, schema: Schema) -> Iterator[Case]:
    for case in _of(make, schema, 3):
        yield keeping(make.op, case, ())
        for name in schema.lists if len(schema.lists) > 1 else ():
            numbers = {n: text for n, text in case.numbers.items() if n != f"{name}[2]"}
            tensors = {n: view for n, view in case.tensors.items() if n != f"{name}[2]"}
            yield with_views(replace(case, numbers=numbers), tensors)
        for name, shape in itertools.product(schema.shared, ((), (1,), (2,), (3, 1))):
            yield with_view(case, name, shape=shape, strides=layouts.contiguous(shape)[0])
