"""Times the `benchmarks` of an op with no spec, and checks its `huge` calls."""

import itertools
from collections.abc import Iterator, Sequence

from atenport._base.names import BUILTIN, CANDIDATE, COMPILED, LEGACY, LIMIT, REFERENCE
from atenport._engine.cases.model import Case
from atenport._engine.results import Finding, Row, Tally, Timing, size_of
from atenport._engine.symptoms import DESCRIPTIONS, Symptom
from atenport._engine.workers.process import START_SECONDS
from atenport._engine.workers.protocol import Check, Time
from atenport._engine.workers.session import Session
from atenport._ports.manifest.model import Benchmark, Op
from atenport._ports.overloads import Variants, variants_of
from atenport._ports.referenced.messages import Making
from atenport._ports.run import Run


class LargeCalls:
    """Those of one overload, whose parties the session has."""

    def __init__(
        self, run: Run, row: Row, session: Session, variants: Variants, is_builtin: bool
    ) -> None:
        self.run, self.row, self.session, self.variants = run, row, session, variants
        self.op, self.truth = run.workspace.op(row.op), BUILTIN if is_builtin else REFERENCE

    def makings(self, entries: Sequence[Benchmark], usual: Sequence[str]) -> Iterator[Making]:
        """`usual` are the dtypes of an entry that names none. The user's replace them all."""
        op, device = self.op, self.row.device
        offered = ["functional", *self.variants.others]
        if self.run.subject == CANDIDATE:
            offered = offered[:1]
        for entry in (each for each in entries if lead_of(op, each) == self.variants.lead.name):
            shape = entry.shape.get(device) if isinstance(entry.shape, dict) else entry.shape
            dtypes = self.run.arguments.dtypes or entry.dtypes or usual
            for form, dtype in itertools.product(entry.forms, dtypes):
                if shape and form in offered and dtype in op.dtypes:
                    names = str(op.family.truth_file), op.name, entry.example, entry.name
                    yield Making(*names, shape, dtype, form, entry.args, entry in op.huge)

    def check(self, making: Making) -> None:
        row, subject = self.row, self.run.subject
        request = Check(self._case("huge"), (subject,), known=making)
        with self.session.turn_on_the_gpu():
            seen = self.session.check(request, START_SECONDS)[subject]
            self.session.retire()  # Which frees its memory.
        tally = row.kinds.setdefault("huge", Tally())
        if not seen.ran:
            tally.not_run += 1
            return row.miss(seen.message)
        row.cases += 1
        row.coverage.largest = max(row.coverage.largest, making.numel)
        tally.passed += not seen.problems
        tally.failed += bool(seen.problems)
        for problem in seen.problems[:1]:
            detail = f"{DESCRIPTIONS[problem.symptom]}: {problem.detail}"
            self._add_finding("the huge call", making, problem.symptom, detail)

    def time(
        self,
        making: Making,
        seconds: float,
        rounds: int,
        stream_library: str | None = None,
        parties: tuple[str, ...] = (),
    ) -> None:
        row, subject, size = self.row, self.run.subject, size_of(making.numel)
        case, parties = self._case("benchmark"), parties or self._parties(making)
        timed = self.session.time(
            Time(case, parties, seconds, rounds, stream_library, known=making)
        )
        timing = Timing(
            op=row.op,
            device=row.device,
            name=making.name,
            form=making.form,
            dtype=making.dtype,
            size=size,
            shape=list(making.shape),
            bytes=timed.bytes,
            subject=subject,
        )
        timing.fill(timed.samples, timed.host_seconds, timed.problems)
        self.run.result.timings.append(timing)
        if timed.fault:
            self._add_finding("the benchmark", making, timed.fault, timed.problems[subject])
        elif subject not in timing.medians:
            row.miss(f"the benchmark {making.name}: {subject} {timed.problems[subject]}")

    def _parties(self, making: Making) -> tuple[str, ...]:
        subject, arguments = self.run.subject, self.run.arguments
        has_legacy = LEGACY in self.session.setup.sources.loadable.libraries
        takes = subject != CANDIDATE and self.op.legacy_takes(self.row.device, {making.dtype})
        parties = [subject, *[LEGACY] * (has_legacy and takes), self.truth]
        size = size_of(making.numel)
        parties += [COMPILED] * (arguments.with_compile and size != "tiny")
        parties += [LIMIT] * (arguments.command == "bench" and size == "large")
        return tuple(dict.fromkeys(parties))

    def _case(self, kind: str) -> Case:
        """The worker makes the tensors, so it has none."""
        return Case(self.variants.lead.name, "functional", kind, (), {}, calls=1)

    def _add_finding(self, what: str, making: Making, symptom: Symptom, detail: str) -> None:
        subject, label = self.run.subject, f"{making.name}, {making.form}, {making.dtype}"
        finding = Finding(
            id=self._case(f"{self.row.device} {label}").id[:8],
            title=f"{subject} fails {what} {label}",
            party=subject,
            symptom=symptom,
            detail=f"On {making.example}({making.shape}) of {making.file} it {detail}",
            cases=1,
        )
        self.row.findings.append(finding)


def lead_of(op: Op, entry: Benchmark) -> str | None:
    """The overload that an entry calls, in its functional form."""
    fitting = (
        variants.lead.name
        for variants in variants_of(op.schemas.values())
        if entry.overload in (None, *(schema.overload for schema in variants.schemas))
    )
    return next(fitting, None)
