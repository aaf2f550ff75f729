"""Judges a step by the reference and by the step before.

A step may be wrong or unlike the port only in the declared differences that it `keeps`. It may be
unlike the step before only in those that it no longer keeps, or by mending a wrong turn.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from atenport._engine.cases.model import Case
from atenport._engine.door import Failure, Judgement
from atenport._engine.problems import Observation, Problem
from atenport._engine.symptoms import Symptom
from atenport._ports.judge import Judge
from atenport._ports.oracle.traits import traits_of
from atenport._ports.tour.model import TourStep

# What became of a case. The checker counts these among a row's notes.
AGREES, IDENTICAL, CHANGED, MENDED, ALONE = "agrees", "identical", "changed", "mended", "alone"


@dataclass(frozen=True, kw_only=True)
class StepJudge(Judge):
    step: TourStep
    before: TourStep | None
    mended: list[Case] = field(default_factory=list)

    def parties(self, case: Case) -> list[str]:
        # A wrong turn may crash, so once it has been seen to fail it is spared the like cases.
        if self.before is None or (self.mended and self.shows_wrong_turn(self.before, case)):
            return [self.subject]
        compared = len(super().parties(case)) > 1
        return [self.subject, self.before.implementation] if compared else [self.subject]

    def shows_wrong_turn(self, step: TourStep, case: Case) -> bool:
        turn = step.wrong_turn
        return turn is not None and not traits_of(self.op, case).isdisjoint(turn.traits)

    def judge(self, case: Case, seen: Mapping[str, Observation]) -> Judgement:
        own, judgement = seen[self.subject], Judgement(seen)
        for problem in own.problems:
            if kept := self._kept(self.step, case, problem.symptom):
                judgement.declared |= kept if self.before is None else set()
            elif not self.why_undefined(case, problem.symptom):
                judgement.failures.append(Failure(self.subject, problem))
        if judgement.failures:
            return judgement
        other = seen.get(self.before.implementation) if self.before else None
        if other is None or not other.ran:
            judgement.notes.add(ALONE)
        else:
            self._compare(case, own, other, judgement)
        return judgement

    def _compare(self, case: Case, own: Observation, other: Observation, into: Judgement) -> None:
        before = self.before
        assert before
        outcome = AGREES
        for problem, is_choice in _contrasts(own, other, before.implementation):
            kept = self._kept(before, case, problem.symptom)
            if given_up := kept.difference(self.step.keeps):
                into.declared |= given_up
                outcome = CHANGED
            elif (kept and not is_choice) or self.why_undefined(case, problem.symptom):
                continue  # Garbage need not be the same garbage.
            elif other.problems and self.shows_wrong_turn(before, case):
                self.mended.append(case)
                outcome = MENDED
            else:
                into.failures.append(Failure(before.implementation, problem, is_relative=True))
        if not into.failures:
            into.notes.add(outcome)
            if outcome == AGREES and (own.outcome, own.digest) == (other.outcome, other.digest):
                into.notes.add(IDENTICAL)

    def _kept(self, step: TourStep, case: Case, symptom: Symptom) -> set[str]:
        """The differences that `step` keeps, and that allow it this symptom in this case."""
        form, traits = self.op.schemas[case.overload].form, traits_of(self.op, case)
        return {
            difference.name
            for difference in self.differences
            if difference.name in step.keeps
            and symptom in (difference.legacy or difference.builtin)
            and difference.covers(form, case.dtypes, traits)
        }


def _contrasts(own: Observation, other: Observation, name: str) -> Iterator[tuple[Problem, bool]]:
    """What the step before does and this one does not, and whether that is a choice it made."""
    if other.outcome == "raises" != own.outcome:
        yield Problem("refuses", f"only {name} raises {other.message}"), True
    elif own.outcome == "raises" != other.outcome:
        yield Problem("accepts", f"{name} does not raise {own.message}"), True
    elif own.strides and other.strides and own.strides != other.strides:
        detail = f"{name} gives strides {other.strides}, not {own.strides}"
        yield Problem("other-strides", detail), True
    else:
        shared = {problem.symptom for problem in own.problems}
        yield from ((problem, False) for problem in other.problems if problem.symptom not in shared)
