"""A check in a migration's own terms: which side has each fault, and what may be kept."""

import fnmatch
from collections.abc import Collection
from typing import Literal

from msgspec import Struct, field

from atenport._base.names import Device
from atenport._migration.extension.model import Build
from atenport._migration.stable.facts import Proof
from atenport._report.model import Result

NEEDS_CUDA = "calls that need CUDA"  # What a case lacks, if only that stopped it.
Fault = Literal[
    "values", "layout", "unwritten", "stream", "unstable", "out-of-bounds", "crash", "hang"
]
FAULTS: dict[Fault, str] = {
    "values": "gives another answer",
    "layout": "depends on the layout of its arguments",
    "unwritten": "leaves output unwritten, or reads memory that it never wrote",
    "stream": "ignores the current stream",
    "unstable": "varies from run to run by more than rounding",
    "out-of-bounds": "writes out of bounds",
    "crash": "crashes",
    "hang": "hangs",
}
# `differs`: the other side's own. `shared` and `mended`: the original's.
Standing = Literal["differs", "shared", "mended"]


class EntryFault(Struct):
    """The first case of one kind of fault in one entry point."""

    entry: str
    device: Device
    fault: Fault
    standing: Standing
    recording: str
    variant: str
    detail: str
    cases: int = 1
    findings: list[str] = field(default_factory=list)  # The ids of its shrunk cases in `run`.

    @property
    def id(self) -> str:
        return f"{self.entry}:{self.fault}"


class EntryRow(Struct):
    entry: str
    device: Device
    calls: int = 0
    cases: int = 0
    compared: int = 0  # Calls whose values were compared.
    error: float = 0  # The largest, as a share of the tolerance.
    noise: float = 0  # The largest between two runs of the original.
    verdict: Literal["pass", "fail", "not-run"] = "not-run"
    notes: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)  # Calls that should have been compared.


class Gap(Struct, frozen=True):
    """Code that the patch changes, and that nothing ran."""

    name: str  # FILE, FILE:FUNCTION, or an entry point.
    why: str
    lines: tuple[int, ...] = ()
    needs_gpu: bool = False

    @property
    def shortest_name(self) -> str:
        """`cuda` takes in only the lines for CUDA, and not the rest of their functions."""
        return "cuda" if self.needs_gpu else self.name

    def is_named_by(self, pattern: str) -> bool:
        """A file's name stands for all that is in it."""
        names = [self.name, self.name.rpartition(":")[0], self.shortest_name]
        return pattern in names or any(fnmatch.fnmatchcase(name, pattern) for name in names)


class Summary(Struct):
    format: str
    other: str
    torch: str
    results: list[EntryRow]
    findings: list[EntryFault]
    unrecorded: list[str]  # Native functions with no recorded call.
    run: Result | None = None  # The findings in full, for `replay` and `report`.
    proof: Proof | None = None  # Of the stable ABI, if that is the target.

    @property
    def differs(self) -> bool:
        return any(row.verdict == "fail" for row in self.results)

    @property
    def agrees(self) -> bool:
        return not self.differs and any(row.verdict == "pass" for row in self.results)

    @property
    def missed(self) -> list[str]:
        return [call for row in self.results for call in row.missed]

    @property
    def passes(self) -> bool:
        return self.agrees and not self.missed

    @property
    def mended(self) -> set[str]:
        """The original's faults that the other side has in no case."""
        ids = {f.id for f in self.findings if f.standing == "mended"}
        return ids - {f.id for f in self.findings if f.standing != "mended"}

    def undeclared(self, kept: Collection[str]) -> list[EntryFault]:
        return [f for f in self.findings if f.standing == "shared" and f.id not in kept]

    def exit_status(self, kept: Collection[str]) -> int:
        if self.differs or self.undeclared(kept) or (self.proof and self.proof.faults):
            return 1
        return 0 if self.passes and not (self.proof and self.proof.missed) else 3


class Checked(Struct):
    """What building and checking came to. It is plain data, so a container can send it back."""

    builds: dict[str, Build] = {}
    plain: bool = False  # The working copy got no TH headers.
    no_build: str = ""  # Why the working copy does not build. Then there is no summary.
    summary: Summary | None = None

    @property
    def set_aside(self) -> list[str]:
        return [label for build in self.builds.values() for label in build.set_aside]
