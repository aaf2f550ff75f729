"""Turns a manifest's benchmarks into cases."""

from collections.abc import Iterator, Sequence
from typing import Literal

from atenport._cases import layouts
from atenport._cases.factory import Factory
from atenport._cases.model import Case
from atenport._errors import UsageError
from atenport._manifest.model import LEGACY, Benchmark, Device, Op
from atenport._oracle.contract import contract_of
from atenport._schema import Form, parse_number

Size = Literal["tiny", "medium", "large"]

COMPILED, LIMIT = "compile", "limit"


def size_of(case: Case) -> Size:
    return "tiny" if case.numel <= 1 << 10 else "large" if case.numel >= 1 << 22 else "medium"


def legacy_takes(op: Op, device: Device, dtypes: set[str]) -> bool:
    legacy = op.family.implementations.get(LEGACY)
    return legacy is not None and dtypes <= set(legacy.dtypes.get(device, dtypes))


def benchmark_cases(op: Op, device: Device, dtypes: Sequence[str]) -> Iterator[tuple[str, Case]]:
    """Each row's name and case. `dtypes` replaces the manifest's choice, unless it is empty."""
    for benchmark in op.benchmarks:
        usual = ["float32", "bfloat16"]
        if benchmark is op.benchmarks[0] and legacy_takes(op, device, {"float16"}):
            usual.append("float16")
        for form in benchmark.forms:
            for dtype in dtypes or benchmark.dtypes or usual:
                if dtype in op.dtypes:
                    yield from (
                        (benchmark.name, case)
                        for case in _cases(op, device, benchmark, form, dtype)
                    )


def _cases(op: Op, device: Device, benchmark: Benchmark, form: Form, dtype: str) -> list[Case]:
    shape = benchmark.shape.get(device) if isinstance(benchmark.shape, dict) else benchmark.shape
    schemas = [
        s
        for s in op.schemas.values()
        if s.form == form and not set(s.tensors) & set(benchmark.args)
    ]
    if shape is None or not schemas:
        return []
    named = benchmark.layouts
    call = {n: layouts.BROADCASTS.get(named.get(n, ""), tuple)(shape) for n in schemas[0].inputs}
    [case] = Factory(op, device, [dtype], "benchmark", "0").make(
        schemas[0],
        call,
        layouts={
            name: layouts.WRITABLE.get(layout, layouts.contiguous) for name, layout in named.items()
        },
        numbers={name: parse_number(text) for name, text in benchmark.args.items()},
    )
    if refusal := contract_of(op, case).refusal:
        raise UsageError(
            f"{op.family.folder}/op.yaml: the benchmark {benchmark.name!r} "
            f"is invalid for {op.name}: {refusal}."
        )
    return [case]
