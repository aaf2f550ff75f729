"""Builds, checks and times a tour's steps, and says where one did not behave as the tour tells."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from atenport._base.names import DEVICES, LEGACY, Device, Progress
from atenport._engine.cases.model import Case
from atenport._engine.door import Failure, Judgement
from atenport._engine.results import Finding, Row, Timing
from atenport._engine.workers.process import Zygote
from atenport._engine.workers.protocol import Time
from atenport._engine.workers.session import Session
from atenport._ports.bench.measure import measure
from atenport._ports.door import PortDoor, setup_of
from atenport._ports.generators.benchmarks import benchmark_cases
from atenport._ports.generators.factory import primary_dtype
from atenport._ports.generators.levels import default_cases
from atenport._ports.gpus import usable_gpus
from atenport._ports.libraries import library_of
from atenport._ports.tour.checker import StepChecker, Visit
from atenport._ports.tour.judge import StepJudge
from atenport._ports.tour.model import Tour
from atenport._ports.tour.referenced import ReferencedStep
from atenport._report.model import Arguments
from atenport._toolchain.builder import build
from atenport._toolchain.toolchain import Toolchain


class _StepDoor(PortDoor):
    def advise(self, finding: Finding, failure: Failure, case: Case, judgement: Judgement) -> None:
        """No block in op.yaml can declare a difference between two steps."""


class Guide:
    def __init__(self, tour: Tour, devices: list[Device], checks: Zygote, timing: Zygote) -> None:
        self.tour, self._checks, self._timing = tour, checks, timing
        self.devices = list(dict.fromkeys(devices or DEVICES))
        self.machine = machine = checks.probe()
        self._gpus = usable_gpus(machine, devices)
        self._toolchain = Toolchain(machine, bool(self._gpus.numbers) and "cuda" in self.devices)
        self._libraries: dict[int, Path] = {}

    def why_not(self, number: int, device: Device) -> str | None:
        if not self.tour.runs_on(number, device):
            return "this step has no CUDA code"
        return self._gpus.why_not if device == "cuda" and not self._gpus.numbers else None

    def build(self, numbers: Iterable[int], progress: Progress) -> None:
        """Builds these steps, and those that they are compared with."""
        tour = self.tour
        runs = [
            (n, device) for n in numbers for device in self.devices if not self.why_not(n, device)
        ]
        needed = {each for n, device in runs for each in (n, tour.before(n, device)) if each}
        unbuilt = sorted(needed - self._libraries.keys())
        libraries = [
            library_of(tour.op.family, tour.steps[n].implementation, self._toolchain.with_cuda)
            for n in unbuilt
        ]
        paths = build(libraries, self._toolchain, lambda *state: progress("Building", *state))
        self._libraries.update(zip(unbuilt, paths, strict=True))

    def visit(self, number: int, device: Device) -> Visit:
        tour = self.tour
        outcome = Visit(Row(op=tour.op.name, device=device), tour.before(number, device))
        libraries = {
            tour.steps[n].implementation: str(self._libraries[n])
            for n in (number, outcome.before)
            if n
        }
        judge = StepJudge(
            tour.op,
            device,
            tour.steps[number].implementation,
            self.machine.torch_series,
            step=tour.steps[number],
            before=tour.steps[outcome.before] if outcome.before else None,
        )
        arguments = Arguments(
            workspace=str(tour.op.family.workspace),
            ops=[tour.op.name],
            devices=[device],
            dtypes=list(tour.dtypes),
            implementation=judge.subject,
        )
        if tour.op.family.has_spec:
            self._check(judge, outcome, arguments, libraries)
        else:
            ReferencedStep(judge, outcome, arguments, self._checks, libraries).check_step()
        if outcome.row.findings:
            return outcome
        outcome.surprises += _missed(judge, outcome)
        if tour.op.family.has_spec:
            outcome.timings += self._timings(device, libraries)
        else:
            step = ReferencedStep(judge, outcome, arguments, self._timing, libraries)
            outcome.timings += step.timings(tour.benchmarks)
        outcome.surprises += [
            f"{party} {problem} in the benchmark {timing.name!r}"
            for timing in outcome.timings
            for party, problem in timing.problems.items()
        ]
        return outcome

    def _session(self, zygote: Zygote, device: Device, libraries: dict[str, str]) -> Session:
        setup = setup_of(self.tour.op, device, libraries)
        return Session(zygote, replace(setup, gpu=self._gpus.numbers[0] if device == "cuda" else 0))

    def _check(
        self, judge: StepJudge, outcome: Visit, arguments: Arguments, libraries: dict[str, str]
    ) -> None:
        with self._session(self._checks, judge.device, libraries) as session:
            session.start()
            door = _StepDoor(judge, session, arguments)
            checker = StepChecker(door, judge, outcome, arguments.timeout)
            for case in default_cases(self.tour.op, judge.device, self.tour.dtypes, seed=0):
                checker.check(case)

    def _timings(self, device: Device, libraries: dict[str, str]) -> Iterator[Timing]:
        op = self.tour.op
        rows = list(benchmark_cases(op, device, [primary_dtype(self.tour.dtypes)]))
        with self._session(self._timing, device, libraries) as session:
            for name in self.tour.benchmarks:
                if case := next((case for row, case in rows if row == name), None):
                    yield measure(session, op, name, Time(case, tuple(libraries), 0.1, 5))[0]


def _missed(judge: StepJudge, outcome: Visit) -> list[str]:
    """What the tour tells of, and no case showed."""
    step, before, row = judge.step, judge.before, outcome.row
    missed = [] if row.cases else ["no case ran"]
    if step.wrong_turn and not outcome.caught:
        missed.append("the checker did not catch the wrong turn")
    if before and before.wrong_turn and not judge.mended:
        missed.append("the step before did not fail where this one mends it")
    if before and before.implementation != LEGACY:  # TH has more differences than a tour meets.
        promised = {each.name for each in judge.differences if not each.intermittent}
        promised &= set(before.keeps).difference(step.keeps)
        unseen = promised - {each.name for each in row.differences if each.cases}
        missed += [f"no case showed the change {name!r}" for name in sorted(unseen)]
    return missed
