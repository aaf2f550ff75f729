"""A door's parties on one device, served by a worker that is replaced whenever it dies."""

import re
import shutil
import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from atenport._base.errors import SetupError, UsageError
from atenport._engine.cases.model import Case
from atenport._engine.problems import Observation, Problem
from atenport._engine.symptoms import DESCRIPTIONS
from atenport._engine.workers.process import START_SECONDS, Died, Worker, Zygote
from atenport._engine.workers.protocol import (
    Check,
    Measure,
    Measured,
    Ready,
    Setup,
    Stray,
    Time,
    Timed,
)

_VAST_CASE_LOCKS: dict[int, threading.Lock] = defaultdict(threading.Lock)  # By GPU.
_DEVICE_ASSERT = re.compile(r"device-side assert|thread: .* Assertion .* failed")
_SANITIZER_REPORT = re.compile(
    r"^=+ +((?:Invalid|Misaligned|Out-of-range|Illegal|Stack overflow|Malloc/Free).*)\n"
    r"((?:=+ +.*\n){0,3})",
    re.M,
)
# A crash of the worker is printed as an error too, but is no failure of the sanitizer's.
_SANITIZER_FAILURE = re.compile(
    r"^=+ +((?:Error|Internal Sanitizer Error):(?! process didn't terminate).*)", re.M
)


def sanitizer_command(cuda_home: Path) -> list[str]:
    tool = shutil.which("compute-sanitizer") or shutil.which(cuda_home / "bin/compute-sanitizer")
    if tool is None:
        raise SetupError(
            "--sanitize needs compute-sanitizer. Install the whole CUDA toolkit, or add it to PATH."
        )
    # The caching allocator would hide overruns inside its own large blocks.
    return [
        *("env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", str(tool), "--tool=memcheck", "--padding=256"),
        *("--print-limit=1", "--show-backtrace=no", "--report-api-errors=no"),
    ]


def _require_attached(output: str) -> None:
    if failure := _SANITIZER_FAILURE.search(output):
        raise SetupError(f"compute-sanitizer cannot watch the kernels: {failure[1]}")


def _as_sanitized(seen: Observation, output: str, may_assert: bool) -> Observation:
    if report := _SANITIZER_REPORT.search(output):
        detail = re.sub(r"(?m)^=+ +", "", report[0]).strip()
        return Observation("dies", (Problem("sanitizer", detail),))
    # With no caching allocator, freeing a tensor after an assert aborts before the worker answers.
    if may_assert and seen.outcome == "dies" and (assertion := _DEVICE_ASSERT.search(output)):
        return Observation("raises", message=assertion[0], asserted=True)
    _require_attached(output)
    return seen


class Session:
    def __init__(self, zygote: Zygote, setup: Setup, wrapper: Sequence[str] = ()) -> None:
        self.setup = setup
        self._zygote, self._wrapper = zygote, wrapper
        self._worker: Worker | None = None
        self._spare: Worker | None = None
        self._served: set[Hashable] = set()  # The kinds of call that this worker has answered.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.retire()

    def retire(self) -> None:
        """The next request gets a fresh worker."""
        for worker in filter(None, (self._worker, self._spare)):
            worker.close()
        self._worker = self._spare = None
        self._served.clear()

    def hand_over(self) -> Worker | None:
        """Its worker, which another session can `adopt` to save a start."""
        worker, self._worker = self._worker, None
        return worker

    def adopt(self, worker: Worker) -> None:
        self._spare = worker

    def start(self) -> Worker:
        if self._worker is None:
            self._worker, self._spare = self._spare or Worker(self._zygote, self._wrapper), None
            try:
                self.ready = self._worker.ask(self.setup, Ready, START_SECONDS)
            except Died as death:
                self._worker = None
                error = UsageError if self.setup.candidate and not self._wrapper else SetupError
                raise error(f"Loading {self.setup.candidate or self.setup.name} {death}") from None
            if self.setup.sanitized:
                _require_attached(self._worker.output.decode(errors="replace"))
        return self._worker

    def prove_sanitizer(self) -> None:
        """A sanitizer that reports nothing may not be attached at all. This costs a worker."""
        worker = self.start()
        with suppress(Died):
            worker.ask(Stray(), Ready, START_SECONDS)
        self.retire()
        output = worker.output.decode(errors="replace")
        if not _SANITIZER_REPORT.search(output):
            _require_attached(output)
            raise SetupError(
                "compute-sanitizer did not report a deliberate read out of bounds, so it is not "
                "watching the kernels. Check that it supports this GPU and driver."
            )

    def turn_on_the_gpu(self) -> AbstractContextManager[object]:
        """For a call that is too large to run beside others of its kind."""
        return _VAST_CASE_LOCKS[self.setup.gpu] if self.setup.device == "cuda" else nullcontext()

    def check(
        self, request: Check, seconds: float, may_assert: bool = False
    ) -> dict[str, Observation]:
        """`may_assert` says that a device-side assert is a right answer to this case."""
        seen: dict[str, Observation] = {}
        with self.turn_on_the_gpu() if request.case.is_vast else nullcontext():
            while waiting := tuple(party for party in request.parties if party not in seen):
                worker = self.start()
                worker.send(replace(request, parties=waiting))
                for party in waiting:
                    try:
                        reply = worker.receive(Observation, self._patiently(seconds))
                    except Died as death:
                        reply = Observation("dies", (death.problem,))
                    seen[party] = self._settled(worker, party, request.case, reply, may_assert)
                    if self._worker is None:
                        break
        return seen

    def measure(self, request: Measure, seconds: float) -> Measured:
        worker = self.start()
        try:
            reply = worker.ask(request, Measured, self._patiently(seconds))
        except Died as death:
            reply = Measured(Observation("dies", (death.problem,)))
        seen = self._settled(worker, request.party, request.case, reply.seen, may_assert=True)
        return replace(reply, seen=seen)

    def _patiently(self, seconds: float) -> float:
        return seconds * (10 if self.setup.sanitized else 1)

    def _settled(
        self, worker: Worker, party: str, case: Case, seen: Observation, may_assert: bool = False
    ) -> Observation:
        """Adds what the sanitizer printed, and retires a worker that is of no more use."""
        kind = party, case.overload, frozenset(case.dtypes), case.context, case.backward is None
        if seen.outcome == "dies":
            seen = replace(seen, was_first_call=kind not in self._served)
        self._served.add(kind)
        if self.setup.sanitized:
            seen = _as_sanitized(seen, worker.output.decode(errors="replace"), may_assert)
        if seen.outcome == "dies" or seen.asserted:
            self.retire()
        return seen

    def time(self, request: Time) -> Timed:
        try:
            return self.start().ask(request, Timed, START_SECONDS)
        except Died as death:
            self.retire()
            subject, *rivals = request.parties
            if not rivals:
                problem = f"{DESCRIPTIONS[death.problem.symptom]}: {death}"
                return Timed({}, {}, {subject: problem}, death.problem.symptom)
            blamed = dict.fromkeys(rivals, f"was in a worker that died: {death}")
        alone = self.time(replace(request, parties=(subject,)))  # A rival may have been the cause.
        return replace(alone, problems=alone.problems | blamed)
