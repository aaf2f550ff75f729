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

from atenport._cases.model import POISONS, Case, parameter_of
from atenport._manifest.model import BUILTIN
from atenport._oracle.contract import contract_of, parts_of
from atenport._worker import contexts
from atenport._worker.allocations import Allocations
from atenport._worker.memory import GUARD_BYTES, Image, Memory
from atenport._worker.parties import Parties
from atenport._worker.protocol import REFRAMED, Check, Observation, Problem
from atenport._worker.results import Results, state_of
from atenport._worker.tensors import filled_tensors, synchronize


class Observer:
    def __init__(self, parties: Parties) -> None:
        self.parties = parties
        # Under the sanitizer an overrun has to leave its allocation to be seen.
        self.guarded = not parties.setup.sanitized
        self.allocations = Allocations(parties.device, self.guarded)
        torch.set_num_threads(max(2, min(torch.get_num_threads(), 4)))  # One would hide races.

    def check(self, request: Check) -> Iterator[Observation]:
        trial = _Trial(self, request.case)
        for party in request.parties:
            observation = trial.observe(party)
            lives = observation.outcome != "dies" and not observation.asserted
            if lives and request.case.is_vast and self.parties.device.type == "cuda":
                torch.cuda.empty_cache()  # Other workers share this GPU.
            yield observation


class _Trial:
    def __init__(self, observer: Observer, case: Case) -> None:
        self.observer, self.parties, self.case = observer, observer.parties, case
        self.op, self.device = self.parties.op, self.parties.device
        self.schema = self.op.schemas[case.overload]
        self.contract = contract_of(self.op, case)

    @cached_property
    def images(self) -> list[Image]:
        guard = GUARD_BYTES if self.observer.guarded else 0
        return [Image(self.op, self.case, index, guard) for index in range(len(self.case.storages))]

    @cached_property
    def results(self) -> Results:
        return Results(self.parties, self.case, self.contract)

    def observe(self, party: str) -> Observation:
        case, written = self.case, self.schema.written
        reason = (
            contexts.why_not(case.context, self.parties.setup.sanitized) or self._lack_of_memory()
        )
        if reason:
            return Observation("not-run", message=reason)
        try:
            resized = written if self.contract.resizes else None
            memory = None if case.is_chunked else Memory(case, self.images, self.device, resized)
            tensors = memory.tensors if memory else filled_tensors(self.op, case, self.device)
        except (torch.OutOfMemoryError, OSError) as lack:
            return Observation("not-run", message=f"not enough memory: {str(lack).split('.')[0]}")
        call = self.parties.bind(party, self.schema, case.arguments | tensors)
        if call is None:
            return Observation("not-run", message="ATen has no such overload")

        before = {n: state_of(t) for n, t in tensors.items() if parameter_of(n) == written}
        frames = self._frames_of_inputs(tensors)
        result, error = self._call(party, call, memory)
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
        if isinstance(error, torch.OutOfMemoryError | MemoryError) and case.is_chunked:
            return Observation(
                "not-run", message="not enough memory for the kernel's own allocations"
            )

        problems = list(self.observer.allocations.overruns())
        if memory:
            memory.read_back()
            problems += memory.damage(written, refused=error is not None)
        if moved := [n for n, now in self._frames_of_inputs(tensors).items() if now != frames[n]]:
            problems.append(Problem("changes-input", f"{moved[0]} {REFRAMED}"))
        if error:
            message = f"{type(error).__name__}: {first_line(error)}"
            if not (self.contract.refusal or self.contract.may_refuse):
                problems.append(Problem("refuses", message))
            return Observation("raises", tuple(problems), message, _general_class(error))
        if self.contract.refusal:
            problems.append(Problem("accepts", f"it should raise, because {self.contract.refusal}"))
        if self.contract.refusal or moved:
            return Observation("returns", tuple(problems))

        found, strides, digest = self.results.judge(party, result, tensors, before, memory)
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
        self, party: str, call: Callable[[], Any], memory: Memory | None
    ) -> tuple[Any, Exception | None]:
        poison = POISONS[self.case.poison]
        # ATen's own kernels mostly allocate past the hooks, so they would only cost time.
        hooked = party != BUILTIN and self.case.context == "plain"
        try:
            with self.observer.allocations.poisoned(poison) if hooked else nullcontext():
                return contexts.call_in(
                    self.case.context, call, memory.buffers if memory else [], poison
                ), None
        except Exception as error:
            return None, error.with_traceback(None)

    def _lack_of_memory(self) -> str | None:
        if not self.case.is_chunked or self.contract.refusal:
            return None
        stored = self.case.stored_bytes
        parts = parts_of(self.op, self.case, self.contract)
        results = sum(contract.result.nbytes for _, contract in parts if contract.result)
        fresh = {"functional": results, "in-place": stored, "out": 0}
        needed = (stored + fresh[self.schema.form]) * 1.05
        if needed < _free_bytes(self.device):
            return None
        return f"needs {math.ceil(needed / 2**30)} GiB of free {self.device.type} memory"


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    return min(int(psutil.virtual_memory().available), int(text) if text.isdecimal() else 2**63)


def first_line(error: BaseException) -> str:
    line = str(error).strip().partition("\n")[0][:300]
    return line.encode(errors="backslashreplace").decode()  # JSON cannot hold a lone surrogate.


def _general_class(error: Exception) -> str:
    """The widest built-in class below Exception: torch's versions differ on the narrower ones."""
    classes = type(error).__mro__
    general = [c for c in classes[: classes.index(Exception)] if c.__module__ == builtins.__name__]
    return (general or [type(error)])[-1].__name__
