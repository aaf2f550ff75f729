"""A check of a kernel against its reference, or of torch against itself, from end to end."""

import difflib
import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from atenport._base.errors import AtenportError, SetupError, UsageError
from atenport._base.names import DEVICES, Device, Progress, no_progress
from atenport._engine import coverage
from atenport._engine.cases.model import Case
from atenport._engine.checker import Checker
from atenport._engine.pool import check_rows
from atenport._engine.results import Row, settle
from atenport._engine.workers.process import START_SECONDS, Died, Worker, Zygote
from atenport._engine.workers.protocol import Ready, Setup
from atenport._engine.workers.session import Session, sanitizer_command
from atenport._kernels import bench
from atenport._kernels.door import KernelDoor
from atenport._kernels.examples import stored_example
from atenport._kernels.messages import SCOUT, WORKER, Errand, Pair
from atenport._kernels.plan import Depth, Plan
from atenport._kernels.request import settle_kernel
from atenport._kernels.tester import Enough, Tester
from atenport._report.environment import environment_of
from atenport._report.model import Arguments, Result
from atenport._toolchain.toolchain import Toolchain

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_ENOUGH_FINDINGS = 3  # Further ones mostly have the same causes, and each takes time to shrink.
_SIZE_FAULT = "size: a dropped tail, or a formula that fits only the example's sizes"


