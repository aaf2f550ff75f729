"""Checks one op on one device, and turns its failures into findings, one for each cause."""

import math
import re
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from atenport._base.names import party_name
from atenport._engine.cases.model import Case
from atenport._engine.door import Door, Failure, Judgement
from atenport._engine.findings import describe, illustrate
from atenport._engine.problems import Observation
from atenport._engine.results import DIGESTS, Finding, Row, Tally
from atenport._engine.shrink import shrink
from atenport._engine.symptoms import FATAL

_CRASHES_PER_CAUSE = 3
_MAX_CAUSES = 4  # For one party and symptom. Further failures join the last.
_MAX_DEVIATIONS = 16  # The same for the other parties, whose causes are declared one by one.
_SHRINK_SECONDS = 4
_TOTAL_SHRINK_SECONDS = 12
_LEAST_SHRINK_SECONDS = 0.3
_KNOWN_HANG_SECONDS = 2
_SIZES = re.compile(r"\b\d+(, \d+)*\b")
_PLAIN_RATIO = 100  # Of an error to its bound.


@dataclass
class _Cause:
    key: tuple[str, str]
    features: frozenset[str]
    finding: Finding


class Checker:
    def __init__(self, door: Door, row: Row, timeout: float, shrinks: bool = True) -> None:
        self.door, self.row, self.timeout, self.shrinks = door, row, timeout, shrinks
        self.causes: list[_Cause] = []
        self.shrink_seconds_left: float = _TOTAL_SHRINK_SECONDS
        self.late_at = math.inf  # From then on, a failure is hardly shrunk.

    def check(self, case: Case) -> Judgement:
        row, judgement = self.row, self._judged(case)
        tally, subject = row.kinds.setdefault(case.kind, Tally()), judgement.seen[self.door.subject]
        if not (subject.ran or judgement.failures):
            tally.not_run += subject.outcome == "not-run"
            tally.not_covered += subject.outcome == "not-covered"
            if subject.outcome == "not-run":
                row.miss(subject.message)
            elif subject.lacks:
                note = _like_an_earlier(
                    f"{subject.lacks} not covered: {subject.message}", row.notes
                )
                row.notes[note] = row.notes.get(note, 0) + 1
            else:
                row.not_covered[subject.message] = row.not_covered.get(subject.message, 0) + 1
            return judgement
        row.cases += 1
        row.digest = (row.digest + subject.digest) % DIGESTS
        if subject.outcome == "returns" and judgement.is_compared:
            row.coverage.add(case, self.door.form(case))
        if judgement.notes:
            row.notes = dict(Counter(row.notes) + Counter(judgement.notes))
        for declared in row.differences if judgement.declared else ():
            declared.cases += declared.name in judgement.declared
        tally.failed += bool(judgement.failures)
        tally.passed += not judgement.failures
        for failure in {each.key: each for each in judgement.failures}.values():
            cause = self._cause(failure, case) or self._investigate(failure, case, judgement)
            cause.finding.cases += 1
            illustrate(cause.finding, failure.problem)
            if failure.party != self.door.subject:
                self.door.advise(cause.finding, failure, case, judgement)
        return judgement

    def _judged(self, case: Case) -> Judgement:
        if reason := self._why_not(case):
            return Judgement({self.door.subject: Observation("not-run", message=reason)})
        judgement = self.door.attempt(case, self._seconds(case))
        if excused := self._excused_hangs(case, judgement):
            judgement = self.door.attempt(case, self._seconds(case) * (1 if self.row.cases else 3))
            judgement.notes |= {
                f"{party_name(party)} ran out of time once, and not when it was tried again"
                for party in excused
                if party in judgement.seen and judgement.seen[party].outcome != "dies"
            }
        return judgement

    def _excused_hangs(self, case: Case, judgement: Judgement) -> set[str]:
        """The parties that get another try. A first call may compile; a later one has no excuse."""
        hangs = [each for each in judgement.failures if each.problem.symptom == "hang"]
        if len(hangs) < len(judgement.failures):  # Another try could hide a fault that is rare.
            return set()
        new = {each.party for each in hangs if not self._cause(each, case)}
        subject = self.door.subject
        return set() if subject in new and not judgement.seen[subject].was_first_call else new

    def _seconds(self, case: Case) -> float:
        seconds = self.timeout
        if any(
            c.finding.symptom == "hang" and c.features <= self._features(case) for c in self.causes
        ):
            seconds = min(seconds, _KNOWN_HANG_SECONDS)
        # Judging a large result takes seconds, and several times as long beside a build.
        return seconds * (1 + min(case.numel / 2**23, 2) + case.numel / 2**26)

    def _features(self, case: Case) -> frozenset[str]:
        door = self.door
        return door.traits(case) | {door.form(case)} - {"functional"} | case.dtypes - {door.dtype}

    def _why_not(self, case: Case) -> str | None:
        for cause in self.causes:
            finding = cause.finding
            exhausted = finding.symptom in FATAL and finding.cases >= _CRASHES_PER_CAUSE
            if exhausted and finding.confirmed and cause.features <= self._features(case):
                return f"like the cases of finding {finding.id}, where {finding.title}"
        return None

    def _cause(self, failure: Failure, case: Case) -> _Cause | None:
        features = self._features(case)
        similar = [cause for cause in self.causes if cause.key == failure.key]
        found = next((cause for cause in similar if cause.features <= features), None)
        most = _MAX_CAUSES if failure.party == self.door.subject else _MAX_DEVIATIONS
        if found is None and len(similar) >= most:
            found = max(similar, key=lambda cause: len(cause.features & features))
            if failure.problem.symptom in FATAL:  # Or crashes of many shapes would never end.
                found.features &= features
        return found

    def _investigate(self, failure: Failure, case: Case, judgement: Judgement) -> _Cause:
        """Shrinks the case, and has fresh workers confirm it."""
        minimal = self._shrunk(failure, case) if self.shrinks else case
        again = None
        for candidate in {minimal.id: minimal, case.id: case}.values():
            self.door.retire()
            if again := self._recurrence(failure, candidate, self._seconds(candidate)):
                case, (failure, judgement) = candidate, again
                break
        features = self._features(case)
        for cause in self.causes:  # Shrinking can reveal a cause that is already known.
            if (cause.key, cause.features) == (failure.key, features):
                return cause
        finding = describe(self.door, case, failure, judgement.seen, features, self.timeout)
        finding.confirmed = again is not None
        self.row.findings.append(finding)
        self.causes.append(_Cause(failure.key, features, finding))
        return self.causes[-1]

    def _shrunk(self, failure: Failure, case: Case) -> Case:
        # A worker on a GPU takes seconds to replace, and one on a CPU milliseconds.
        patience, start = 3 if self.door.device == "cuda" else 1, time.monotonic()
        deadline = start + min(_SHRINK_SECONDS, self.shrink_seconds_left) * patience
        deadline = min(deadline, max(self.late_at, start + _LEAST_SHRINK_SECONDS * patience))
        most_seconds = 1 if failure.problem.symptom == "hang" else 10
        # Some faults fade as a case shrinks, and one that barely shows convinces nobody.
        least_ratio = min(0.75 * _ratio_of(failure), _PLAIN_RATIO) * self.door.owns_sizes

        def fails(candidate: Case) -> bool:
            seconds = min(most_seconds, self._seconds(candidate))
            again = self._recurrence(failure, candidate, seconds)
            return again is not None and _ratio_of(again[0]) >= least_ratio

        minimal = shrink(self.door, case, fails, lambda: time.monotonic() < deadline)
        spent = (time.monotonic() - start) / patience
        self.shrink_seconds_left = max(self.shrink_seconds_left - spent, _LEAST_SHRINK_SECONDS)
        return minimal

    def _recurrence(
        self, failure: Failure, case: Case, seconds: float
    ) -> tuple[Failure, Judgement] | None:
        judgement = self.door.attempt(case, seconds)
        return next(
            ((each, judgement) for each in judgement.failures if each.key == failure.key), None
        )


def _like_an_earlier(note: str, earlier: Iterable[str]) -> str:
    """Notes that differ only in their sizes are counted as the first of them."""
    alike = (each for each in earlier if _SIZES.sub("", each) == _SIZES.sub("", note))
    return next(alike, note)


def _ratio_of(failure: Failure) -> float:
    element = failure.problem.element
    return float(element.ratio) if element and element.ratio else _PLAIN_RATIO
