"""Checks and times an op with no spec on one device, overload by overload."""

import itertools
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from atenport._base.dtypes import ITEM_SIZES
from atenport._base.names import no_progress
from atenport._engine.cases.model import Case
from atenport._engine.checker import Checker
from atenport._engine.results import MIN_ROUNDS, Row, size_of
from atenport._engine.workers.process import START_SECONDS, Worker
from atenport._engine.workers.session import Session
from atenport._kernels import bench
from atenport._kernels.messages import Pair
from atenport._kernels.row import check_examples, usable
from atenport._kernels.scouting import ask_scout
from atenport._kernels.tester import Tester
from atenport._ports.declarations import Drafts
from atenport._ports.door import expect
from atenport._ports.generators.factory import primary_dtype
from atenport._ports.judge import Judge
from atenport._ports.libraries import namespace_of
from atenport._ports.manifest.model import REFERENCE_FILE, Benchmark
from atenport._ports.overloads import Variants, variants_of
from atenport._ports.referenced.door import ReferencedDoor
from atenport._ports.referenced.large import LargeCalls, lead_of
from atenport._ports.referenced.messages import SCOUT, WORKER, Basis, Cast, Inquiry
from atenport._ports.run import Run

_SAMPLING_SECONDS = 60  # For each overload.


class ReferencedRow:
    door_type = ReferencedDoor

    def __init__(self, run: Run, row: Row, gpu: int = 0, judge: Judge | None = None) -> None:
        self.run, self.row, self.gpu, self.op = run, row, gpu, run.workspace.op(row.op)
        self.judge = judge or Judge(self.op, row.device, run.subject, run.machine.torch_series)
        self.drafts = Drafts(self.judge)
        self.arguments = replace(run.arguments, dtypes=self.op.dtypes_among(run.arguments.dtypes))

    def check(self, only: Case | None) -> None:
        row = self.row
        # The cases adapt to the machine's speed, so a run may miss a difference that still occurs.
        expect(self.judge, row, must_meet_differences=False)
        for door, tester, examples in self.overloads(only):
            if only:
                tester.checker.check(only)
                continue
            # A manifest lists a dozen dtypes, which mostly share their code.
            is_short = self.arguments.level != "full" and not self.run.arguments.dtypes
            check_examples(tester, examples, self.arguments, no_progress, is_short=is_short)
            if not any(each.party == door.subject for each in row.findings):
                for case in door.invalid_calls() if 1 in self.arguments.shards else ():
                    tester.checker.check(case)
            is_whole = self.arguments.shard_count == 1
            if is_whole and not (row.findings or tester.has_told_right_from_wrong):
                row.miss(f"no call of {door.variants.lead.name} could tell right from wrong")
        if self.arguments.level == "huge" and 1 in self.arguments.shards and not only:
            self._check_huge_calls()

    def _check_huge_calls(self) -> None:
        narrowest = min(self.arguments.dtypes, key=lambda each: (each == "bool", ITEM_SIZES[each]))
        for calls in self.large_calls(self.op.huge):
            for making in calls.makings(self.op.huge, [narrowest]):
                calls.check(making)
        if "huge" not in self.row.kinds:
            self.row.miss(f"level huge: list its calls as `huge` in {self.op.family.manifest}")

    def time_briefly(self) -> None:
        first, dtype = self.op.benchmarks[:1], primary_dtype(self.arguments.dtypes)
        for calls in self.large_calls(first):
            for making in itertools.islice(calls.makings(first, [dtype]), 1):
                return calls.time(making, 0.1, 3)
        for _, tester, examples in self.overloads(None, most=1):
            self.run.result.timings += bench.brief_timing(tester, examples, grows=True)

    def benchmark(self, stream_library: str | None) -> None:
        if not self.op.benchmarks:
            return self._time_examples()
        rows = set(self.arguments.rows)
        for calls in self.large_calls(self.op.benchmarks):
            for making in calls.makings(self.op.benchmarks, ["float32", "bfloat16"]):
                if not rows or rows & {making.name, making.form, size_of(making.numel)}:
                    calls.time(making, self.arguments.seconds, MIN_ROUNDS, stream_library)
                    self.row.cases += 1

    def large_calls(self, entries: Sequence[Benchmark]) -> Iterator[LargeCalls]:
        leads = {lead_of(self.op, entry) for entry in entries}
        wanted = [each for each in self._wanted(None) if each.lead.name in leads]
        bases = self._bases(wanted, with_samples=False) if wanted else {}
        for variants in wanted:
            basis = bases[variants.lead.name]
            with self._session(variants, basis, ()) as session:
                yield LargeCalls(self.run, self.row, session, variants, basis.is_builtin)

    def _time_examples(self) -> None:
        for door, tester, examples in self.overloads(None):
            for timing in bench.benchmarks(tester, examples, self.arguments, no_progress):
                timing.name = f"{door.variants.lead.name}, {timing.name}"
                timing.form = door.variants.lead.form
                self.run.result.timings.append(timing)

    def overloads(
        self, only: Case | None, most: int | None = None
    ) -> Iterator[tuple[ReferencedDoor, Tester, list[str]]]:
        wanted = self._wanted(only)[:most]
        bases = self._bases(wanted, with_samples=not only)
        for variants in wanted:
            lead, basis = variants.lead, bases[variants.lead.name]
            names = (only.recording,) if only else basis.examples
            examples = []
            with self._session(variants, basis, names) as session:
                if names and session.setup.sanitized:
                    session.prove_sanitizer()
                if names:
                    door = self.door_type(
                        session, variants, self.drafts, self.arguments, basis.is_builtin
                    )
                    examples = [name for name in names if usable(door, name)]
                if examples:
                    checker = Checker(door, self.row, self.arguments.timeout, shrinks=not only)
                    yield door, Tester(door, checker, self.arguments, shares=True), examples
                else:
                    file = self.op.family.folder / REFERENCE_FILE
                    self.row.miss(f"{lead.name} has no example: list some as `examples` in {file}")

    def _wanted(self, only: Case | None) -> list[Variants]:
        named = {only.op} if only else set(self.arguments.overloads or self.op.schemas)
        every = variants_of(self.op.schemas.values())
        return [each for each in every if named & {schema.name for schema in each.schemas}]

    def _session(self, variants: Variants, basis: Basis, examples: tuple[str, ...]) -> Session:
        lead, session = variants.lead, self.run.session(self.row, self.gpu)
        candidate = f"torch:ops.{namespace_of(self.run.subject)}.{lead.attribute}"
        pair = Pair(basis.reference, self.arguments.candidate or candidate, examples)
        sources = Cast(session.setup.sources, self.op.name, pair)
        changes = {"door": WORKER, "name": lead.name, "where": self.arguments.where}
        session.setup = replace(session.setup, sources=sources, **changes)
        return session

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
