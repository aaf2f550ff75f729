"""Judges a step by the reference and by the step before.

A step may be wrong or unlike the port only in the declared differences that it `keeps`. It may be
unlike the step before only in those that it no longer keeps, or by mending a wrong turn.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from atenport._base.names import Form
from atenport._engine.cases.model import Case
from atenport._engine.door import Failure, Judgement
from atenport._engine.problems import Observation, Problem
from atenport._engine.symptoms import Symptom
from atenport._ports.judge import Judge
from atenport._ports.oracle.traits import traits_of
from atenport._ports.tour.model import TourStep

# What became of a case. The checker counts these among a row's notes.
AGREES, IDENTICAL, CHANGED, MENDED, ALONE = "agrees", "identical", "changed", "mended", "alone"


class Described(NamedTuple):
    """A case, with what its door says of it."""

    case: Case
    form: Form
    traits: frozenset[str]


@dataclass(frozen=True, kw_only=True)
class StepJudge(Judge):
    step: TourStep
    before: TourStep | None
    mended: list[Case] = field(default_factory=list)

    def parties(self, case: Case) -> list[str]:
        is_compared = len(super().parties(case)) > 1
        return [self.subject, *(self.rivals(traits_of(self.op, case)) if is_compared else ())]

    def rivals(self, traits: frozenset[str]) -> list[str]:
        # A wrong turn may crash, so once it has been seen to fail it is spared the like cases.
        if self.before is None or (self.mended and self.before.turns_wrong_on(traits)):
            return []
        return [self.before.implementation]

    def why_undefined(self, case: Case, symptom: Symptom) -> str:
        return super().why_undefined(case, symptom) if self.op.family.has_spec else ""

    def judge(self, case: Case, seen: Mapping[str, Observation]) -> Judgement:
        form = self.op.schemas[case.overload].form
        return self.judge_step(Described(case, form, traits_of(self.op, case)), seen)

    def judge_step(self, call: Described, seen: Mapping[str, Observation]) -> Judgement:
        own, judgement = seen[self.subject], Judgement(seen)
        for problem in own.problems:
            if kept := self._kept(self.step, call, problem.symptom):
                judgement.declared |= kept if self.before is None else set()
            elif not self.why_undefined(call.case, problem.symptom):
                judgement.failures.append(Failure(self.subject, problem))
        if judgement.failures:
            return judgement
        other = seen.get(self.before.implementation) if self.before else None
        if other is None or not other.ran:
            judgement.notes.add(ALONE)
        else:
            self._compare(call, own, other, judgement)
        return judgement

    def _compare(
        self, call: Described, own: Observation, other: Observation, into: Judgement
    ) -> None:
        before = self.before
        assert before
        outcome = AGREES
        for problem, is_choice in _contrasts(own, other, before.implementation):
            kept = self._kept(before, call, problem.symptom)
            if given_up := kept.difference(self.step.keeps):
                into.declared |= given_up
                outcome = CHANGED
            elif (kept and not is_choice) or self.why_undefined(call.case, problem.symptom):
                continue  # Garbage need not be the same garbage.
            elif other.problems and before.turns_wrong_on(call.traits):
                self.mended.append(call.case)
                outcome = MENDED
            else:
                into.failures.append(Failure(before.implementation, problem, is_relative=True))
        if not into.failures:
            into.notes.add(outcome)
            if outcome == AGREES and (own.outcome, own.digest) == (other.outcome, other.digest):
                into.notes.add(IDENTICAL)

    def _kept(self, step: TourStep, call: Described, symptom: Symptom) -> set[str]:
        """The differences that `step` keeps, and that allow it this symptom in this case."""
        return {
            difference.name
            for difference in self.differences
            if difference.name in step.keeps
            and symptom in (difference.legacy or difference.builtin)
            and difference.covers(call.form, call.case.dtypes, call.traits)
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
