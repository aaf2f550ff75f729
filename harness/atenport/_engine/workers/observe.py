"""Runs one case through a party, under guard, and has the truth judge what it left behind."""

import builtins
import ctypes
import math
import traceback
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import psutil
import torch
from msgspec.structs import replace

from atenport._base.errors import first_line
from atenport._base.names import BUILTIN, LEGACY
from atenport._engine.cases.model import POISONS, Case
from atenport._engine.coverage import GRADIENTS
from atenport._engine.problems import NotRun, Observation, Problem
from atenport._engine.rules import Rules
from atenport._engine.workers import contexts, fakes, gradients
from atenport._engine.workers.allocations import (
    Allocations,
    keep_freed_memory,
    release_freed_memory,
)
from atenport._engine.workers.large import LargeMemory
from atenport._engine.workers.memory import GUARD_BYTES, Image, Memory
from atenport._engine.workers.parties import Bound, Outcome, Parties, Truth, state_of
from atenport._engine.workers.protocol import Check
from atenport._engine.workers.repeats import reuse, same_results, warm_up
from atenport._engine.workers.tensors import is_device_assert, synchronize


@cache
def _allocations(device: torch.device, guards: bool) -> Allocations:
    keep_freed_memory()
    _use_threads(max(2, min(torch.get_num_threads(), 4)))  # One would hide races.
    return Allocations(device, guards)


def _use_threads(count: int) -> None:
    """OpenMP is asked first, since `torch.set_num_threads` breaks MKL's batched LU."""
    with suppress(AttributeError):
        ctypes.CDLL(None).omp_set_num_threads(count)
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)


def check(parties: Parties, request: Check) -> Iterator[Observation]:
    try:
        case, truth = request.case, parties.truth_of(request)
        trial = Trial(parties, case, truth.rules)
    except NotRun as reason:
        yield from (reason.observation for _ in request.parties)
        return
    for party in request.parties:
        try:
            for _ in range(request.repeats):
                if not (seen := trial.observe(party, truth)).is_right:
                    break
        except NotRun as reason:
            seen = reason.observation
        lives = seen.outcome != "dies" and not seen.asserted
        if lives and (case.is_vast or case.is_chunked) and parties.device.type == "cuda":
            torch.cuda.empty_cache()  # Other workers share this GPU.
        yield seen


