"""The result file. docs/reference.md describes each field."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from atenport._base.names import CANDIDATE, Device
from atenport._engine.results import Finding, Row, Timing, Verdict

FORMAT = "atenport-result/1"
MIGRATION_FORMAT = "atenport-migration-result/1"

Level = Literal["default", "full", "huge"]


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
    command: Literal["parity", "bench", "replay", "migrate"] = "parity"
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
    random_cases: dict[str, int] = {}  # By "OP DEVICE [N]": a count that replaces the budget.
    against: str | None = None  # A migration's fork or callable. Its `workspace` is its own.
    reference: str | None = None  # With one, `ops` only names the candidate's row.
    examples: str | None = None
    stored_examples: list[str] = []  # Their names in the cache, if Python was given them.
    opinfo: bool = False  # Then `ops` are OpInfo's, and each shard has ops of its own.
    strict: bool = False
    where: str | None = None  # This and the next three narrow a run.
    overloads: list[str] = []
    forms: list[str] = []
    time_limit: float | None = None
    rows: list[str] = []  # This and the rest are bench's.
    seconds: float = 0.5
    with_compile: bool = False

    @property
    def is_migration(self) -> bool:
        return self.command == "migrate"

    @property
    def subject(self) -> str:
        return CANDIDATE if self.candidate or self.opinfo else self.implementation

    @property
    def is_of_any_kernel(self) -> bool:
        """Or else of a workspace's ops, or of a migration."""
        return bool(self.reference or self.examples or self.opinfo)

    @property
    def usual_timeout(self) -> float:
        """A user's kernel may compile for each new shape."""
        return 30 if self.is_of_any_kernel else 10

    @property
    def narrowing(self) -> list[str]:
        """In words."""
        limits = {
            "calls that a predicate lets through": self.where,
            f"the overloads {', '.join(self.overloads)}": self.overloads,
            f"the forms {', '.join(self.forms)}": self.forms,
            f"what fits in {self.time_limit or 0:g} s": self.time_limit is not None,
        }
        return [text for text, holds in limits.items() if holds]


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
