"""Runs one case through each party, and judges each by the reference and the contract."""

import builtins
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil
import torch
from msgspec.structs import replace

from atenport._engine.cases.model import POISONS, Case, parameter_of
from atenport._engine.workers import contexts
from atenport._engine.workers.allocations import (
    Allocations,
    keep_freed_memory,
    release_freed_memory,
)
from atenport._engine.workers.large import LargeMemory
from atenport._engine.workers.memory import GUARD_BYTES, Image, Memory
from atenport._engine.workers.protocol import REFRAMED, Check, Observation, Problem
from atenport._engine.workers.tensors import synchronize
from atenport._ports.manifest.model import BUILTIN, LEGACY
from atenport._ports.oracle.contract import contract_of, parts_of
from atenport._ports.parties import Parties
from atenport._ports.results import Results, reuse, same_results, state_of


class Observer:
    def __init__(self, parties: Parties) -> None:
        self.parties = parties
        # Under the sanitizer an overrun has to leave its allocation to be seen.
        self.guarded = not parties.setup.sanitized
        self.allocations = Allocations(parties.device, self.guarded)
        keep_freed_memory()
        torch.set_num_threads(max(2, min(torch.get_num_threads(), 4)))  # One would hide races.

    def check(self, request: Check) -> Iterator[Observation]:
        trial = _Trial(self, request.case)
        is_large = request.case.is_vast or request.case.is_chunked
        for party in request.parties:
            observation = trial.observe(party)
            lives = observation.outcome != "dies" and not observation.asserted
            if lives and is_large and self.parties.device.type == "cuda":
                torch.cuda.empty_cache()  # Other workers share this GPU.
            yield observation


