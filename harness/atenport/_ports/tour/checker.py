"""Checks a step's cases, and sets aside the fault that the tour tells of."""

from dataclasses import dataclass, field

from atenport._engine.cases.model import Case
from atenport._engine.checker import Checker
from atenport._engine.door import Door, Judgement
from atenport._engine.problems import Observation
from atenport._engine.results import Finding, Row, Timing
from atenport._ports.door import expect
from atenport._ports.tour.judge import StepJudge


@dataclass
class Visit:
    """Of one step on one device."""

    row: Row
    before: int | None
    caught: Finding | None = None  # The step's wrong turn.
    timings: list[Timing] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)

    @property
    def as_told(self) -> bool:
        return not (self.row.findings or self.surprises)


class StepChecker(Checker):
    def __init__(self, door: Door, judge: StepJudge, outcome: Visit, timeout: float) -> None:
        super().__init__(door, outcome.row, timeout)
        self.judge, self.outcome = judge, outcome
        expect(judge, outcome.row, must_meet_differences=False)

    def check(self, case: Case) -> Judgement:
        judge, step, findings = self.judge, self.judge.step, self.row.findings
        is_repeat = self.outcome.caught and step.turns_wrong_on(self.door.traits(case))
        if is_repeat or case.fake or (case.backward and not step.differentiable):
            return Judgement({judge.subject: Observation("not-covered")})
        faults = len(findings) + len(judge.mended)
        judgement = super().check(case)
        if len(findings) + len(judge.mended) > faults:
            self.door.retire()  # A wrong turn may have written anywhere.
            if findings and step.turns_wrong_on(findings[-1].traits):
                self.outcome.caught = findings.pop()
        return judgement
