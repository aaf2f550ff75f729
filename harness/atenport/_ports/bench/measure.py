"""Times one benchmark row in a worker, and works out its figures."""

from atenport._base.errors import AtenportError
from atenport._base.names import BUILTIN, LEGACY
from atenport._engine.cases.model import Case
from atenport._engine.results import Finding, Row, Timing
from atenport._engine.workers.protocol import Time
from atenport._engine.workers.session import Session
from atenport._ports.generators.benchmarks import brief_benchmark, bytes_moved, size_of
from atenport._ports.manifest.model import Op
from atenport._ports.referenced.row import ReferencedRow
from atenport._ports.run import Run


def rivals(session: Session, op: Op, case: Case) -> list[str]:
    has_legacy = LEGACY in session.setup.sources.libraries and op.legacy_takes(
        session.setup.device, case.dtypes
    )
    return [LEGACY, BUILTIN] if has_legacy else [BUILTIN]


def measure(session: Session, op: Op, name: str, request: Time) -> tuple[Timing, Finding | None]:
    """The request's first party is the subject. The finding is for a fault of its own."""
    case, subject = request.case, request.parties[0]
    schema = op.schemas[case.overload]
    timed = session.time(request)
    timing = Timing(
        op=op.name,
        device=session.setup.device,
        name=name,
        form=schema.form,
        dtype=case.storage(next(iter(case.tensors))).dtype,
        size=size_of(op, case),
        shape=list(max(case.tensors.values(), key=lambda view: view.numel).shape),
        bytes=sum(bytes_moved(op, case)),
        subject=subject,
    )
    timing.fill(timed.samples, timed.host_seconds, timed.problems)
    if not timed.fault:
        return timing, None
    return timing, Finding(
        id=case.id[:8],
        title=f"{subject} fails the benchmark {timing.label}",
        party=subject,
        symptom=timed.fault,
        detail=f"At the shape {tuple(timing.shape)} it {timing.problems[subject]}",
        cases=1,
    )


def keep(run: Run, row: Row, timing: Timing, finding: Finding | None) -> None:
    run.result.timings.append(timing)
    if finding:
        row.findings.append(finding)
    elif timing.subject not in timing.medians:
        row.miss(f"the benchmark {timing.name}: {timing.subject} {timing.problems[timing.subject]}")


def time_briefly(run: Run) -> None:
    """Times each op's first benchmark, unless its kernel is known to be wrong."""
    rows = [
        row
        for row in run.rows
        if row.cases and not row.incomplete and all(f.party != run.subject for f in row.findings)
    ]
    for done, row in enumerate(rows):
        run.progress("Timing", done, len(rows), f"{row.op} on {row.device}")
        try:
            _time_first_benchmark(run, row)
        except AtenportError as error:  # The checks are done, and their results must be kept.
            row.miss(f"its benchmark: {error}")
    run.progress("Timing", len(rows), len(rows), "")


def _time_first_benchmark(run: Run, row: Row) -> None:
    op = run.workspace.op(row.op)
    if not op.family.has_spec:
        return ReferencedRow(run, row).time_briefly()
    with run.session(row) as session:
        session.start()
        if found := brief_benchmark(op, row.device, run.arguments.dtypes, session.ready.forms):
            name, case = found
            parties = tuple(dict.fromkeys((run.subject, *rivals(session, op, case))))
            timing, finding = measure(session, op, name, Time(case, parties, 0.1, 3))
            if finding or not timing.problems.keys() >= {run.subject, BUILTIN}:
                keep(run, row, timing, finding)  # Or else the check has said why neither serves it.