class Trial:
    """One case in one worker. Each party gets memory of its own, made from the same images."""

    def __init__(self, parties: Parties, case: Case, rules: Rules) -> None:
        self.parties, self.case, self.rules, self.device = parties, case, rules, parties.device
        # Under the sanitizer an overrun has to leave its allocation to be seen.
        self.guard_bytes = 0 if parties.setup.sanitized else GUARD_BYTES
        self.allocations = _allocations(self.device, bool(self.guard_bytes))
        self._later_results: list[Any] = []

    def observe(self, party: str, truth: Truth) -> Observation:
        seen, outcome = self.perform(party)
        if outcome is None:
            return seen
        judged = truth.judge(party, outcome)
        found = list(judged.problems)
        if not (found or seen.problems):
            found += self._faults_of_later_calls(party, truth, outcome)
        self._later_results = []
        if self.case.fake and not found:
            found += fakes.faults(self.parties, party, self.case, outcome)
        return replace(judged, problems=(*seen.problems, *found))

    def perform(self, party: str) -> tuple[Observation, Outcome | None]:
        """What the guards saw, and the outcome unless there is none to judge."""
        case, rules, memory = self.case, self.rules, self._memory()
        tensors = memory.tensors
        leaves = gradients.require(case.backward, tensors) if case.backward else {}
        bound = self.parties.bind(party, case, tensors)
        before = {name: state_of(tensors[name]) for name in rules.written}
        frames = _frames(tensors)
        outcome = Outcome(None, tensors, before, memory if isinstance(memory, Memory) else None)
        problems: list[Problem] = []
        error, in_backward = self._call(party, bound, memory.buffers, outcome), False
        if case.backward and not error:
            backward = gradients.Backward(case, outcome, rules, self.device, self.guard_bytes)
            with self.allocations.poisoned(POISONS[case.poison]):
                error = backward.run({**leaves, **bound.parameters})
            in_backward = error is not None
        if death := self._death(error):
            return death, None

        if case.backward and (in_backward or not error):
            problems += backward.damage()
        problems += self.allocations.overruns()
        reframed = {name for name, now in _frames(tensors).items() if now != frames[name]}
        problems += memory.damage(bool(error) and not in_backward, reframed)
        moved = [name for name in self._apart_from_written if name in reframed]
        for name in moved:
            detail = f"{name} was given another shape, other strides or other memory"
            problems.append(Problem("changes-input", detail, of=name, sign="reframed"))
        if error:
            return self._refusal(error, problems, in_backward), None
        if rules.must_refuse:
            problems.append(Problem("accepts", f"it should raise, because {rules.must_refuse}"))
        is_judged = not (rules.must_refuse or moved)
        return Observation("returns", tuple(problems)), outcome if is_judged else None

    @cached_property
    def _images(self) -> list[Image]:
        indices = range(len(self.case.storages))
        return [Image(self.case, index, self.rules, self.guard_bytes) for index in indices]

    def _memory(self) -> Memory | LargeMemory:
        if reason := contexts.why_not(self.case.context, self.parties.setup.sanitized):
            raise NotRun(reason, planned=False)
        self._require_room()
        try:
            if self.case.is_chunked:
                return LargeMemory(self.case, self.rules, self.device, self.guard_bytes)
            return Memory(self.case, self._images, self.rules, self.device)
        except (torch.OutOfMemoryError, MemoryError, OSError) as lack:
            raise NotRun(f"not enough memory: {str(lack).split('.')[0]}", planned=True) from None

    def _require_room(self) -> None:
        case = self.case
        if not case.is_vast or (self.device.type == "cpu" and not (case.is_chunked or case.copies)):
            return  # Pages that are never touched cost nothing.
        # What a level was asked to add is planned work, whatever the machine.
        require_room(self.device, case.stored_bytes + self.rules.working_bytes, case.kind == "huge")

    @cached_property
    def _apart_from_written(self) -> list[str]:
        """Resizing a written tensor may move all that shares its storage."""
        users = self.case.users.values()
        return [name for names in users if self.rules.written.isdisjoint(names) for name in names]

    def _call(
        self, party: str, bound: Bound, buffers: list[torch.Tensor], outcome: Outcome
    ) -> Exception | None:
        case, poison = self.case, POISONS[self.case.poison]
        # ATen's own kernels mostly allocate past the hooks, so they would only cost time.
        hooked = party != BUILTIN and case.context == "plain"
        is_pure = not (self.rules.written or self.rules.must_refuse or case.backward)
        repeats = hooked and is_pure and party != LEGACY and not case.is_vast
        self.allocations.forget()
        self._later_results = []
        if case.warmed and is_pure:
            warm_up(bound.call, outcome.tensors.values())
        try:
            with torch.set_grad_enabled(case.backward is not None):
                with self.allocations.poisoned(poison) if hooked else nullcontext():
                    outcome.returned = contexts.call_in(case.context, bound.call, buffers, poison)
                self._later_results += (bound.call() for _ in range((case.calls - 1) * repeats))
        except Exception as error:
            if isinstance(error, AssertionError) and not error.args:  # Its line says the most.
                error.args = (traceback.extract_tb(error.__traceback__)[-1].line or "",)
            return error.with_traceback(None)
        return None

    def _death(self, error: Exception | None) -> Observation | None:
        """What leaves this worker useless."""
        try:
            synchronize(self.device)
        except RuntimeError as fault:
            if self.rules.may_assert and is_device_assert(fault):
                return Observation("raises", message=first_line(fault), asserted=True)
            return Observation("dies", (Problem("crash", first_line(fault)),))
        if error and self.case.context == "graph":  # A failed capture ruins the allocator.
            failure = Problem("crash", f"graph capture failed: {first_line(error)}", sign="capture")
            return Observation("dies", (failure,))
        return None

    def _refusal(self, error: Exception, problems: list[Problem], in_backward: bool) -> Observation:
        if isinstance(error, NotRun):
            raise error
        message = f"{type(error).__name__}: {first_line(error)}" + " (in backward)" * in_backward
        if self.case.backward and not (in_backward or self.rules.has_derivative):
            # The same call with no gradient is a case of its own.
            raise NotRun(f"with inputs that require one it raises {message}", lacks=GRADIENTS)
        if not (self.rules.must_refuse or self.rules.may_refuse):
            problems.append(Problem("refuses", message))
        return Observation(
            "raises",
            tuple(problems),
            message,
            error_class=_general_class(error),
            lacks_memory=isinstance(error, torch.OutOfMemoryError | MemoryError),
            in_backward=in_backward,
        )

    def _faults_of_later_calls(
        self, party: str, truth: Truth, outcome: Outcome
    ) -> Iterator[Problem]:
        if not self._later_results:
            return
        last = self._later_results[-1]
        if shared := reuse([outcome.returned, *self._later_results], outcome.tensors.values()):
            yield shared
        elif not same_results(outcome.returned, last):  # It may keep a stale workspace.
            again = Outcome(last, outcome.tensors, outcome.before, outcome.memory)
            for problem in truth.judge(party, again).problems:
                detail = f"in a later call, {problem.detail}"
                yield replace(problem, detail=detail, sign="later-call")


def _frames(tensors: dict[str, torch.Tensor]) -> dict[str, object]:
    return {name: (each.shape, each.stride(), each.data_ptr()) for name, each in tensors.items()}


def require_room(device: torch.device, size: int, planned: bool) -> None:
    """Raises NotRun unless so many bytes are free. Work that the machine could hold is planned."""
    needed, (free, total) = size * 1.05, _room(device)
    if needed >= free:
        planned |= needed < total
        amount = f"{math.ceil(needed / 2**30)} GiB of {'free ' * planned}"
        raise NotRun(f"needs {amount}{device.type} memory", planned)


def _room(device: torch.device) -> tuple[int, int]:
    """The bytes that are free, and all of them."""
    release_freed_memory(device)
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)
    file = Path("/sys/fs/cgroup/memory.max")
    text = file.read_text().strip() if file.exists() else ""
    limit, memory = int(text) if text.isdecimal() else 2**63, psutil.virtual_memory()
    return min(memory.available, limit), min(memory.total, limit)


def _general_class(error: Exception) -> str:
    """The widest built-in class below Exception: torch's versions differ on the narrower ones."""
    classes = type(error).__mro__
    general = [c for c in classes[: classes.index(Exception)] if c.__module__ == builtins.__name__]
    return (general or [type(error)])[-1].__name__
