"""A check of a kernel against its reference, or of torch against itself, from end to end."""

import hashlib
import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from atenport._base.errors import AtenportError, SetupError
from atenport._base.names import Device, Progress, no_progress
from atenport._engine.cases.model import Case
from atenport._engine.checker import Checker
from atenport._engine.pool import check_rows
from atenport._engine.results import Row, settle
from atenport._engine.workers.process import Worker, Zygote
from atenport._engine.workers.protocol import Setup
from atenport._engine.workers.session import Session, sanitizer_command
from atenport._kernels import bench
from atenport._kernels.door import KernelDoor
from atenport._kernels.messages import WORKER, Pair
from atenport._kernels.request import settle_kernel
from atenport._kernels.row import check_examples, require_forms, usable, wanted_coverage
from atenport._kernels.scouting import pairs_of
from atenport._kernels.tester import Tester
from atenport._report.environment import environment_of
from atenport._report.model import Arguments, Result
from atenport._toolchain.toolchain import Toolchain


def run_kernel(
    arguments: Arguments,
    progress: Progress = no_progress,
    timed: bool = True,
    only: Case | None = None,
    check_hardware: Callable[[Result], None] | None = None,
) -> Result:
    """After Ctrl-C the result holds what was checked so far. `only` replaces the plan's cases."""
    settle_kernel(arguments)
    with Zygote(shares_cores=arguments.command != "bench", door=WORKER) as zygote:
        run = KernelRun(arguments, zygote, progress, timed, only)
        if check_hardware:
            check_hardware(run.result)
        try:
            run.perform()
        except KeyboardInterrupt:
            run.result.interrupted = True
    for row in run.result.results:
        settle(row, whole=False)
    run.result.finished = datetime.now(UTC)
    return run.result


class KernelRun:
    def __init__(
        self,
        arguments: Arguments,
        zygote: Zygote,
        progress: Progress,
        timed: bool,
        only: Case | None,
    ) -> None:
        self.arguments, self.zygote, self.progress, self.only = arguments, zygote, progress, only
        self.timed = timed and 1 in arguments.shards and not arguments.sanitize
        self.machine = zygote.probe()
        self.result = Result(environment=environment_of(self.machine), arguments=arguments)
        self.pairs: dict[tuple[str, Device], Pair] = {}
        self._idle: dict[tuple[Device, int], list[Worker]] = defaultdict(list)

    def perform(self) -> None:
        arguments, rows = self.arguments, self.result.results
        self._require(["cuda"] if arguments.sanitize else arguments.devices)
        with Worker(self.zygote) as scout:
            found = pairs_of(scout, arguments, bool(self.machine.gpus), self.progress)
            self.pairs = {(name, device): pair for name, device, pair in found}
        self._require(device for _, device in self.pairs)
        for (name, device), pair in self.pairs.items():
            reason = "interrupted" if pair.examples else "OpInfo has no dense sample of it"
            rows.append(Row(op=name, device=device, sources=_sources(pair), reason=reason))
        wanted = [row for row in rows if self.pairs[row.op, row.device].examples]
        if arguments.opinfo:
            self._check_many(wanted)
        else:
            for row in wanted:
                self._check_row(row, 0)

    def _require(self, devices: Iterable[str]) -> None:
        if "cuda" in devices and not self.machine.gpus:
            raise SetupError(
                f"CUDA was asked for, but {self.machine.why_no_gpu}. `atenport doctor` says more."
            )

    def _check_many(self, rows: list[Row]) -> None:
        try:
            check_rows(rows, self._check_one_of_many, self.machine, self.zygote, self.progress)
        finally:
            for worker in itertools.chain(*self._idle.values()):
                worker.close()

    def _check_one_of_many(self, row: Row, gpu: int) -> None:
        try:
            self._check_row(row, gpu)
        except AtenportError as error:  # The other ops' results must be kept.
            row.reason, row.incomplete = str(error).strip().rpartition("\n")[2], True

    def _check_row(self, row: Row, gpu: int) -> None:
        arguments, pair, start = self.arguments, self.pairs[row.op, row.device], time.monotonic()
        with self._session(row, pair, gpu) as session:
            if session.setup.sanitized:
                session.prove_sanitizer()
            door = KernelDoor(session, pair, arguments.strict, arguments.timeout)
            checker = Checker(door, row, arguments.timeout, shrinks=not self.only)
            tester = Tester(door, checker, arguments, shares=not arguments.opinfo)
            examples = [self.only.recording] if self.only else list(pair.examples)
            examples = [name for name in examples if usable(door, name)]
            row.coverage = wanted_coverage(door, examples, arguments.dtypes)
            if not arguments.opinfo:
                require_forms(door, arguments.forms)
            if self.only:
                checker.check(self.only)
            elif arguments.command == "bench":
                self.result.timings += bench.benchmarks(tester, examples, arguments, self.progress)
            else:
                progress = no_progress if arguments.opinfo else self.progress
                check_examples(tester, examples, arguments, progress, arguments.level == "huge")
                if self.timed and not (row.findings or pair.is_self_check):
                    self.result.timings += bench.brief_timing(tester, examples)
        row.seconds, row.reason = round(time.monotonic() - start, 2), ""
        is_share = arguments.shard_count > 1 and not arguments.opinfo
        if not (row.findings or tester.has_told_right_from_wrong or self.only or is_share):
            row.reason = next(iter(row.not_covered), "no call could tell right from wrong")
            # Samples are tried on every device, and a kernel need not serve each.
            row.incomplete |= not door.has_samples or bool(
                arguments.devices and not arguments.opinfo
            )

    @contextmanager
    def _session(self, row: Row, pair: Pair, gpu: int) -> Iterator[Session]:
        sanitized = self.arguments.sanitize and row.device == "cuda"
        where = self.arguments.where
        setup = Setup(WORKER, row.op, row.device, pair, gpu, sanitized, pair.candidate, where)
        wrapper = sanitizer_command(Toolchain(self.machine, True).cuda_home) if sanitized else []
        # To start on a GPU, or to import OpInfo, takes longer than checking most ops does.
        is_shared, idle = self.arguments.opinfo and not sanitized, self._idle[row.device, gpu]
        with Session(self.zygote, setup, wrapper) as session:
            if is_shared:
                with suppress(IndexError):
                    session.adopt(idle.pop())
            yield session
            if is_shared and not row.findings and (worker := session.hand_over()):
                idle.append(worker)


def _sources(pair: Pair) -> str:
    digest = hashlib.sha256()
    for address in (pair.reference, pair.candidate):
        source, _, name = address.rpartition(":")
        digest.update(Path(source).read_bytes() if source.endswith(".py") else source.encode())
        digest.update(name.encode())
    return digest.hexdigest()[:16]
