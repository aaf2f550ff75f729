"""Checks and times a step of an op with no spec. Its cases follow from the op's examples."""

from atenport._base.names import no_progress
from atenport._engine.cases.model import Case
from atenport._engine.door import Failure, Judgement
from atenport._engine.results import Finding, Timing
from atenport._engine.workers.process import Zygote
from atenport._engine.workers.protocol import Check
from atenport._kernels.plan import CasePlan
from atenport._kernels.tester import Tester
from atenport._ports.referenced.door import ReferencedDoor
from atenport._ports.referenced.row import ReferencedRow
from atenport._ports.run import Run
from atenport._ports.tour.checker import StepChecker, Visit
from atenport._ports.tour.judge import Described, StepJudge
from atenport._report.model import Arguments


class _StepRun(Run):
    """The guide has built its libraries."""

    def __init__(self, arguments: Arguments, zygote: Zygote, libraries: dict[str, str]) -> None:
        super().__init__(arguments, zygote, no_progress)
        self._libraries = libraries

    def libraries(self, op: str) -> dict[str, str]:
        return self._libraries


class _ReferencedStepDoor(ReferencedDoor):
    judge: StepJudge

    def rivals_in(self, case: Case) -> tuple[str, ...]:
        return ()

    def attempt(self, case: Case, seconds: float) -> Judgement:
        judgement, sight = super().attempt(case, seconds), self.sight(case)
        if not (sight and judgement.seen[self.subject].ran):
            return judgement
        seen, call = dict(judgement.seen), Described(case, self.form(case), self.traits(case))
        is_alone = case.backward or case.context == "graph"
        for party in () if is_alone else self.judge.rivals(call.traits):
            seen |= self.session.check(Check(case, (party,), known=sight.habits), seconds)
        return self.judge.judge_step(call, seen)

    def advise(self, finding: Finding, failure: Failure, case: Case, judgement: Judgement) -> None:
        """No block in op.yaml can declare a difference between two steps."""


class ReferencedStep(ReferencedRow):
    door_type = _ReferencedStepDoor

    def __init__(
        self,
        judge: StepJudge,
        outcome: Visit,
        arguments: Arguments,
        zygote: Zygote,
        libraries: dict[str, str],
    ) -> None:
        super().__init__(_StepRun(arguments, zygote, libraries), outcome.row, judge=judge)
        self.step_judge, self.outcome, self.parties = judge, outcome, tuple(libraries)

    def check_step(self) -> None:
        for door, _, examples in self.overloads(None):
            checker = StepChecker(door, self.step_judge, self.outcome, self.arguments.timeout)
            tester = Tester(door, checker, self.arguments, shares=False)
            for example in examples:
                for step in CasePlan(tester, example, "brief").steps(self.arguments.dtypes):
                    step.take()

    def timings(self, names: tuple[str, ...]) -> list[Timing]:
        entries = [entry for entry in self.op.benchmarks if entry.name in names]
        for calls in self.large_calls(entries):
            # Each name once, in its first form and dtype.
            first = {each.name: each for each in reversed([*calls.makings(entries, ())])}
            for making in reversed(first.values()):
                calls.time(making, 0.1, 5, parties=self.parties)
        return self.run.result.timings
