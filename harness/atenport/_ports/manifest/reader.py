"""Reads one op.yaml, and checks what its types alone cannot."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from atenport._base import dtypes as _dtypes
from atenport._base.names import BUILTIN, CANDIDATE, COMPILED, DEVICES, LIMIT, PORTED
from atenport._base.numbers import parse_number
from atenport._engine.cases.layouts import BENCHMARK_LAYOUTS
from atenport._ports.describable import require_describable
from atenport._ports.manifest.document import Document, Place
from atenport._ports.manifest.model import (
    REFERENCE_FILE,
    SPEC_FILE,
    Benchmark,
    Difference,
    Family,
    Implementation,
    Manifest,
    Op,
    OpEntry,
)
from atenport._ports.schema import Schema, parse_schema

T = TypeVar("T")

FORMAT = 1
SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cu")


def read_ops(path: Path) -> list[Op]:
    return _Reader(path).ops()


def _schema_for_a_spec(text: str) -> Schema:
    schema = parse_schema(text)
    try:
        require_describable(schema)
    except ValueError as error:
        raise ValueError(f"{error}. With no {SPEC_FILE}, an op can have any schema") from None
    return schema


class _Reader:
    def __init__(self, path: Path) -> None:
        self.document = document = Document(path)
        document.require_format(FORMAT)
        self.manifest = document.convert((), Manifest)

    def ops(self) -> list[Op]:
        manifest = self.manifest
        implementations = {
            name: self.implementation(name) for name in manifest.implementations or {}
        }
        family = Family(self.document.path.parent, implementations, manifest.surveyed_torch)
        entries = {name: self.document.convert(("ops", name), OpEntry) for name in manifest.ops}
        schemas = {name: self.schemas(name, entry, family) for name, entry in entries.items()}
        differences = [self.difference(*each) for each in enumerate(manifest.differences or ())]
        if manifest.huge and family.has_spec:
            raise self.document.error(("huge",), f"the huge calls follow from {SPEC_FILE}")
        benchmarks, huge = (
            [self.benchmark((key, n), entry, schemas, family) for n, entry in enumerate(rows or ())]
            for key, rows in (("benchmarks", manifest.benchmarks), ("huge", manifest.huge))
        )
        ops = []
        for name, entry in entries.items():
            place = ("ops", name)
            self.document.require_known(
                (*place, "dispatch"), entry.dispatch.values(), implementations, "implementation"
            )
            ops.append(
                Op(
                    name,
                    family,
                    schemas[name],
                    self.dtypes(place, entry.dtypes),
                    {device: entry.dispatch.get(device, PORTED) for device in DEVICES},
                    tuple(each for each in differences if name in (each.ops or entries)),
                    tuple(each for each in benchmarks if name in (each.ops or entries)),
                    has_siblings=len(entries) > 1,
                    huge=tuple(each for each in huge if name in (each.ops or entries)),
                )
            )
        return ops

    def parsed(
        self, place: Place, parse: Callable[[str], T], texts: Iterable[str]
    ) -> tuple[T, ...]:
        values = []
        for index, text in enumerate(texts):
            try:
                values.append(parse(text))
            except ValueError as error:
                raise self.document.error((*place, index), str(error)) from None
        return tuple(values)

    def dtypes(self, place: Place, spellings: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.parsed((*place, "dtypes"), _dtypes.canonical, spellings)))

    def schemas(self, op: str, entry: OpEntry, family: Family) -> dict[str, Schema]:
        place = ("ops", op, "schemas")
        schemas: dict[str, Schema] = {}
        parse = _schema_for_a_spec if family.has_spec else parse_schema
        for index, schema in enumerate(self.parsed(place, parse, entry.schemas)):
            wanted = f"{op}_" if schema.form == "in-place" else op
            # Torch's own ops may write an argument under their plain name.
            if schema.function not in ((wanted,) if family.has_spec else (op, f"{op}_")):
                cause = f"the {schema.form} form of {op} must be named {wanted}"
                raise self.document.error((*place, index), cause)
            if schemas.setdefault(schema.name, schema) is not schema:
                raise self.document.error((*place, index), f"repeated overload {schema.name!r}")
        return schemas

    def implementation(self, name: str) -> Implementation:
        place = ("implementations", name)
        if name in (BUILTIN, CANDIDATE, COMPILED, LIMIT):
            raise self.document.error(place, f"the name {name!r} is reserved")
        entry = self.document.convert(place, Implementation)
        self.parsed((*place, "sources"), self.check_sources, entry.sources)
        dtypes = {device: self.dtypes(place, names) for device, names in entry.dtypes.items()}
        return replace(entry, dtypes=dtypes)

    def check_sources(self, pattern: str) -> None:
        workspace = self.document.path.parents[2]
        if Path(pattern).is_absolute():
            raise ValueError(f"{pattern!r} must be relative to the workspace")
        if not pattern.endswith(SOURCE_SUFFIXES):
            raise ValueError(f"{pattern!r} must end in one of {', '.join(SOURCE_SUFFIXES)}")
        if not any(workspace.glob(pattern)):
            raise ValueError(f"no file in {workspace} matches {pattern!r}")

    def difference(self, index: int, entry: Difference) -> Difference:
        place = ("differences", index)
        self.document.require_known((*place, "ops"), entry.ops, self.manifest.ops, "op")
        if not entry.ported or bool(entry.legacy) == bool(entry.builtin):
            cause = (
                "a difference gives the outcome of `ported`, and of either `legacy` or `builtin`"
            )
            raise self.document.error(place, cause)
        if any(entry.name == other.name for other in (self.manifest.differences or ())[:index]):
            raise self.document.error(place, f"repeated difference {entry.name!r}")
        return replace(entry, dtypes=self.dtypes(place, entry.dtypes))

    def benchmark(
        self, place: Place, entry: Benchmark, schemas: dict[str, dict[str, Schema]], family: Family
    ) -> Benchmark:
        if entry.example and family.has_spec:
            raise self.document.error(place, f"`example` is for an op with no {SPEC_FILE}")
        of_tensors = entry.layouts or entry.shapes or entry.tensor_dtypes
        describes = of_tensors or entry.list_dtypes or entry.count > 1
        if not family.has_spec and (describes or not entry.example):
            cause = f"with no {SPEC_FILE}, a function of {REFERENCE_FILE} makes the whole call"
            raise self.document.error(place, f"{cause}: name it as `example`")
        self.document.require_known((*place, "ops"), entry.ops, schemas, "op")
        overloads = [schema for op in entry.ops or schemas for schema in schemas[op].values()]
        tensors = dict.fromkeys(name for schema in overloads for name in schema.tensors)
        numbers = {
            p.name: p for schema in overloads for p in schema.parameters if p.type != "Tensor"
        }
        self.document.require_known((*place, "layouts"), entry.layouts, tensors, "tensor")
        self.document.require_known(
            (*place, "layouts"), entry.layouts.values(), BENCHMARK_LAYOUTS, "layout"
        )
        self.document.require_known((*place, "shapes"), entry.shapes, tensors, "tensor")
        self.document.require_known(
            (*place, "tensor_dtypes"), entry.tensor_dtypes, tensors, "tensor"
        )
        own = self.parsed(
            (*place, "tensor_dtypes"), _dtypes.canonical, entry.tensor_dtypes.values()
        )
        entry = replace(entry, tensor_dtypes=dict(zip(entry.tensor_dtypes, own, strict=True)))
        if entry.overload is not None:
            names = dict.fromkeys(schema.overload for schema in overloads)
            self.document.require_known(place, [entry.overload], names, "overload")
        list_dtypes = self.parsed((*place, "list_dtypes"), _dtypes.canonical, entry.list_dtypes)
        if not entry.example:  # That function takes any.
            self.document.require_known((*place, "args"), entry.args, numbers, "parameter")
        self.parsed((*place, "args"), parse_number, entry.args.values())
        return replace(entry, dtypes=self.dtypes(place, entry.dtypes), list_dtypes=list_dtypes)
