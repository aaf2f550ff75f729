"""Makes each recorded call on both sides, and says whose fault each disagreement is.

The original on contiguous tensors gives the answer. Each variant of the call is then made on the
original too: where it misses its own answer, the fault is the original's.
"""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from atenport._base.errors import SetupError
from atenport._engine.workers.process import START_SECONDS, Died, Worker, Zygote
from atenport._migration import results, variants
from atenport._migration.calls import Call
from atenport._migration.extension.model import Build
from atenport._migration.protocol import Load, Loaded, Measure, Run, Seen
from atenport._migration.results import Fault, Finding, Result, Row, Standing
from atenport._migration.variants import AS_RECORDED, Variant

_REPEATS = 3  # Of the other side's plain call, and of calls that look for a race.
_NO_CALL = ("absent", "unusable")
_FAULTS: dict[variants.Kind, Fault] = {
    "values": "values",
    "layout": "layout",
    "unwritten": "unwritten",
    "output": "unwritten",
    "stream": "stream",
}


@dataclass(frozen=True)
class Settings:
    ulps: float
    timeout: float
    complete: bool  # The other side must have every entry point. A fork need not.


@dataclass
class Agreed:
    """A call on which both sides agree, and all that a test of it needs."""

    call: Call
    answer: Path | None  # None if both refuse it.
    variants: list[Variant]
    poison: bool = True


@dataclass
class Outcome:
    result: Result
    agreed: list[Agreed] = field(default_factory=list)
    natives: set[str] = field(default_factory=set)  # The original's.
    places: dict[str, tuple[str, str]] = field(default_factory=dict)  # As Loaded.entries.


class _Side:
    """A worker, replaced whenever a call may have damaged it."""

    def __init__(self, zygote: Zygote, name: str, side: Build | str, timeout: float) -> None:
        self._zygote, self._name, self._side, self._timeout = zygote, name, side, timeout
        self._worker: Worker | None = None
        self.loaded = self._start()[1]

    def _start(self) -> tuple[Worker, Loaded]:
        worker = self._worker = Worker(self._zygote)
        try:
            return worker, worker.ask(Load(self._side), Loaded, START_SECONDS)
        except Died as death:
            raise SetupError(f"Cannot load {self._name}: {death}") from None

    def ask(self, request: Measure | Run) -> Seen:
        worker = self._worker or self._start()[0]
        try:
            seen = worker.ask(request, Seen, self._timeout)
        except Died as death:
            seen = Seen("hang" if death.symptom == "hang" else "crash", str(death))
        if seen.outcome in ("crash", "hang") or seen.overrun:
            self.close()
        return seen

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None


def _zygote() -> Zygote:
    """glibc poisons no small block that it takes from a thread's cache, so workers have none."""
    name, before = "GLIBC_TUNABLES", os.environ.get("GLIBC_TUNABLES")
    os.environ[name] = ":".join(filter(None, [before, "glibc.malloc.tcache_count=0"]))
    try:
        return Zygote(shares_cores=True, server="atenport._migration.server")
    finally:
        del os.environ[name]
        os.environ.update({name: before} if before else {})


def check(
    original: Build,
    other: Build | str,
    other_name: str,
    calls: Sequence[Call],
    settings: Settings,
    scratch: Path,
    progress: Callable[[int, int, str], None],
) -> Outcome:
    """The answers in the outcome are files in `scratch`."""
    outcome = Outcome(Result(results.FORMAT, other_name, original.torch, [], [], []))
    rows: dict[tuple[str, str], Row] = {}
    files = (scratch / f"{number}.zip" for number in itertools.count())
    with _zygote() as zygote:
        first = _Side(zygote, "the original", original, settings.timeout)
        second = _Side(zygote, other_name, other, settings.timeout)
        try:
            for done, call in enumerate(calls):
                key = call.header.entry, call.header.device
                progress(done, len(calls), "" if key in rows else key[0])
                row = rows.setdefault(key, Row(*key))
                row.calls += 1
                trial = _Trial(first, second, call, settings, files.__next__, row, outcome)
                if row.device == "cuda" and not (original.cuda and first.loaded.has_gpu):
                    trial.note("there is no GPU" if original.cuda else "CUDA was not built")
                else:
                    trial.run()
        finally:
            first.close()
            second.close()
    for row in rows.values():
        if row.compared and row.verdict != "fail":
            row.verdict = "pass"
    outcome.result.results = [rows[key] for key in sorted(rows)]
    outcome.natives = set(first.loaded.entries)
    outcome.places = second.loaded.entries
    return outcome


