"""Checks and times an op with no spec on one device, overload by overload."""

from collections.abc import Iterator

from msgspec.structs import replace

from atenport._base.names import no_progress
from atenport._engine.cases.model import Case
from atenport._engine.checker import Checker
from atenport._engine.results import Row
from atenport._engine.workers.process import START_SECONDS, Worker
from atenport._kernels import bench
from atenport._kernels.messages import Pair
from atenport._kernels.row import check_examples, usable
from atenport._kernels.scouting import ask_scout
from atenport._kernels.tester import Tester
from atenport._ports.declarations import Drafts
from atenport._ports.door import expect
from atenport._ports.judge import Judge
from atenport._ports.libraries import namespace_of
from atenport._ports.manifest.model import REFERENCE_FILE
from atenport._ports.overloads import Variants, variants_of
from atenport._ports.referenced.door import ReferencedDoor
from atenport._ports.referenced.messages import SCOUT, WORKER, Basis, Cast, Inquiry
from atenport._ports.run import Run

_SAMPLING_SECONDS = 60  # For each overload.


class ReferencedRow:
    def __init__(self, run: Run, row: Row, gpu: int = 0) -> None:
        self.run, self.row, self.gpu, self.op = run, row, gpu, run.workspace.op(row.op)
        self.judge = Judge(self.op, row.device, run.subject, run.machine.torch_series)
        self.drafts = Drafts(self.judge)
        self.arguments = replace(run.arguments, dtypes=self.op.dtypes_among(run.arguments.dtypes))

    def check(self, only: Case | None) -> None:
        row = self.row
        # The cases adapt to the machine's speed, so a run may miss a difference that still occurs.
        expect(self.judge, row, must_meet_differences=False)
        if self.arguments.level == "huge":
            row.miss("level huge, which needs a spec that can cut a call up")
        for door, tester, examples in self._overloads(only):
            if only:
                tester.checker.check(only)
                continue
            check_examples(tester, examples, self.arguments, no_progress)
            if not any(each.party == door.subject for each in row.findings):
                for case in door.invalid_calls() if 1 in self.arguments.shards else ():
                    tester.checker.check(case)
            is_whole = self.arguments.shard_count == 1
            if is_whole and not (row.findings or tester.has_told_right_from_wrong):
                row.miss(f"no call of {door.variants.lead.name} could tell right from wrong")

    def time_briefly(self) -> None:
        for _, tester, examples in self._overloads(None, most=1):
            self.run.result.timings += bench.brief_timing(tester, examples, grows=True)

    def benchmark(self) -> None:
        if self.op.benchmarks:
            self.row.miss("the benchmarks in op.yaml, which need a spec.py")
        for door, tester, examples in self._overloads(None):
            for timing in bench.benchmarks(tester, examples, self.arguments, no_progress):
                timing.name = f"{door.variants.lead.name}, {timing.name}"
                timing.form = door.variants.lead.form
                self.run.result.timings.append(timing)

    def _overloads(
        self, only: Case | None, most: int | None = None
    ) -> Iterator[tuple[ReferencedDoor, Tester, list[str]]]:
        named = {only.op} if only else set(self.arguments.overloads or self.op.schemas)
        every = variants_of(self.op.schemas.values())
        wanted = [each for each in every if named & {schema.name for schema in each.schemas}][:most]
        bases = self._bases(wanted, with_samples=not only)
        for variants in wanted:
            lead, basis = variants.lead, bases[variants.lead.name]
            candidate = f"torch:ops.{namespace_of(self.run.subject)}.{lead.attribute}"
            names = (only.recording,) if only else basis.examples
            pair = Pair(basis.reference, self.arguments.candidate or candidate, names)
            examples = []
            with self.run.session(self.row, self.gpu) as session:
                sources = Cast(session.setup.sources, self.op.name, pair)
                changes = {"door": WORKER, "name": lead.name, "where": self.arguments.where}
                session.setup = replace(session.setup, sources=sources, **changes)
                if names and session.setup.sanitized:
                    session.prove_sanitizer()
                if names:
                    door = ReferencedDoor(
                        session, variants, self.drafts, self.arguments, basis.is_builtin
                    )
                    examples = [name for name in names if usable(door, name)]
                if examples:
                    checker = Checker(door, self.row, self.arguments.timeout, shrinks=not only)
                    yield door, Tester(door, checker, self.arguments, shares=True), examples
                else:
                    file = self.op.family.folder / REFERENCE_FILE
                    self.row.miss(f"{lead.name} has no example: list some as `examples` in {file}")

    def _bases(self, wanted: list[Variants], with_samples: bool) -> dict[str, Basis]:
        leads = tuple(each.lead.name for each in wanted)
        dtypes = tuple(self.arguments.dtypes) if with_samples else ()
        inquiry = Inquiry(
            str(self.op.family.manifest), self.op.name, leads, self.row.device, dtypes
        )
        seconds = START_SECONDS + _SAMPLING_SECONDS * len(leads)
        doing = f"Finding the examples of {self.op.name}"
        with Worker(self.run.zygote) as scout:
            bases: dict[str, Basis] = ask_scout(
                scout, SCOUT, inquiry, dict[str, Basis], doing, seconds
            )
        return bases
