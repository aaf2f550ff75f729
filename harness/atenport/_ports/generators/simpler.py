"""The shrinker's edits that need the op's schemas."""

from collections.abc import Iterator

from msgspec.structs import replace

from atenport._engine.cases.edits import with_storage, with_views
from atenport._engine.cases.model import Case
from atenport._ports.manifest.model import Op
from atenport._ports.oracle.members import keeping, lengths_of


def simpler(op: Op, case: Case, dtype: str) -> Iterator[Case]:
    """`dtype` is the one to prefer."""
    yield from _shorter(op, case)
    schema = op.schemas[case.overload]
    if functional := op.functional(schema):
        inputs = {name: view for name, view in case.tensors.items() if name != "out"}
        yield replace(with_views(case, inputs), overload=functional.name)
    fixed = {case.tensors[name].storage for name in case.auxiliary}
    retyped = tuple(
        s if i in fixed else replace(s, dtype=dtype) for i, s in enumerate(case.storages)
    )
    if not any(view.conj for view in case.tensors.values()):
        real = {name: "2" if "j" in text else text for name, text in case.numbers.items()}
        yield replace(case, storages=retyped, numbers=real)
    for name in (name for name in case.tensors if case.storage(name).on_cpu):
        yield with_storage(case, name, on_cpu=False)
    for parameter in schema.parameters:
        if parameter.default is not None and parameter.name not in case.numbers:
            for text in (parameter.default, "0", "1")[: 1 if parameter.type == "ScalarType" else 3]:
                yield replace(case, numbers=case.numbers | {parameter.name: text})


def _shorter(op: Op, case: Case) -> Iterator[Case]:
    """Drops runs of a list's members, long ones first."""
    count = max(lengths_of(op, case).values(), default=0)
    for shift in range(1, count.bit_length()):
        run = count >> shift
        for start in range(0, count, run)[-8:]:
            yield keeping(op, case, [i for i in range(count) if not start <= i < start + run])