def _told(seen: Seen) -> str:
    return f"it raises {seen.problem}" if seen.outcome == "raises" else seen.problem


def _may_refuse(variant: Variant, ours: Seen) -> bool:
    """An error is better than a crash, or than garbage for a layout that no recorded call had."""
    is_new_layout = variant.kind == "layout" and variant != AS_RECORDED
    return is_new_layout or ours.outcome in ("crash", "hang")


@dataclass
class _Trial:
    """One recorded call, and its variants."""

    original: _Side
    other: _Side
    call: Call
    settings: Settings
    new_file: Callable[[], Path]
    row: Row
    outcome: Outcome

    def run(self) -> None:
        base = variants.reference(self.call.header)
        measured, answer = self._measure(base)
        if measured.outcome == "raises" and base.layouts:
            base = replace(AS_RECORDED, kind="values")
            measured, answer = self._measure(base)
        if measured.outcome in _NO_CALL:
            self._miss(f"the original cannot answer: {measured.problem}")
            return
        comparable = measured.outcome == "returns" and not measured.erratic
        theirs = self.other.ask(self._request(base, answer if comparable else None, _REPEATS))
        if theirs.outcome in _NO_CALL and not self.settings.complete:
            (self.note if theirs.outcome == "absent" else self._miss)(theirs.problem)
            return
        self.row.cases += 1
        self._overruns(base, measured, theirs)
        if not comparable:
            self._without_answer(base, measured, theirs)
            return
        self.row.noise = max(self.row.noise, measured.error)
        if measured.no_backward:
            self.note(f"gradients are not checked: the original raises {measured.no_backward}")
        if measured.problem:
            self._find("unstable", "shared", base, measured.problem)
        if not theirs.right:
            self._find(self._fault(base, theirs), "differs", base, _told(theirs))
            return
        if measured.mostly_noise:
            self._miss("most of one of the original's outputs varies from run to run")
        else:
            self.row.compared += 1
        self.row.error = max(self.row.error, theirs.error)
        agreed = Agreed(self.call, answer, [base])
        self.outcome.agreed.append(agreed)
        for variant in variants.variants(self.call.header, base, measured.written):
            if "hang" in self._vary(variant, answer, agreed) and self.row.verdict == "fail":
                self.note("after a hang, the call's other variants were not run")
                break

    def _measure(self, variant: Variant) -> tuple[Seen, Path]:
        answer, (ulps, timeout) = self.new_file(), (self.settings.ulps, self.settings.timeout)
        request = Measure(str(self.call.path), variant, str(answer), ulps, timeout / 4)
        return self.original.ask(request), answer

    def _request(self, variant: Variant, answer: Path | None, repeats: int = 1) -> Run:
        return Run(str(self.call.path), variant, str(answer) if answer else None, repeats)

    def _without_answer(self, base: Variant, ours: Seen, theirs: Seen) -> None:
        if ours.outcome != "raises":
            if theirs.outcome in _NO_CALL or (ours.erratic and theirs.outcome != "returns"):
                self._find(self._fault(base, theirs), "differs", base, _told(theirs))
            else:
                survives = not ours.erratic and theirs.outcome in ("returns", "raises")
                fault: Fault = "unstable" if ours.erratic else self._fault(base, ours)
                self._find(fault, "mended" if survives else "shared", base, ours.problem)
                if survives or ours.erratic:
                    self._miss("the original gives no answer to compare with")
        elif theirs.outcome == "raises":
            self.note(f"both refuse a call: {ours.problem}")
            self.outcome.agreed.append(Agreed(self.call, None, [base]))
        else:
            detail = f"{theirs.problem or 'it returns'}, where the original raises {ours.problem}"
            self._find(self._fault(base, theirs), "differs", base, detail)

    def _vary(self, variant: Variant, answer: Path, agreed: Agreed) -> tuple[str, ...]:
        """Returns how the call ended on each side."""
        request = self._request(variant, answer, _REPEATS if variant.kind == "stream" else 1)
        excused = self.new_file()
        excuse = str(excused) if variant.kind == "unwritten" else None
        ours = self.original.ask(replace(request, excuse_to=excuse))
        if variant.kind == "output" and not ours.right:
            return (ours.outcome,)  # The original reads that argument, so it is no mere output.
        theirs = self.other.ask(request)
        self.row.cases += 1
        self._overruns(variant, ours, theirs)
        fault = _FAULTS[variant.kind]
        # To refuse a layout is no fault. To refuse because of what fresh memory holds is one.
        refused = ours.outcome == "raises" and variant.kind == "layout"
        if ours.right or refused:
            if not (theirs.right or (refused and theirs.outcome == "raises")):
                lost = f"\nThe original raises {ours.problem}" if refused else ""
                self._find(fault, "differs", variant, _told(theirs) + lost)
        elif theirs.right or (theirs.outcome == "raises" and _may_refuse(variant, ours)):
            self._find(fault, "mended", variant, _told(ours))
        else:
            self._shared(variant, ours, theirs, excused, agreed)
        if theirs.right:
            self.row.error = max(self.row.error, theirs.error)
            if variant.kind in ("layout", "output"):
                agreed.variants.append(variant)
        return ours.outcome, theirs.outcome

    def _shared(
        self, variant: Variant, ours: Seen, theirs: Seen, excused: Path, agreed: Agreed
    ) -> None:
        """Both are wrong. The original's fault must not hide another."""
        fault, closer = _FAULTS[variant.kind], None
        if theirs.outcome in ("crash", "hang") and theirs.outcome != ours.outcome:
            self._find(self._fault(variant, theirs), "differs", variant, theirs.problem)
        elif ours.wrong and set(theirs.wrong) - set(ours.wrong):
            self._find(fault, "differs", variant, theirs.problem)
        elif variant.kind == "unwritten":
            agreed.poison = False
            if excused.exists():
                closer = excused
                if agreed.answer:  # Excuse what any poison reached.
                    merged = self.new_file()
                    request = self._request(variant, agreed.answer)
                    self.original.ask(replace(request, excuse_to=str(merged)))
                    agreed.answer = merged if merged.exists() else agreed.answer
        elif variant == AS_RECORDED:  # Right or wrong, this is what their program got.
            measured, answer = self._measure(variant)
            closer = answer if measured.right else None
        if closer and not (theirs := self.other.ask(self._request(variant, closer))).right:
            self._find(fault, "differs", variant, _told(theirs))
        self._find(fault, "shared", variant, _told(ours))

    def _overruns(self, variant: Variant, ours: Seen, theirs: Seen) -> None:
        if ours.overrun:
            standing: Standing = "shared" if theirs.overrun else "mended"
            self._find("out-of-bounds", standing, variant, ours.overrun.detail)
        if theirs.overrun and (not ours.overrun or theirs.overrun.exceeds(ours.overrun)):
            self._find("out-of-bounds", "differs", variant, theirs.overrun.detail)

    def _fault(self, variant: Variant, seen: Seen) -> Fault:
        if seen.outcome == "crash" or seen.outcome == "hang":
            return seen.outcome
        return _FAULTS[variant.kind]

    def _find(self, fault: Fault, standing: Standing, variant: Variant, detail: str) -> None:
        row, findings = self.row, self.outcome.result.findings
        if standing == "differs":
            row.verdict = "fail"
        key = row.entry, row.device, fault, standing
        for known in findings:
            if (known.entry, known.device, known.fault, known.standing) == key:
                known.cases += 1
                return
        findings.append(Finding(*key, self.call.path.name, variant.name, detail))

    def _miss(self, why: str) -> None:
        self.row.missed.append(f"{self.call.path.name}: {why}")

    def note(self, text: str) -> None:
        if text not in self.row.notes:
            self.row.notes.append(text)
