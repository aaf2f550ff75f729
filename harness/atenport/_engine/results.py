"""What a check found for one op on one device. docs/reference.md describes each field."""

from statistics import median
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from atenport._base.names import LIMIT, Device, Form
from atenport._engine.cases.model import Case
from atenport._engine.coverage import Coverage
from atenport._engine.picture import Picture
from atenport._engine.problems import WrongElement
from atenport._engine.statistics import Ratio, paired_ratio
from atenport._engine.symptoms import Symptom

Verdict = Literal["pass", "fail", "not-run"]
Size = Literal["tiny", "medium", "large"]
_Positive = Annotated[float, Meta(gt=0)]

MIN_ROUNDS = 11  # Of a benchmark. Fewer give no 99% interval.
DIGESTS = 2**48  # Digests are summed modulo this, so that shards add up.


def size_of(numel: int) -> Size:
    return "tiny" if numel <= 1 << 10 else "large" if numel >= 1 << 22 else "medium"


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
    declaration: str = ""  # The block of op.yaml that would accept another party's deviation.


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
    not_covered: int = 0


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
    coverage: Coverage = field(default_factory=Coverage)
    digest: int = 0  # Of the subject's outputs.
    draws: list[int] = []  # For each example and dtype, how many random cases were drawn from it.

    def miss(self, reason: str) -> None:
        """Counts a planned case that did not run."""
        self.not_run[reason] = self.not_run.get(reason, 0) + 1
        self.incomplete = True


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

    def fill(
        self, samples: dict[str, list[float]], host: dict[str, float], problems: dict[str, str]
    ) -> None:
        """Works out the figures. The n-th sample of every party is from the same round."""
        self.host_seconds, self.problems = host, problems
        self.medians = {party: median(each) for party, each in samples.items()}
        self.samples = {party: [float(f"{s:.4g}") for s in each] for party, each in samples.items()}
        if ours := samples.get(self.subject):
            others = {party: each for party, each in samples.items() if party != self.subject}
            self.ratios = {party: paired_ratio(ours, each) for party, each in others.items()}
            self.gb_per_second = self.bytes / self.medians[self.subject] / 1e9
            if limit := self.ratios.pop(LIMIT, None):
                self.share_of_limit = limit.value


def settle(row: Row, whole: bool) -> None:
    """`whole` says that every case was tried, so a difference cannot have been missed."""
    row.findings = [finding for finding in row.findings if finding.symptom != "stale-difference"]
    if whole and row.cases and not row.incomplete and not row.findings:
        row.findings = [
            Finding(
                id=f"stale-{row.op}-{row.device}-{declared.name}",
                title=f"the declared difference {declared.name!r} no longer occurs",
                party=declared.party,
                symptom="stale-difference",
                detail="No case showed it. Remove it from op.yaml, or narrow it.",
            )
            for declared in row.differences
            if declared.required and not declared.cases
        ]
    if row.findings:
        row.verdict = "fail"
    elif row.cases and not (row.reason or row.incomplete):
        row.verdict = "pass"
    else:
        unrun = "some planned work did not run" if row.cases else "there is no case"
        first = next(iter(row.not_run or row.not_covered), unrun)
        row.verdict, row.reason = "not-run", row.reason or (unrun if row.cases else first)
