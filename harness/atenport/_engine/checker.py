"""Checks one op on one device, and turns its failures into findings, one for each cause."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from atenport._engine.cases.model import Case
from atenport._engine.findings import describe, illustrate
from atenport._engine.shrink import shrink
from atenport._engine.symptoms import FATAL
from atenport._engine.workers.protocol import Observation
from atenport._engine.workers.session import Session
from atenport._ports.deviations import Deviation, Judge, Judgement
from atenport._ports.manifest.model import BUILTIN, LEGACY
from atenport._ports.oracle.traits import traits_of
from atenport._report.model import DIGESTS, Arguments, Declared, Finding, Row, Tally
from atenport._report.text import party_name

_CRASHES_PER_CAUSE = 3
_MAX_CAUSES = 4  # For one party and symptom. Further failures join the last.
_SHRINK_SECONDS = 4
_TOTAL_SHRINK_SECONDS = 12
_KNOWN_HANG_SECONDS = 2


@dataclass
class _Cause:
    key: tuple[str, str]
    features: frozenset[str]
    finding: Finding


class Checker:
    def __init__(
        self, judge: Judge, session: Session, arguments: Arguments, row: Row, dtype: str
    ) -> None:
        self.judge, self.session, self.arguments, self.row = judge, session, arguments, row
        self.op, self.dtype = judge.op, dtype
        self.causes: list[_Cause] = []
        self.answered = False  # Refusals alone prove nothing, however right they are.
        self.shrink_seconds_left: float = _TOTAL_SHRINK_SECONDS
        # Differences are declared for the usual cases. Fewer or other ones may not meet them all.
        narrowed = bool(arguments.dtypes) or arguments.sanitize or arguments.command != "parity"
        is_usual = not narrowed and arguments.seed == 0
        row.differences = [
            Declared(
                name=each.name,
                kind=each.kind,
                party=LEGACY if each.legacy else BUILTIN,
                reason=each.reason,
                required=is_usual
                and not each.intermittent
                and (judge.builtin_is_surveyed or not each.builtin),
            )
            for each in judge.differences
        ]

    def check_all(self, cases: Iterable[Case]) -> None:
        for case in cases:
            self.check(case)
        is_whole = self.arguments.command == "parity" and self.arguments.shard_count == 1
        if is_whole and not (self.answered or self.row.findings):
            self.row.miss("the kernel gave no result to compare")

    def check(self, case: Case) -> None:
        row = self.row
        tally = row.kinds.setdefault(case.kind, Tally())
        seen, judgement = self._outcome(case)
        subject = seen[self.judge.subject]
        if subject.outcome in ("not-run", "not-covered"):
            tally.not_run += 1
            if subject.outcome == "not-run":
                row.miss(subject.message)
            else:
                row.not_covered[subject.message] = row.not_covered.get(subject.message, 0) + 1
            return
        self.answered |= subject.outcome == "returns"
        row.cases += 1
        row.digest = (row.digest + subject.digest) % DIGESTS
        for note in judgement.notes:
            row.notes[note] = row.notes.get(note, 0) + 1
        for declared in row.differences:
            declared.cases += declared.name in judgement.declared
        tally.failed += bool(judgement.failures)
        tally.passed += not judgement.failures
        for deviation in {each.key: each for each in judgement.failures}.values():
            cause = self._cause(deviation, case) or self._investigate(deviation, case, seen)
            cause.finding.cases += 1
            illustrate(cause.finding, self.judge, case, deviation.problem)

    def _outcome(self, case: Case) -> tuple[dict[str, Observation], Judgement]:
        if skipped := self._skipped(case):
            return {self.judge.subject: skipped}, Judgement([], set(), set())
        seen, judgement = self._try(case, self._seconds(case))
        if excused := self._excused_hangs(case, seen, judgement):
            seen, judgement = self._try(case, self._seconds(case) * (1 if self.row.cases else 3))
            judgement.notes |= {
                f"{party_name(party)} ran out of time once, and not when it was tried again"
                for party in excused
                if party in seen and seen[party].outcome != "dies"
            }
        return seen, judgement

    def _excused_hangs(
        self, case: Case, seen: dict[str, Observation], judgement: Judgement
    ) -> set[str]:
        """The parties that get another try. A first call may compile; a later one has no excuse."""
        hangs = [each for each in judgement.failures if each.problem.symptom == "hang"]
        if len(hangs) < len(judgement.failures):  # Another try could hide a fault that is rare.
            return set()
        new = {each.party for each in hangs if not self._cause(each, case)}
        subject = self.judge.subject
        return set() if subject in new and not seen[subject].was_first_call else new

    def _try(self, case: Case, seconds: float) -> tuple[dict[str, Observation], Judgement]:
        parties = [self.judge.subject] if self.arguments.sanitize else self.judge.parties(case)
        may_assert = self.arguments.sanitize and self.judge.on_gpu(case) == "asserts"
        seen = self.session.check(case, parties, seconds, may_assert)
        subject = seen[self.judge.subject]
        if self.judge.needs_builtin(subject):
            if BUILTIN not in seen:
                seen |= self.session.check(case, [BUILTIN], seconds)
            if subject.lacks_memory and seen[BUILTIN].outcome != "returns" and case.is_chunked:
                lack = "not enough memory, for the kernel or for the built-in"
                seen = {self.judge.subject: Observation("not-run", message=lack)}
        return seen, self.judge.judge(case, seen)

    def _seconds(self, case: Case) -> float:
        seconds = self.arguments.timeout
        if any(
            c.finding.symptom == "hang" and c.features <= self._features(case) for c in self.causes
        ):
            seconds = min(seconds, _KNOWN_HANG_SECONDS)
        return seconds * (1 + case.numel / 2**26) * (10 if self.arguments.sanitize else 1)

    def _features(self, case: Case) -> frozenset[str]:
        form = self.op.schemas[case.overload].form
        return traits_of(self.op, case) | {form} - {"functional"} | case.dtypes - {self.dtype}

    def _skipped(self, case: Case) -> Observation | None:
        form = self.op.schemas[case.overload].form
        if form not in self.session.forms:
            return Observation("not-covered", message=f"the candidate has no {form} form")
        for cause in self.causes:
            finding = cause.finding
            exhausted = finding.symptom in FATAL and finding.cases >= _CRASHES_PER_CAUSE
            if exhausted and finding.confirmed and cause.features <= self._features(case):
                like = f"like the cases of finding {finding.id}, where {finding.title}"
                return Observation("not-run", message=like)
        return None

    def _cause(self, deviation: Deviation, case: Case) -> _Cause | None:
        features = self._features(case)
        similar = [cause for cause in self.causes if cause.key == deviation.key]
        found = next((cause for cause in similar if cause.features <= features), None)
        if found is None and len(similar) >= _MAX_CAUSES:
            found = max(similar, key=lambda cause: len(cause.features & features))
            if deviation.problem.symptom in FATAL:  # Or crashes of many shapes would never end.
                found.features &= features
        return found

    def _investigate(
        self, deviation: Deviation, case: Case, seen: dict[str, Observation]
    ) -> _Cause:
        def recurrence(
            candidate: Case, seconds: float
        ) -> tuple[Deviation, dict[str, Observation]] | None:
            seen, judgement = self._try(candidate, seconds)
            return next(((d, seen) for d in judgement.failures if d.key == deviation.key), None)

        hangs = deviation.problem.symptom == "hang"
        start = time.monotonic()
        deadline = start + min(_SHRINK_SECONDS, self.shrink_seconds_left) * self._patience
        minimal = case
        if self.arguments.command != "replay":
            minimal = shrink(
                self.op,
                case,
                self.dtype,
                lambda c: (
                    recurrence(c, min(1, self._seconds(c)) if hangs else self._seconds(c))
                    is not None
                ),
                lambda: time.monotonic() < deadline,
            )
        self.shrink_seconds_left = max(
            self.shrink_seconds_left - (time.monotonic() - start) / self._patience, 0.3
        )

        again = None
        for shown in dict.fromkeys((minimal.id, case.id)):
            candidate = minimal if shown == minimal.id else case
            self.session.retire()
            if again := recurrence(candidate, self._seconds(candidate)):
                case, (deviation, seen) = candidate, again
                break
        features = self._features(case)
        for cause in self.causes:  # Shrinking can reveal a cause that is already known.
            if (cause.key, cause.features) == (deviation.key, features):
                return cause
        finding = describe(self.judge, self.arguments, case, deviation, seen, features)
        finding.confirmed = again is not None
        self.row.findings.append(finding)
        self.causes.append(_Cause(deviation.key, features, finding))
        return self.causes[-1]

    @property
    def _patience(self) -> int:
        """A worker on a GPU takes seconds to replace, and one on a CPU milliseconds."""
        return 3 if self.judge.device == "cuda" else 1
