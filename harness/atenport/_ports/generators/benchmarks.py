"""Turns a manifest's benchmarks into cases."""

import itertools
from collections.abc import Collection, Iterator, Sequence

from atenport._base.errors import UsageError
from atenport._base.names import Device, Form
from atenport._base.numbers import parse_number
from atenport._engine import results
from atenport._engine.cases import layouts
from atenport._engine.cases.model import Case
from atenport._ports.generators.factory import Factory, primary_dtype
from atenport._ports.generators.lists import join
from atenport._ports.manifest.model import Benchmark, Op, Sizes
from atenport._ports.manifest.specs import spec_of
from atenport._ports.oracle.contract import contract_of
from atenport._ports.oracle.inputs import call_info
from atenport._ports.oracle.members import members_of


def size_of(op: Op, case: Case) -> results.Size:
    return results.size_of(sum(member.case.numel for member in members_of(op, case)))


def bytes_moved(op: Op, case: Case) -> tuple[int, int]:
    schema = op.schemas[case.overload]
    moved = [
        spec_of(op).bytes_moved(call_info(schema, member.case), schema.form == "in-place")
        for member in members_of(op, case)
    ]
    return sum(read for read, _ in moved), sum(written for _, written in moved)


def benchmark_cases(op: Op, device: Device, dtypes: Sequence[str]) -> Iterator[tuple[str, Case]]:
    """Each row's name and case. `dtypes` replaces the manifest's choice, unless it is empty."""
    for benchmark in op.benchmarks:
        usual = ["float32", "bfloat16"]
        if benchmark is op.benchmarks[0] and op.legacy_takes(device, {"float16"}):
            usual.append("float16")
        for form in benchmark.forms:
            for dtype in dtypes or benchmark.dtypes or usual:
                if dtype in op.dtypes:
                    yield from (
                        (benchmark.name, case)
                        for case in _cases(op, device, benchmark, form, dtype)
                    )


def brief_benchmark(
    op: Op, device: Device, dtypes: Sequence[str], forms: Collection[Form]
) -> tuple[str, Case] | None:
    """The one row that parity checks and times."""
    rows = benchmark_cases(op, device, [primary_dtype(op.dtypes_among(dtypes))])
    return next((row for row in rows if op.schemas[row[1].overload].form in forms), None)


def _cases(op: Op, device: Device, benchmark: Benchmark, form: Form, dtype: str) -> list[Case]:
    def here(shape: Sizes | dict[Device, Sizes]) -> Sizes | None:
        return shape.get(device) if isinstance(shape, dict) else shape

    shape = here(benchmark.shape)
    schemas = [
        s
        for s in op.schemas.values()
        if s.form == form
        and not set(s.tensors) & set(benchmark.args)
        and benchmark.overload in (None, s.overload)
    ]
    if shape is None or not schemas:
        return []
    schema, named = schemas[0], benchmark.layouts
    call = {n: layouts.BROADCASTS.get(named.get(n, ""), tuple)(shape) for n in schema.inputs}
    call |= {
        name: own for name, each in benchmark.shapes.items() if (own := here(each)) is not None
    }
    make = Factory(op, device, (), "benchmark", "0")
    dtypes = itertools.islice(itertools.cycle((dtype, *benchmark.list_dtypes)), benchmark.count)
    members = [
        make.make(
            schema,
            call,
            each,
            dtypes=benchmark.tensor_dtypes,
            layouts={
                n: layouts.NAMED.get(layout, layouts.contiguous) for n, layout in named.items()
            },
            numbers={name: parse_number(text) for name, text in benchmark.args.items()},
        )[0]
        for each in dtypes
    ]
    case = join(make, members) if schema.lists else members[0]
    if refusal := contract_of(op, case).refusal:
        raise UsageError(
            f"{op.family.folder}/op.yaml: the benchmark {benchmark.name!r} "
            f"is invalid for {op.name}: {refusal}."
        )
    return [case]
