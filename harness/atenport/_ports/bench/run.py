"""A benchmark run from end to end."""

from collections.abc import Callable

from atenport._base.names import COMPILED, LIMIT, Progress
from atenport._engine.results import MIN_ROUNDS, Row, settle
from atenport._engine.workers.process import Zygote
from atenport._engine.workers.protocol import Time
from atenport._ports.bench.measure import keep, measure, rivals
from atenport._ports.door import WORKER
from atenport._ports.generators.benchmarks import benchmark_cases, size_of
from atenport._ports.libraries import native_library
from atenport._ports.manifest.specs import blaming_spec
from atenport._ports.referenced.row import ReferencedRow
from atenport._ports.run import Run
from atenport._report.model import Arguments, Result


def run_bench(arguments: Arguments, progress: Progress, check: Callable[[Result], None]) -> Result:
    """`check` sees the environment before any time is spent, and may raise."""
    with blaming_spec(), Zygote(door=WORKER) as zygote:
        run = Run(arguments, zygote, progress)
        check(run.result)
        rows = run.rows
        run.build(with_legacy=True)
        on_cpu = any(row.device == "cpu" for row in rows)
        stream = run.build_libraries([native_library("stream")] if on_cpu else [])
        try:
            for done, row in enumerate(rows):
                progress("Timing", done, len(rows), f"{row.op} on {row.device}")
                _time_row(run, row, str(stream[0]) if stream else None)
            progress("Timing", len(rows), len(rows), "")
        except KeyboardInterrupt:
            run.result.interrupted = True
    advice = ". Run without --row to see their names" * bool(arguments.rows)
    for row in rows:
        row.reason = (
            ""
            if row.cases
            else "interrupted"
            if run.result.interrupted
            else "no benchmark row matches, or none could be timed" + advice
        )
        settle(row, whole=False)
    return run.finish()


def _time_row(run: Run, row: Row, stream_library: str | None) -> None:
    op, arguments = run.workspace.op(row.op), run.arguments
    if not op.family.has_spec:
        return ReferencedRow(run, row).benchmark(stream_library)
    with run.session(row) as session:
        session.start()
        for name, case in benchmark_cases(op, row.device, arguments.dtypes):
            form, size = op.schemas[case.overload].form, size_of(op, case)
            if form not in session.ready.forms or (
                arguments.rows and not {name, form, size} & set(arguments.rows)
            ):
                continue
            parties = [run.subject, *rivals(session, op, case)]
            # A list of hundreds of small tensors would take minutes to compile.
            compiles = size == "large" if op.schemas[case.overload].lists else size != "tiny"
            parties += [COMPILED] * (arguments.with_compile and compiles)
            parties += [LIMIT] * (size == "large")
            request = Time(
                case, tuple(dict.fromkeys(parties)), arguments.seconds, MIN_ROUNDS, stream_library
            )
            timing, finding = measure(session, op, name, request)
            keep(run, row, timing, finding)
            if finding or timing.subject in timing.medians:
                row.cases += 1