class _Trial:
    def __init__(self, observer: Observer, case: Case) -> None:
        self.observer, self.parties, self.case = observer, observer.parties, case
        self.op, self.device = self.parties.op, self.parties.device
        self.schema = self.op.schemas[case.overload]
        self.contract = contract_of(self.op, case)
        self.guard_bytes = GUARD_BYTES if observer.guarded else 0

    @cached_property
    def images(self) -> list[Image]:
        indices = range(len(self.case.storages))
        return [Image(self.op, self.case, index, self.guard_bytes) for index in indices]

    @cached_property
    def results(self) -> Results:
        return Results(self.parties, self.case, self.contract)

    def observe(self, party: str) -> Observation:
        case, written = self.case, self.schema.written
        if reason := contexts.why_not(case.context, self.parties.setup.sanitized):
            return Observation("not-covered", message=reason)
        if lack := self._lack_of_memory():
            return lack
        try:
            resized = written if self.contract.resizes else None
            memory = (
                LargeMemory(self.op, case, self.device, self.guard_bytes, resized)
                if case.is_chunked
                else Memory(case, self.images, self.device, resized)
            )
        except (torch.OutOfMemoryError, MemoryError, OSError) as lack:
            return Observation("not-run", message=f"not enough memory: {str(lack).split('.')[0]}")
        tensors = memory.tensors
        call = self.parties.bind(party, self.schema, case.arguments | tensors)
        if call is None:
            return Observation("not-run", message=f"{party} has no such overload")

        before = {n: state_of(t) for n, t in tensors.items() if parameter_of(n) == written}
        frames = self._frames_of_inputs(tensors)
        results, error = self._call(party, call, memory.buffers)
        try:
            synchronize(self.device)
        except RuntimeError as fault:
            refusal = self.contract.refusal
            if refusal and refusal.on_gpu == "asserts" and "device-side assert" in str(fault):
                return Observation("raises", message=first_line(fault), asserted=True)
            return Observation("dies", (Problem("crash", first_line(fault)),))
        if error and case.context == "graph":  # A failed capture leaves the allocator unusable.
            return Observation(
                "dies", (Problem("crash", f"graph capture failed: {first_line(error)}"),)
            )

        problems = list(self.observer.allocations.overruns())
        problems += memory.damage(written, refused=error is not None)
        if moved := [n for n, now in self._frames_of_inputs(tensors).items() if now != frames[n]]:
            problems.append(Problem("changes-input", f"{moved[0]} {REFRAMED}"))
        if error:
            message = f"{type(error).__name__}: {first_line(error)}"
            if not (self.contract.refusal or self.contract.may_refuse):
                problems.append(Problem("refuses", message))
            return Observation(
                "raises",
                tuple(problems),
                message,
                _general_class(error),
                lacks_memory=isinstance(error, torch.OutOfMemoryError | MemoryError),
            )
        if self.contract.refusal:
            problems.append(Problem("accepts", f"it should raise, because {self.contract.refusal}"))
        if self.contract.refusal or moved:
            return Observation("returns", tuple(problems))

        small = memory if isinstance(memory, Memory) else None
        found, strides, digest = self.results.judge(party, results[0], tensors, before, small)
        found = found or list(reuse(results))
        if not (found or same_results(results[0], results[-1])):  # It may keep a stale workspace.
            later = self.results.judge(party, results[-1], tensors, before, small)[0]
            found = [replace(p, detail=f"in a later call, {p.detail}", later=True) for p in later]
        return Observation("returns", (*problems, *found), strides=strides, digest=digest)

    def _frames_of_inputs(self, tensors: Mapping[str, torch.Tensor]) -> dict[str, object]:
        inputs = ((name, tensors[name]) for name in self._apart_from_written)
        return {name: (each.shape, each.stride(), each.data_ptr()) for name, each in inputs}

    @cached_property
    def _apart_from_written(self) -> list[str]:
        """Resizing the written tensor may move all that shares its storage."""
        return [
            name
            for names in self.case.users.values()
            if all(parameter_of(name) != self.schema.written for name in names)
            for name in names
        ]

    def _call(
        self, party: str, call: Callable[[], Any], buffers: list[torch.Tensor]
    ) -> tuple[list[Any], Exception | None]:
        """The result of each time that the call was made."""
        case, poison = self.case, POISONS[self.case.poison]
        # ATen's own kernels mostly allocate past the hooks, so they would only cost time.
        hooked = party != BUILTIN and case.context == "plain"
        repeats = hooked and party != LEGACY and not (self.schema.written or case.is_vast)
        try:
            with self.observer.allocations.poisoned(poison) if hooked else nullcontext():
                results = [contexts.call_in(case.context, call, buffers, poison)]
        except Exception as error:
            return [], error.with_traceback(None)
        if repeats and not self.contract.refusal:
            try:
                results += (call() for _ in range(case.calls - 1))
            except Exception as error:
                return [], error.with_traceback(None)
        return results, None

    def _lack_of_memory(self) -> Observation | None:
        if not self.case.is_vast or (self.device.type == "cpu" and not self.case.is_chunked):
            return None
        stored = self.case.stored_bytes
        parts = parts_of(self.op, self.case, self.contract)
        results = sum(contract.result.nbytes for _, contract in parts if contract.result)
        fresh = {"functional": results, "in-place": stored * self.case.is_chunked, "out": 0}
        needed = (stored + fresh[self.schema.form]) * 1.05
        free, total = _memory(self.device)
        if needed < free:
            return None
        # What a level was asked to add is planned work, whatever the machine.
        is_beyond = needed > total and self.case.kind != "huge"
        amount = f"{math.ceil(needed / 2**30)} GiB of {'' if is_beyond else 'free '}"
        message = f"needs {amount}{self.device.type} memory"
        return Observation("not-covered" if is_beyond else "not-run", message=message)


def _memory(device: torch.device) -> tuple[int, int]:
    """The bytes that are free, and all of them."""
    release_freed_memory(device)
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)
    file = Path("/sys/fs/cgroup/memory.max")
    text = file.read_text().strip() if file.exists() else ""
    limit, memory = int(text) if text.isdecimal() else 2**63, psutil.virtual_memory()
    return min(memory.available, limit), min(memory.total, limit)


def first_line(error: BaseException) -> str:
    line = str(error).strip().partition("\n")[0][:300]
    return line.encode(errors="backslashreplace").decode()  # JSON cannot hold a lone surrogate.


def _general_class(error: Exception) -> str:
    """The widest built-in class below Exception: torch's versions differ on the narrower ones."""
    classes = type(error).__mro__
    general = [c for c in classes[: classes.index(Exception)] if c.__module__ == builtins.__name__]
    return (general or [type(error)])[-1].__name__
