"""Says whose fault each disagreement is.

The original on the plain call gives the answer. Each variation is then made on the original too:
where it misses its own answer, the fault is the original's.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from atenport._base.dtypes import DTYPES
from atenport._base.names import ORIGINAL
from atenport._engine.cases.model import Case
from atenport._engine.door import Failure, Judgement
from atenport._engine.problems import Observation, Problem
from atenport._engine.workers.protocol import Check, Measured
from atenport._migration import cases
from atenport._migration.results import FAULTS, NEEDS_CUDA, Fault, Standing

if TYPE_CHECKING:
    from atenport._migration.door import MigrationDoor

_REPEATS = 3  # Of the other side's plain call, and of calls that look for a race.


@dataclass
class Attribution(Judgement):
    standings: list[tuple[Fault, Standing, Problem]] = field(default_factory=list)
    missed: str = ""  # Why a recorded call was not compared.
    agreed: Check | None = None  # The other side gave the answer, or refused as the original does.
    may_refuse: bool = False  # To raise would be a right answer, so a script must accept it.

    def shows(self, fault: Fault, standing: Standing) -> bool:
        return any(each[:2] == (fault, standing) for each in self.standings)


@dataclass(frozen=True)
class Measurement:
    measured: Measured
    file: str

    @property
    def is_comparable(self) -> bool:
        return self.measured.seen.outcome == "returns" and not self.measured.erratic


def overruns(seen: Observation) -> list[Problem]:
    return [problem for problem in seen.problems if problem.reach]


def _faults(seen: Observation) -> list[Problem]:
    """Old code often checks after it has written, and an overrun is a fault by itself."""
    return [p for p in seen.problems if not p.reach and p.symptom != "writes-then-refuses"]


def _is_right(seen: Observation) -> bool:
    return seen.outcome == "returns" and not _faults(seen)


class Hearing:
    """One case on both sides."""

    def __init__(self, door: "MigrationDoor", case: Case, plain: Case, seconds: float) -> None:
        self.door, self.case, self.seconds = door, case, seconds
        self.fault = cases.fault_of(case, plain)
        self.seen: dict[str, Observation] = {}
        self.verdict = Attribution(self.seen)

    def recorded(self, answer: Measurement) -> None:
        measured = answer.measured
        ours = self.seen[ORIGINAL] = _as_truth(measured.seen)
        if ours.lacks == NEEDS_CUDA:
            self.skip(ours)
            return
        if not ours.ran:
            self.skip(
                replace(
                    ours, outcome="not-run", message=f"the original cannot answer: {ours.message}"
                )
            )
            return
        theirs = self._theirs(answer.file if answer.is_comparable else None, _REPEATS)
        if not (theirs.ran or self.door.sides.complete):
            self.skip(theirs)
            return
        self._overruns(ours, theirs)
        if not answer.is_comparable:
            self._without_answer(measured, theirs)
            return
        if measured.unstable:
            self._find("unstable", "shared", Problem("unstable", measured.unstable))
        if not _is_right(theirs):
            self._differs(theirs)
        elif measured.mostly_noise:
            self.verdict.missed = "most of one of the original's outputs varies from run to run"

    def _without_answer(self, measured: Measured, theirs: Observation) -> None:
        ours, self.verdict.is_compared = measured.seen, False
        if ours.outcome == "raises":
            self.verdict.may_refuse = True
            if theirs.outcome == "raises":
                self.verdict.notes.add(f"both refuse a call: {ours.message}")
                self.verdict.agreed = Check(self.case, (self.door.subject,))
            else:
                self._lost_refusal(ours, theirs)
        elif not theirs.ran or (measured.erratic and theirs.outcome != "returns"):
            self._differs(theirs)
        elif measured.erratic:
            self._find("unstable", "shared", Problem("unstable", measured.unstable))
            self.verdict.missed = "the original gives no answer to compare with"
        else:
            self._find(
                _fatal(ours), "shared" if theirs.outcome == "dies" else "mended", ours.problems[0]
            )
            if theirs.outcome == "raises":  # An error in place of a crash is a mend.
                self.verdict.may_refuse = True
                self.verdict.agreed = Check(self.case, (self.door.subject,))
            elif theirs.outcome != "dies":
                self.verdict.missed = "the original gives no answer to compare with"

    def unrecorded(self, answer: Measurement) -> None:
        ours, theirs = (
            self.seen.setdefault(ORIGINAL, answer.measured.seen),
            self._theirs(answer.file),
        )
        self._overruns(ours, theirs)
        self.verdict.may_refuse = self.case.kind not in ("promotion", "gradients")
        if theirs.outcome == "raises" and self.verdict.may_refuse:
            # The original may have served an invalid call only for lack of a check.
            self.verdict.notes.add(f"{self.door.subject} refuses sizes that the original serves")
        elif not _is_right(theirs):
            self._differs(theirs)

    def refused(self, answer: Measurement, base: Case) -> None:
        """The original refuses this call, which was not recorded."""
        ours = self.seen[ORIGINAL] = _as_truth(answer.measured.seen)
        case, door, self.verdict.may_refuse = self.case, self.door, True
        # In a wider dtype the numbers are the recorded ones, so the recorded answer holds.
        has_answer = (
            case.kind == "promotion"
            and cases.plain(case, base).tensors == base.tensors
            and all(
                _holds(case.storage(name).dtype, base.storage(name).dtype) for name in case.tensors
            )
        )
        if not (has_answer or case.kind == "lost-checks"):
            self.skip(
                Observation(
                    "not-covered", message="the original refuses a call that was not recorded"
                )
            )
            return
        theirs = self._theirs(door.answer(base, self.seconds).file if has_answer else None)
        self._overruns(ours, theirs)
        if theirs.outcome == "raises":
            self.verdict.agreed = Check(case, (door.subject,))
        elif not has_answer:
            self._lost_refusal(ours, theirs)
        elif not _is_right(theirs):
            self._differs(theirs)

    def varied(self, answer: Measurement) -> None:
        """The case should give the plain call's answer."""
        case, door = self.case, self.door
        repeats, excused = _REPEATS if self.fault == "stream" else 1, door.sides.new_file()
        excuse = str(excused) if self.fault == "unwritten" and not case.filled else None
        ours = door.ask(Check(case, (ORIGINAL,), answer.file, repeats, excuse), self.seconds)
        self.seen[ORIGINAL] = ours
        if case.filled and not _is_right(ours):
            self.skip(
                Observation(
                    "not-covered", message="the original reads an argument, so it is no mere output"
                )
            )
            return
        theirs = self._theirs(answer.file, repeats)
        self._overruns(ours, theirs)
        # To refuse a layout is no fault. To refuse because of what fresh memory holds is one.
        refused = ours.outcome == "raises" and self.fault == "layout"
        # An error is better than a crash, or than garbage for a layout that no recorded call had.
        may_refuse = ours.outcome == "dies" or (self.fault == "layout" and case.kind != "recorded")
        self.verdict.may_refuse = refused or (may_refuse and not _is_right(ours))
        if _is_right(ours) or refused:
            if not (_is_right(theirs) or (refused and theirs.outcome == "raises")):
                self._differs(theirs, self.fault, f"\nThe original raises {ours.message}" * refused)
        elif _is_right(theirs) or (theirs.outcome == "raises" and may_refuse):
            self._find(self.fault, "mended", _first_fault(ours))
        else:
            self._both_wrong(ours, theirs, excused)

    def _both_wrong(self, ours: Observation, theirs: Observation, excused: Path) -> None:
        """The original's fault must not hide another."""
        wrong = {problem.of for problem in _faults(ours)} if ours.outcome == "returns" else set()
        others = [problem for problem in _faults(theirs) if problem.of and problem.of not in wrong]
        closer = str(excused) if excused.exists() else None
        if self.case.kind == "recorded":  # Right or wrong, this is what their program got.
            own = self.door.answer(self.case, self.seconds)
            closer = own.file if own.is_comparable and not own.measured.unstable else None
        if theirs.outcome == "dies" and (ours.outcome != "dies" or _fatal(ours) != _fatal(theirs)):
            self._differs(theirs)
        elif wrong and others and theirs.outcome == "returns":
            self._find(self.fault, "differs", others[0])
        elif closer:
            again = self.door.ask(Check(self.case, (self.door.subject,), closer), self.seconds)
            if again.outcome != "returns" or any(
                p.symptom != "out-of-bounds" for p in _faults(again)
            ):
                self._differs(again, self.fault)
        self._find(self.fault, "shared", _first_fault(ours))

    def skip(self, why: Observation) -> None:
        self.seen[self.door.subject] = why
        self.verdict.missed = why.message if why.outcome == "not-run" else ""

    def _theirs(self, answer: str | None, repeats: int = 1) -> Observation:
        request = Check(self.case, (self.door.subject,), answer, repeats)
        theirs = self.seen[self.door.subject] = self.door.ask(request, self.seconds)
        if answer and _is_right(theirs):
            self.verdict.agreed = replace(request, repeats=1)
        return theirs

    def _overruns(self, ours: Observation, theirs: Observation) -> None:
        known = {problem.of: problem.reach for problem in overruns(ours)}
        for problem in overruns(ours)[:1]:
            self._find("out-of-bounds", "shared" if overruns(theirs) else "mended", problem)
        for problem in [p for p in overruns(theirs) if p.reach > known.get(p.of, 0)][:1]:
            self._find("out-of-bounds", "differs", problem)

    def _lost_refusal(self, ours: Observation, theirs: Observation) -> None:
        where = f", where the original raises {ours.message}"
        if theirs.outcome == "returns":
            self._find("values", "differs", Problem("accepts", f"it returns{where}"))
        else:
            self._differs(theirs, remark=where)

    def _differs(self, theirs: Observation, fault: Fault | None = None, remark: str = "") -> None:
        problem = _first_fault(theirs)
        fault = fault or (_fatal(theirs) if theirs.outcome == "dies" else self.fault)
        self._find(fault, "differs", replace(problem, detail=problem.detail + remark))

    def _find(self, fault: Fault, standing: Standing, problem: Problem) -> None:
        verdict, door = self.verdict, self.door
        verdict.standings.append((fault, standing, problem))
        name = f"{door.entry}:{fault}"
        if standing == "differs":
            verdict.failures.append(Failure(door.subject, problem))
        elif standing == "mended":
            verdict.notes.add(f"the original {FAULTS[fault]}, and {door.subject} does not")
        elif name in door.sides.kept:
            verdict.declared.add(name)
        else:
            verdict.failures.append(Failure(ORIGINAL, problem))


def _as_truth(seen: Observation) -> Observation:
    """The original says which calls are valid, so its refusal is no problem."""
    is_refusal = seen.outcome == "raises"
    return replace(seen, problems=tuple(overruns(seen))) if is_refusal else seen


def _first_fault(seen: Observation) -> Problem:
    return next(iter(_faults(seen)), Problem("refuses", seen.message))


def _fatal(seen: Observation) -> Fault:
    faults: Mapping[str, Fault] = {"hang": "hang", "sanitizer": "out-of-bounds"}
    return faults.get(seen.problems[0].symptom, "crash")


def _holds(wider: str, dtype: str) -> bool:
    """Whether it holds the numbers that a tensor of `dtype` is likely to have."""
    if wider == dtype or not (wider in DTYPES and dtype in DTYPES):
        return wider == dtype
    return DTYPES[wider].size > DTYPES[dtype].size or not DTYPES[dtype].eps
