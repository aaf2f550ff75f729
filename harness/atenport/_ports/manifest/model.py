"""What op.yaml holds. docs/reference.md describes each key."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from atenport._base.errors import UsageError
from atenport._base.names import LEGACY, Device, Form
from atenport._engine.symptoms import Symptom
from atenport._ports.schema import Schema

SPEC_FILE, REFERENCE_FILE = "spec.py", "reference.py"

Name = Annotated[str, Meta(pattern=r"^_*[A-Za-z][A-Za-z0-9_]*$")]
TorchSeries = Annotated[str, Meta(pattern=r"^\d+\.\d+$")]
Sizes = tuple[Annotated[int, Meta(ge=1)], ...]


class Entry(Struct, forbid_unknown_fields=True, frozen=True):
    pass


class OpEntry(Entry, frozen=True):
    schemas: Annotated[tuple[str, ...], Meta(min_length=1)]
    dtypes: Annotated[tuple[str, ...], Meta(min_length=1)]
    dispatch: dict[Device, str] = {}


class Implementation(Entry, frozen=True):
    runtime: Literal["th", "aten"]
    sources: Annotated[tuple[str, ...], Meta(min_length=1)]
    dtypes: dict[Device, tuple[str, ...]] = {}


class Difference(Entry, frozen=True):
    name: str
    kind: Literal["intended-change", "legacy-bug", "builtin-bug", "undefined"]
    reason: Annotated[str, Meta(min_length=1)]
    ported: tuple[Literal["returns", "raises"], ...]
    legacy: tuple[Symptom, ...] = ()
    builtin: tuple[Symptom, ...] = ()
    ops: tuple[str, ...] = ()
    devices: tuple[Device, ...] = ()
    forms: tuple[Form, ...] = ()
    dtypes: tuple[str, ...] = ()
    when: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    torch: tuple[TorchSeries, ...] = ()
    intermittent: bool = False  # A data race, which no run can be sure to meet.

    def covers(self, form: Form, dtypes: set[str], traits: frozenset[str]) -> bool:
        return (
            form in (self.forms or (form,))
            and dtypes <= set(self.dtypes or dtypes)
            and traits >= set(self.when)
            and traits.isdisjoint(self.unless)
        )


class Benchmark(Entry, frozen=True):
    name: str
    shape: Sizes | dict[Device, Sizes]
    ops: tuple[str, ...] = ()
    forms: tuple[Form, ...] = ("functional", "out")
    dtypes: tuple[str, ...] = ()
    tensor_dtypes: dict[str, str] = {}  # Of tensors that do not have the row's.
    layouts: dict[str, str] = {}
    args: dict[str, str] = {}
    shapes: dict[str, Sizes | dict[Device, Sizes]] = {}  # Of tensors that do not have `shape`.
    overload: str | None = None
    count: Annotated[int, Meta(ge=1, le=100_000)] = 1  # The length of each list.
    list_dtypes: tuple[str, ...] = ()  # Those that take turns with the row's own along a list.
    example: str = ""  # With no spec: the function in reference.py that makes the call.


class Manifest(Entry, frozen=True):
    format: int
    ops: Annotated[dict[Name, Any], Meta(min_length=1)]
    implementations: dict[Name, Any] | None = None
    surveyed_torch: dict[Device, tuple[TorchSeries, ...]] | None = None
    differences: tuple[Difference, ...] | None = None
    benchmarks: tuple[Benchmark, ...] | None = None
    huge: tuple[Benchmark, ...] | None = None
    integration: Any = None  # Read by _ports/integration.py, when an op is loaded.


@dataclass(frozen=True, eq=False)
class Family:
    folder: Path
    implementations: dict[str, Implementation]
    surveyed_torch: dict[Device, tuple[str, ...]] | None

    @property
    def manifest(self) -> Path:
        return self.folder / "op.yaml"

    @cached_property
    def has_spec(self) -> bool:
        """Without one, its ops are checked against references in PyTorch."""
        return (self.folder / SPEC_FILE).exists()

    @property
    def truth_file(self) -> Path:
        """It need not exist, if ATen's own ops are the truth."""
        return self.folder / (SPEC_FILE if self.has_spec else REFERENCE_FILE)

    @property
    def workspace(self) -> Path:
        return self.folder.parent.parent

    def sources(self, implementation: str) -> list[Path]:
        patterns = self.implementations[implementation].sources
        return sorted({path for pattern in patterns for path in self.workspace.glob(pattern)})


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    family: Family
    schemas: dict[str, Schema]
    dtypes: tuple[str, ...]
    dispatch: dict[Device, str]
    differences: tuple[Difference, ...]
    benchmarks: tuple[Benchmark, ...]
    has_siblings: bool = False  # Its manifest has other ops.
    huge: tuple[Benchmark, ...] = ()  # With no spec: the calls of that level.

    @property
    def keyword_only(self) -> set[str]:
        """What the torch function takes by name: whatever any overload does."""
        schemas = self.schemas.values()
        return {each.name for schema in schemas for each in schema.parameters if each.keyword_only}

    def require_implementation(self, name: str) -> None:
        if name not in self.family.implementations:
            known = ", ".join(self.family.implementations) or "none; pass --candidate"
            raise UsageError(f"{self.name} has no implementation {name!r}. It has: {known}.")

    def dtypes_among(self, wanted: Sequence[str]) -> list[str]:
        """All of them if none is named."""
        return [dtype for dtype in self.dtypes if dtype in (wanted or self.dtypes)]

    def legacy_takes(self, device: Device, dtypes: set[str]) -> bool:
        legacy = self.family.implementations.get(LEGACY)
        return legacy is not None and dtypes <= set(legacy.dtypes.get(device, dtypes))

    def functional(self, schema: Schema) -> Schema | None:
        """The functional overload with the same inputs."""
        others = self.schemas.values()
        return next(
            (s for s in others if s.written is None and s.signature == schema.signature), None
        )
