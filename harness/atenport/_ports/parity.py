"""A parity run from end to end: check each op as soon as it is built, then time briefly."""

import itertools
import time
from collections.abc import Collection, Iterator
from functools import partial

from msgspec.structs import replace

from atenport._base.errors import UsageError
from atenport._base.names import CANDIDATE, Form, Progress, no_progress
from atenport._engine.cases.model import Case
from atenport._engine.pool import check_rows
from atenport._engine.results import Row, settle
from atenport._engine.workers.process import Zygote
from atenport._ports.bench.measure import time_briefly
from atenport._ports.door import WORKER, checker_of
from atenport._ports.generators import levels
from atenport._ports.generators.benchmarks import brief_benchmark
from atenport._ports.generators.saved import saved_cases
from atenport._ports.judge import Judge
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.specs import blaming_spec
from atenport._ports.referenced.row import ReferencedRow
from atenport._ports.run import Run
from atenport._report.model import Arguments, Result

_BATCH = 32


def run_parity(
    arguments: Arguments,
    progress: Progress = no_progress,
    timed: bool = True,
    only: Case | None = None,
) -> Result:
    """After Ctrl-C the result holds what was checked so far. `only` replaces the level's cases."""
    # With small pages, a huge case on the CPU would spend most of its time on page faults.
    pages = {"THP_MEM_ALLOC_ENABLE": "1"} if arguments.level == "huge" else {}
    with blaming_spec(), Zygote(shares_cores=True, door=WORKER, **pages) as zygote:
        run = Run(arguments, zygote, progress)
        rows = run.rows
        try:
            with run.building(with_legacy=run.subject != CANDIDATE and not arguments.sanitize):
                for row in rows:
                    row.reason = "interrupted"  # Until its last case is in.
                alone = {"most_on_cpu": 1} if arguments.level == "huge" else {}
                check_row = partial(_check_row, run, only)
                check_rows(rows, check_row, run.machine, zygote, progress, **alone)
            if timed and 1 in arguments.shards and not (arguments.sanitize or arguments.narrowing):
                with Zygote(door=WORKER) as run.zygote:
                    time_briefly(run)
        except KeyboardInterrupt:
            run.result.interrupted = True
    for row in rows:
        settle(row, whole=arguments.shard_count == 1 and not row.reason)
    return run.finish()


def _check_row(run: Run, only: Case | None, row: Row, gpu: int) -> None:
    run.libraries(row.op)  # The wait for its build is not part of its time.
    start = time.monotonic()
    if run.workspace.op(row.op).family.has_spec:
        _check_by_spec(run, only, row, gpu)
    else:
        ReferencedRow(run, row, gpu).check(only)
    row.seconds, row.reason = round(time.monotonic() - start, 2), ""


def _check_by_spec(run: Run, only: Case | None, row: Row, gpu: int) -> None:
    op, arguments = run.workspace.op(row.op), run.arguments
    judge = Judge(op, row.device, run.subject, run.machine.torch_series)
    with run.session(row, gpu) as session:
        session.setup = replace(session.setup, where=arguments.where)
        if session.setup.sanitized:
            session.prove_sanitizer()
        session.start()
        checker = checker_of(judge, session, arguments, row)
        cases = _cases(op, row, arguments, session.ready.forms)
        for case in [only] if only else _narrowed(cases, op, row, arguments):
            checker.check(case)
    # Refusals alone prove nothing, however right they are.
    is_whole = not only and arguments.shard_count == 1
    if is_whole and not (row.findings or any(row.coverage.forms.values())):
        row.miss("the kernel gave no result to compare")


def _narrowed(cases: Iterator[Case], op: Op, row: Row, arguments: Arguments) -> Iterator[Case]:
    start, limit = time.monotonic(), arguments.time_limit
    for case in cases:
        if limit is not None and row.cases and time.monotonic() > start + limit:
            row.not_covered[f"the cases that were left after {limit:g} s"] = 1
            return
        form = op.schemas[case.overload].form
        if case.overload in (arguments.overloads or op.schemas) and form in (
            arguments.forms or [form]
        ):
            yield case


def _cases(op: Op, row: Row, arguments: Arguments, forms: Collection[Form]) -> Iterator[Case]:
    recipe = op, row.device, arguments.dtypes, arguments.seed

    def share(cases: Iterator[Case]) -> Iterator[Case]:
        return itertools.islice(cases, arguments.shards[0] - 1, None, arguments.shard_count)

    saved = (
        case
        for case in saved_cases(op)
        if case.dtypes <= set(arguments.dtypes or case.dtypes)
        and (row.device == "cuda" or not case.needs_gpu)
    )
    usual = share(itertools.chain(saved, levels.default_cases(*recipe)))
    # Many at a time cost less, since each check evicts the generators from the CPU's caches.
    while batch := list(itertools.islice(usual, _BATCH)):
        yield from batch
        if arguments.candidate:  # A port has no state, but a wrapper may keep a cache.
            yield from (
                replace(case, calls=1, warmed=True) for case in batch if case.kind == "reuse"
            )
    if 1 in arguments.shards:  # Often the largest call of all.
        try:
            timed = brief_benchmark(op, row.device, arguments.dtypes, forms)
        except UsageError as error:  # The other cases' findings must be kept.
            row.miss(f"its benchmark: {error}")
        else:
            yield from timed[1:] if timed else ()
    if arguments.level == "huge":
        yield from share(levels.huge_cases(*recipe))
    elif (count := arguments.random_cases.get(f"{row.op} {row.device}")) is not None:
        yield from itertools.islice(share(levels.random_cases(*recipe)), max(count, 0))
    elif arguments.level == "full":
        deadline = time.monotonic() + arguments.budget
        yield from itertools.takewhile(
            lambda _: time.monotonic() < deadline, share(levels.random_cases(*recipe))
        )
