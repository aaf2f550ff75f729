"""Runs one case through each party, and judges each by the reference and the contract."""

import builtins
import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil
import torch

from atenport._cases.model import POISONS, Case
from atenport._dtypes import DTYPES
from atenport._manifest.model import BUILTIN
from atenport._oracle.contract import contract_of
from atenport._oracle.reference import Reference, WrongElement
from atenport._worker import contexts
from atenport._worker.allocations import Allocations
from atenport._worker.chunks import Chunks
from atenport._worker.memory import GUARD_BYTES, Image, Memory
from atenport._worker.parties import Parties
from atenport._worker.protocol import Check, Observation, Problem
from atenport._worker.tensors import dtype_name, filled_tensors, synchronize, to_numpy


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
            yield trial.observe(party)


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
    def reference(self) -> Reference:
        assert self.contract.result
        return Reference(self.op, self.case, self.contract.result)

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

        before = _state(tensors[written]) if written else None
        result, error = self._call(party, call, memory)
        try:
            synchronize(self.device)
        except RuntimeError as fault:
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
        if error:
            message = f"{type(error).__name__}: {first_line(error)}"
            if not (self.contract.refusal or self.contract.may_refuse):
                problems.append(Problem("refuses", message))
            return Observation("raises", tuple(problems), message, _general_class(error))
        if self.contract.refusal:
            problems.append(Problem("accepts", f"it should raise, because {self.contract.refusal}"))
            return Observation("returns", tuple(problems))

        problems += self._identity_problems(result, tensors, before)
        result = tensors[written] if written else result
        if misfits := list(self._misfits(result)):
            return Observation("returns", (*problems, *misfits))
        if memory:
            kept_its_place = written and before and before[1:] == _state(result)[1:] and not resized
            actual = memory.values_of(written) if written and kept_its_place else to_numpy(result)
            wrong, digest = (
                self.reference.first_wrong(actual),
                zlib.crc32(actual.tobytes()),
            )
        else:
            wrong, digest = self._first_wrong_in_chunks(party, result, tensors), 0
        if wrong:
            problems.append(Problem("wrong-values", self._describe(wrong, result), wrong))
        strides = None if written or not result.numel() else _state(result)[2]
        return Observation("returns", tuple(problems), strides=strides, digest=digest)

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

    def _identity_problems(
        self, result: Any, tensors: Mapping[str, Any], before: Any
    ) -> Iterator[Problem]:
        written = self.schema.written
        if written is None:
            if (
                isinstance(result, torch.Tensor)
                and result.numel()
                and result.layout == torch.strided
            ):
                for name, tensor in tensors.items():
                    if result.untyped_storage().data_ptr() == tensor.untyped_storage().data_ptr():
                        yield Problem("returns-input", f"the result shares its storage with {name}")
            return
        target = tensors[written]
        after = _state(target)
        if not isinstance(result, torch.Tensor) or _state(result)[1:] != after[1:]:
            yield Problem(
                "not-in-place", f"it returned a {type(result).__name__} that is not {written}"
            )
        elif not self.contract.resizes and target.numel() and before[1:] != after[1:]:
            yield Problem("not-in-place", f"{written} was given other memory or other strides")
        if after[0] == before[0] and target.numel():
            yield Problem(
                "stale-version",
                f"{written}._version did not rise, so autograd cannot see the write",
            )

    def _misfits(self, result: Any) -> Iterator[Problem]:
        expected = self.contract.result
        assert expected
        if not isinstance(result, torch.Tensor) or result.layout != torch.strided:
            yield Problem("wrong-dtype", f"expected a dense tensor, got a {type(result).__name__}")
            return
        dtype = (
            self.case.storage(self.schema.written).dtype if self.schema.written else expected.dtype
        )
        if dtype_name(result) != dtype:
            yield Problem("wrong-dtype", f"expected {dtype}, got {dtype_name(result)}")
        elif result.device != self.device:
            yield Problem("wrong-dtype", f"expected a result on {self.device}, got {result.device}")
        if tuple(result.shape) != expected.shape:
            yield Problem("wrong-shape", f"expected {expected.shape}, got {tuple(result.shape)}")

    def _describe(self, wrong: WrongElement, result: torch.Tensor) -> str:
        poison = torch.full((16,), POISONS[self.case.poison], dtype=torch.uint8).view(result.dtype)
        is_poison = repr(to_numpy(poison)[0].item()) == wrong.actual and wrong.actual != "-1"
        hint = "; that may be poison, from memory that was never written" if is_poison else ""
        return f"{wrong} ({wrong.wrong} of {wrong.compared} wrong{hint})"

    def _first_wrong_in_chunks(
        self, party: str, result: torch.Tensor, tensors: Mapping[str, Any]
    ) -> WrongElement | None:
        assert self.contract.result
        functional = self.op.functional(self.schema)
        inputs = (
            filled_tensors(self.op, self.case, self.device)
            if self.schema.form == "in-place"
            else tensors
        )

        def small_call(arguments: dict[str, Any]) -> Any:
            call = functional and self.parties.bind(party, functional, arguments)
            try:
                return call() if call else None
            except Exception:  # Then the reference judges this chunk's head.
                return None

        return Chunks(self.op, self.case, self.contract.result, result).first_wrong(
            inputs, small_call
        )

    def _lack_of_memory(self) -> str | None:
        if not self.case.is_chunked or not self.contract.result:
            return None
        stored = sum(storage.size * DTYPES[storage.dtype].size for storage in self.case.storages)
        fresh = {"functional": self.contract.result.nbytes, "in-place": stored, "out": 0}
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


def _state(tensor: torch.Tensor) -> tuple[int, int, tuple[int, ...]]:
    """Version, address, and the strides that matter."""
    strides = tuple(
        step * (size > 1) for size, step in zip(tensor.shape, tensor.stride(), strict=True)
    )
    return tensor._version, tensor.data_ptr(), strides


def first_line(error: BaseException) -> str:
    line = str(error).strip().partition("\n")[0][:300]
    return line.encode(errors="backslashreplace").decode()  # JSON cannot hold a lone surrogate.


def _general_class(error: Exception) -> str:
    """The widest built-in class below Exception: torch's versions differ on the narrower ones."""
    classes = type(error).__mro__
    general = [c for c in classes[: classes.index(Exception)] if c.__module__ == builtins.__name__]
    return (general or [type(error)])[-1].__name__
