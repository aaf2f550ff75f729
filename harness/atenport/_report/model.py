"""The result file. docs/reference.md describes each field."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from atenport._engine.cases.model import Case
from atenport._engine.picture import Picture
from atenport._engine.symptoms import Symptom
from atenport._ports.generators.benchmarks import Size
from atenport._ports.manifest.model import CANDIDATE, Device
from atenport._ports.oracle.reference import WrongElement
from atenport._ports.schema import Form

FORMAT = "atenport-result/1"

Verdict = Literal["pass", "fail", "not-run"]
Level = Literal["default", "full", "huge"]
_Positive = Annotated[float, Meta(gt=0)]

DIGESTS = 2**48  # Digests are summed modulo this, so that shards add up.


class Container(Struct, kw_only=True):
    """Only the container runner can see the digests: a process in the image knows just `base`."""

    base: str
    base_digest: str | None = None
    image: str | None = None
    image_digest: str | None = None
    engine: str | None = None


class Environment(Struct, kw_only=True):
    atenport: str
    python: str
    system: str
    torch: str
    cuda: str | None
    cpu: str
    cpu_capability: str
    threads: int
    gpus: list[str]
    compilers: list[str]
    flags: list[str]
    driver: str | None = None
    container: Container | None = None


class Arguments(Struct, kw_only=True):
    command: Literal["parity", "bench", "replay"] = "parity"
    workspace: str | None = None  # None is the bundled one.
    ops: list[str] = []
    devices: list[Device] = []
    dtypes: list[str] = []
    candidate: str | None = None
    implementation: str = "ported"
    level: Level = "default"
    seed: int = 0
    budget: float = 20
    timeout: float = 10
    sanitize: bool = False
    shards: list[int] = field(default_factory=lambda: [1])  # Those that this file holds.
    shard_count: int = 1
    random_cases: dict[str, int] = {}  # By "OP DEVICE": a count that replaces the budget.
    rows: list[str] = []  # This and the rest are bench's.
    seconds: float = 0.5
    with_compile: bool = False

    @property
    def subject(self) -> str:
        return CANDIDATE if self.candidate else self.implementation


class Finding(Struct, kw_only=True):
    id: str
    title: str
    party: str
    symptom: Symptom | Literal["stale-difference"]
    detail: str
    likely: str = ""
    cases: int = 0
    traits: list[str] = []
    confirmed: bool = True  # Whether a fresh worker failed in the same way.
    others: dict[str, str] = {}  # What the other parties did on the minimal case.
    case: Case | None = None
    element: WrongElement | None = None
    picture: Picture | None = None
    larger_picture: Picture | None = None  # Of another case, since a minimal one shows no pattern.
    script: str = ""


class Declared(Struct, kw_only=True):
    name: str
    kind: str
    party: str
    reason: str
    cases: int = 0
    required: bool = True  # Whether a run of all shards has to meet it.


class Tally(Struct):
    passed: int = 0
    failed: int = 0
    not_run: int = 0


class Row(Struct, kw_only=True):
    op: str
    device: Device
    cases: int = 0
    verdict: Verdict = "not-run"
    reason: str = ""  # Why the verdict is not-run.
    lacks_a_shard: bool = False  # Then that is the reason.
    incomplete: bool = False  # Work that was planned did not run, so the whole run is no pass.
    seconds: float = 0
    sources: str = ""
    kinds: dict[str, Tally] = {}
    not_run: dict[str, int] = {}  # Cases that were planned, by the reason.
    not_covered: dict[str, int] = {}  # Cases that the kernel or the machine has no means for.
    notes: dict[str, int] = {}
    findings: list[Finding] = []
    differences: list[Declared] = []
    digest: int = 0  # Of the subject's outputs.

    def miss(self, reason: str) -> None:
        """Counts a planned case that did not run."""
        self.not_run[reason] = self.not_run.get(reason, 0) + 1
        self.incomplete = True


class Ratio(Struct):
    """How many times faster the subject is, with its interval."""

    value: _Positive
    low: float
    high: float
    verdict: Literal["faster", "slower", "same", "unclear"]


class Timing(Struct, kw_only=True):
    op: str
    device: Device
    name: str
    form: Form
    dtype: str
    size: Size
    shape: list[int]
    bytes: int
    subject: str
    medians: dict[str, _Positive] = {}
    ratios: dict[str, Ratio] = {}
    gb_per_second: float | None = None
    share_of_limit: _Positive | None = None
    host_seconds: dict[str, float] = {}
    problems: dict[str, str] = {}
    samples: dict[str, list[float]] = {}

    @property
    def label(self) -> str:
        return f"{self.op} {self.device} {self.name}, {self.form}, {self.dtype}"


class Comparison(Struct, kw_only=True):
    """With an earlier run, by --reproduce or --against."""

    details: list[str]
    conclusion: str
    verdict: Verdict


class Part(Struct):
    """One of the runs in a result. Its `ops` and `devices` are those that it ran."""

    environment: Environment
    arguments: Arguments


class Result(Struct, kw_only=True):
    format: str = FORMAT
    environment: Environment
    arguments: Arguments
    finished: Annotated[datetime, Meta(tz=True)] = field(default_factory=lambda: datetime.now(UTC))
    interrupted: bool = False
    results: list[Row] = []
    timings: list[Timing] = []
    comparisons: list[Comparison] = []
    merged: list[Part] = []

    @property
    def findings(self) -> list[Finding]:
        return [finding for row in self.results for finding in row.findings]

    @property
    def parts(self) -> list[Part]:
        ran = [row for row in self.results if row.cases]
        ops = list(dict.fromkeys(row.op for row in ran))
        devices = list(dict.fromkeys(row.device for row in ran))
        own = Part(self.environment, replace(self.arguments, ops=ops, devices=devices))
        return self.merged or [own]

    def part_of(self, row: Row) -> Part:
        for part in self.parts:
            if row.op in part.arguments.ops and row.device in part.arguments.devices:
                return part
        return self.parts[0]

    @property
    def verdict(self) -> Verdict:
        of_rows = {row.verdict for row in self.results}
        compared = {comparison.verdict for comparison in self.comparisons}
        if "fail" in of_rows | compared:
            return "fail"
        has_gaps = any(row.lacks_a_shard or row.incomplete for row in self.results)
        is_whole = not (self.interrupted or has_gaps or "not-run" in compared)
        return "pass" if "pass" in of_rows and is_whole else "not-run"

    @property
    def exit_status(self) -> int:
        return {"pass": 0, "fail": 1, "not-run": 3}[self.verdict]
