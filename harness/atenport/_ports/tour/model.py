"""What a tour's file holds. docs/tour.md describes each key."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from atenport._base.dtypes import DTYPES
from atenport._base.errors import UsageError
from atenport._base.files import BUNDLED
from atenport._base.names import LEGACY, Device
from atenport._ports.libraries import TOUR_FOLDER, has_source_for
from atenport._ports.manifest.document import Document
from atenport._ports.manifest.model import Entry, Op
from atenport._ports.manifest.workspace import Workspace

FORMAT = 1
_GLOSSARY = BUNDLED / "ported/common/tour/helpers.yaml"
Names = Annotated[tuple[str, ...], Meta(min_length=1)]


class WrongTurn(Entry, frozen=True):
    traits: Names  # A case with any one of them may show the fault.
    why: str


class TourStep(Entry, frozen=True):
    implementation: str
    title: str
    why: str
    files: dict[str, str]  # By role. A role that is left out stays as in the step before.
    excerpts: dict[str, Names] = {}  # By role: how the definitions to show of a long file start.
    keeps: tuple[str, ...] = ()  # The declared differences in which it is not yet like the port.
    wrong_turn: WrongTurn | None = None
    standalone: bool = False  # Whether it needs only torch's headers.
    differentiable: bool = False  # Whether its gradients are checked.

    def turns_wrong_on(self, traits: Iterable[str]) -> bool:
        return self.wrong_turn is not None and not set(self.wrong_turn.traits).isdisjoint(traits)


class TourFile(Entry, frozen=True):
    format: int
    dtypes: Names
    benchmarks: tuple[str, ...]
    steps: Annotated[tuple[TourStep, ...], Meta(min_length=1)]


class Glossary(Entry, frozen=True):
    format: int
    helpers: dict[str, str]


@dataclass(frozen=True)
class Tour:
    op: Op
    dtypes: tuple[str, ...]
    benchmarks: tuple[str, ...]
    steps: dict[int, TourStep]  # By number, from 1.
    helpers: dict[str, str]  # What each of the project's own names does.

    @property
    def standalone_step(self) -> int | None:
        return max((n for n, step in self.steps.items() if step.standalone), default=None)

    def runs_on(self, number: int, device: Device) -> bool:
        return has_source_for(self.op.family, self.steps[number].implementation, device)

    def before(self, number: int, device: Device) -> int | None:
        """The step that served this device until now."""
        return next((n for n in range(number - 1, 0, -1) if self.runs_on(n, device)), None)

    def files(self, number: int) -> dict[str, str]:
        steps = (self.steps[n] for n in range(1, number + 1))
        return {role: path for step in steps for role, path in step.files.items()}


def tour_file(op: Op) -> Path:
    return op.family.folder / TOUR_FOLDER / f"{op.name}.yaml"


def toured_ops(workspace: Workspace) -> list[str]:
    return [op.name for op in workspace.ops.values() if tour_file(op).exists()]


def read_tour(workspace: Workspace, name: str) -> Tour:
    if name not in (toured := toured_ops(workspace)):
        raise UsageError(f"{name!r} has no tour. These have: {', '.join(toured) or 'none'}.")
    op = workspace.op(name)
    document = Document(tour_file(op))
    document.require_format(FORMAT)
    file = document.convert((), TourFile)
    document.require_known(("dtypes",), file.dtypes, DTYPES, "dtype")
    rows = [benchmark.name for benchmark in op.benchmarks]
    document.require_known(("benchmarks",), file.benchmarks, rows, "benchmark")
    steps = {index + 1: _checked(document, op, index, s) for index, s in enumerate(file.steps)}
    helpers = Document(_GLOSSARY).convert((), Glossary).helpers
    return Tour(op, file.dtypes, file.benchmarks, steps, helpers)


def _checked(document: Document, op: Op, index: int, step: TourStep) -> TourStep:
    place = ("steps", index)
    implementations = op.family.implementations
    document.require_known(place, [step.implementation], implementations, "implementation")
    declared = [difference.name for difference in op.differences]
    document.require_known((*place, "keeps"), step.keeps, declared, "difference")
    for role, path in step.files.items():
        if not (op.family.workspace / path).is_file():
            raise document.error((*place, "files", role), f"the workspace has no file {path!r}")
    if step.implementation == LEGACY:
        return replace(step, keeps=tuple(each.name for each in op.differences if each.legacy))
    return step