def run_kernel(
    arguments: Arguments,
    progress: Progress = no_progress,
    timed: bool = True,
    only: Case | None = None,
    check_hardware: Any = None,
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
        self.arguments, self.zygote, self.progress = arguments, zygote, progress
        self.timed, self.only = timed and not (arguments.opinfo or arguments.sanitize), only
        self.machine = zygote.probe()
        self.result = Result(environment=environment_of(self.machine), arguments=arguments)
        self.pairs: dict[tuple[str, Device], Pair] = {}

    def perform(self) -> None:
        arguments = self.arguments
        self._require(arguments.devices + ["cuda"] * arguments.sanitize)
        with Worker(self.zygote) as scout:
            self.pairs = dict(self._scouted(scout))
        self._require([device for _, device in self.pairs])
        rows = self.result.results
        for (name, device), pair in self.pairs.items():
            lack = "" if pair.examples else "OpInfo has no dense sample of it"
            rows.append(
                Row(op=name, device=device, sources=_sources(pair), reason=lack or "interrupted")
            )
        wanted = [row for row in rows if self.pairs[row.op, row.device].examples]
        if arguments.opinfo:
            check_rows(wanted, self._check_one_of_many, self.machine, self.zygote, self.progress)
        for row in () if arguments.opinfo else wanted:
            self._check_row(row, 0)

    def _require(self, devices: list[Any]) -> None:
        if "cuda" in devices and not self.machine.gpus:
            raise SetupError(
                f"CUDA was asked for, but {self.machine.why_no_gpu}. `atenport doctor` says more."
            )

    def _scouted(self, scout: Worker) -> Iterator[tuple[tuple[str, Device], Pair]]:
        arguments, dtypes = self.arguments, tuple(self.arguments.dtypes)
        present: list[Device] = [d for d in DEVICES if d == "cpu" or self.machine.gpus]
        asked: list[Device] = arguments.devices or (["cuda"] if arguments.sanitize else [])
        if arguments.opinfo:
            names = _chosen(_ask(scout, Errand(), list[str]), arguments.ops)
            names = names[arguments.shards[0] - 1 :: arguments.shard_count]
            for done, name in enumerate(names):
                self.progress("Sampling", done, len(names), "")
                for device in asked or present:
                    yield (
                        (name, device),
                        _ask(scout, Errand(op=name, device=device, dtypes=dtypes), Pair),
                    )
            self.progress("Sampling", len(names), len(names), "")
            return
        assert arguments.reference and arguments.candidate
        callables, [name] = (arguments.reference, arguments.candidate), arguments.ops
        if not (arguments.examples or arguments.stored_examples):
            for device in asked or present:
                yield (
                    (name, device),
                    _ask(scout, Errand(*callables, device=device, dtypes=dtypes), Pair),
                )
            return
        examples = tuple(arguments.stored_examples)
        examples = examples or _ask(scout, Errand(*callables, arguments.examples), Pair).examples
        for device in asked or DEVICES:
            own = tuple(e for e in examples if asked or stored_example(e).header.device == device)
            if own:
                yield (name, device), Pair(*callables, own)

    def _check_one_of_many(self, row: Row, gpu: int) -> None:
        try:
            self._check_row(row, gpu)
        except AtenportError as error:  # The other ops' results must be kept.
            row.reason, row.incomplete = str(error).strip().rpartition("\n")[2], True

    def _check_row(self, row: Row, gpu: int) -> None:
        arguments, pair, start = self.arguments, self.pairs[row.op, row.device], time.monotonic()
        sanitized = arguments.sanitize and row.device == "cuda"
        setup = Setup(
            WORKER, row.op, row.device, pair, gpu, sanitized, pair.candidate, arguments.where
        )
        wrapper = sanitizer_command(Toolchain(self.machine, True).cuda_home) if sanitized else []
        with Session(self.zygote, setup, wrapper) as session:
            if sanitized:
                session.prove_sanitizer()
            door = KernelDoor(session, pair, arguments.strict, arguments.timeout)
            checker = Checker(door, row, arguments.timeout, shrinks=not self.only)
            tester = Tester(door, checker, arguments, shares=not arguments.opinfo)
            examples = [self.only.recording] if self.only else list(pair.examples)
            examples = [name for name in examples if self._learn(door, name)]
            row.coverage = _wanted(door, examples, arguments)
            if self.only:
                checker.check(self.only)
            elif arguments.command == "bench":
                self.result.timings += bench.benchmarks(tester, examples, arguments, self.progress)
            else:
                self._check_examples(tester, examples)
                if self.timed and 1 in arguments.shards and not row.findings:
                    self.result.timings += bench.brief_timing(tester, examples)
        row.seconds, row.reason = round(time.monotonic() - start, 2), ""
        if not (
            row.findings
            or row.coverage.largest
            or row.cases
            or arguments.shard_count > 1
            and not arguments.opinfo
        ):
            row.reason = next(
                iter(row.not_covered), "the reference serves none of OpInfo's samples"
            )
            row.incomplete = not arguments.opinfo and (
                bool(arguments.devices) or not stored_example(pair.examples[0]).outline.is_sample
            )

    def _learn(self, door: KernelDoor, name: str) -> bool:
        seen = door.learn(name)
        if seen.outcome == "returns" or stored_example(name).outline.is_sample:
            return seen.outcome == "returns"
        number = door.pair.examples.index(name) + 1 if name in door.pair.examples else 1
        who = "The kernel" if door.pair.is_self_check else "The reference"
        cause = f"raises {seen.message}" if seen.outcome == "raises" else seen.problems[0].detail
        call = stored_example(name).listed(door.given(name))
        raise UsageError(f"{who} fails on example {number}, ({call[:200]}): it {cause}")

    def _check_examples(self, tester: Tester, examples: list[str]) -> None:
        row, arguments = tester.row, self.arguments
        dtypes = (
            [] if any(stored_example(e).outline.is_sample for e in examples) else arguments.dtypes
        )
        try:
            depths = _depths(tester, examples, arguments.opinfo)
            for done, name in enumerate(depths):
                which = f"example {done + 1}, " * (len(depths) > 1)
                for number, total, label, step in Plan(tester, name, depths[name]).steps(dtypes):
                    if not arguments.opinfo and depths[name] != "glance":
                        self.progress("Checking", number, total, f"{row.op}: {which}{label}")
                    if len(row.findings) >= _ENOUGH_FINDINGS:
                        raise Enough("once there were several findings to mend")
                    step()
        except Enough as when:
            tester.leave_out(f"the cases that were left {when}")
        for finding in row.findings:
            if finding.symptom == "refuses" and finding.case and tester.door.is_given(finding.case):
                finding.detail, finding.likely = f"On an example it raises {finding.detail}", ""
        for finding in row.findings if tester.has_passed_an_example else ():
            is_gross = finding.element and not finding.element.is_slight
            if is_gross and not finding.traits and finding is row.findings[0]:
                finding.likely = _SIZE_FAULT


def _ask(scout: Worker, errand: Errand, kind: Any) -> Any:
    try:
        ready = scout.ask(Setup(SCOUT, "the examples", "cpu", errand), Ready, START_SECONDS)
    except Died as death:
        raise UsageError(f"Loading {errand.examples or errand.op or 'OpInfo'} {death}") from None
    return msgspec.convert(ready.facts, kind)


def _chosen(names: list[str], asked: list[str]) -> list[str]:
    """A name also stands for its variants."""
    for name in asked:
        if not any(name in (each, each.rpartition(".")[0]) for each in names):
            close = difflib.get_close_matches(name, names, 1)
            raise UsageError(
                f"OpInfo has no op {name!r}." + "".join(f" Did you mean {c}?" for c in close)
            )
    return [n for n in names if not asked or {n, n.rpartition(".")[0]} & set(asked)]


def _depths(tester: Tester, examples: list[str], is_sweep: bool) -> dict[str, Depth]:
    """A user's examples get every case. OpInfo's are many and alike, so only the richest do."""
    if not any(stored_example(name).outline.is_sample for name in examples):
        return dict.fromkeys(examples, "whole")
    depths: dict[str, Depth] = {}
    by_dtype: dict[str, list[Case]] = defaultdict(list)
    for case in map(tester.door.given, examples):
        if all(view.numel for view in case.tensors.values()) and tester.serves(case):
            by_dtype[stored_example(case.recording).dtype].append(case)
    for cases in by_dtype.values():
        # Dims of different sizes show best which of them belong together.
        varied = max(cases, key=lambda case: (len(_sizes(case)), len(case.tensors), case.numel))
        deepest = max(
            cases,
            key=lambda case: (
                max(len(view.dims) for view in case.tensors.values()) if case.tensors else 0
            ),
        )
        spelt_out = max(
            cases,
            key=lambda case: (
                len(stored_example(case.recording).outline.arguments),
                len(_sizes(case)),
            ),
        )
        depths[varied.recording] = "brief" if is_sweep else "whole"
        for case in (deepest, *[spelt_out] * (not is_sweep)):
            depths.setdefault(case.recording, "brief")
    return depths | {name: "glance" for name in examples if name not in depths}


def _sizes(case: Case) -> set[int]:
    return {size for view in case.tensors.values() for size, _ in view.dims}


def _wanted(door: KernelDoor, examples: list[str], arguments: Arguments) -> coverage.Coverage:
    shown = {dtype for name in examples for dtype in stored_example(name).given.dtypes}
    dtypes = [*_FLOATS * bool(shown & set(_FLOATS)), *sorted(shown), *arguments.dtypes]
    forms = ["functional", *["in-place"] * bool(door.offer.in_place), *["out"] * door.offer.has_out]
    return coverage.Coverage(
        dtypes=dict.fromkeys(dtypes, False),
        forms=dict.fromkeys(forms * (len(forms) > 1), False),
        layouts=dict.fromkeys(coverage.LAYOUTS, False),
        checks={coverage.GRADIENTS: False}
        | dict.fromkeys([coverage.FAKE_KERNELS] * door.offer.has_fake, False),
    )


def _sources(pair: Pair) -> str:
    digest = hashlib.sha256()
    for address in (pair.reference, pair.candidate):
        source, _, name = address.rpartition(":")
        digest.update(
            (Path(source).read_bytes() if source.endswith(".py") else source.encode())
            + name.encode()
        )
    return digest.hexdigest()[:16]
