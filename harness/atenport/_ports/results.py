"""Judges what a valid call returned or wrote, member by member if it took lists."""

import itertools
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from msgspec.structs import replace

from atenport._engine.cases.model import POISONS, Case, Shape, View
from atenport._engine.cases.values import Array
from atenport._engine.workers.large import filled_tensors
from atenport._engine.workers.memory import Memory
from atenport._engine.workers.protocol import Problem
from atenport._engine.workers.tensors import dtype_name, member_tensors, same_bits, to_numpy
from atenport._ports.chunks import Chunks
from atenport._ports.oracle.contract import Contract, parts_of
from atenport._ports.oracle.members import Member
from atenport._ports.oracle.reference import Reference, WrongElement
from atenport._ports.parties import Parties


class State(NamedTuple):
    version: int
    address: int
    strides: Shape  # With 0 for dims of size 1.


def state_of(tensor: torch.Tensor) -> State:
    dims = zip(tensor.shape, tensor.stride(), strict=True)
    version = 0 if tensor.is_inference() else tensor._version  # Such a tensor has none.
    return State(version, tensor.data_ptr(), tuple(step * (n > 1) for n, step in dims))


@dataclass
class Results:
    parties: Parties
    case: Case
    contract: Contract

    def __post_init__(self) -> None:
        self.op = self.parties.op
        self.schema = self.op.schemas[self.case.overload]
        self.parts = parts_of(self.op, self.case, self.contract)

    @cached_property
    def references(self) -> list[Reference | None]:
        """None for a member whose tensor a later member writes again."""
        references: list[Reference | None] = []
        values: dict[View, Array] = {}
        writers: dict[View, int] = {}
        for index, (member, contract) in enumerate(self.parts):
            assert contract.result
            reference = Reference(self.op, member.case, contract.result, values)
            references.append(reference)
            if self.contract.is_sequential:
                view = member.case.tensors[self.schema.written or ""]
                if view in writers:
                    references[writers[view]] = None
                values[view], writers[view] = reference.stored, index
        return references

    def judge(
        self,
        party: str,
        returned: Any,
        tensors: Mapping[str, Any],
        before: Mapping[str, State],
        memory: Memory | None,
    ) -> tuple[list[Problem], Shape | None, int]:
        """The problems, the strides of fresh results, and a digest of the values."""
        written, count = self.schema.written, len(self.parts)
        results = [returned]
        if self.schema.lists and written:
            results = [tensors[member.names[written]] for member, _ in self.parts]
        elif self.schema.lists:
            if not isinstance(returned, list | tuple) or len(returned) != count:
                return [Problem("wrong-shape", f"expected a list of {count} tensors")], None, 0
            results = list(returned)
        if not memory and self.schema.form == "in-place":
            originals = filled_tensors(self.op, self.case, self.parties.device)
        else:
            originals = dict(tensors)

        problems: dict[str, Problem] = {}
        strides: list[int] = []
        digest = 0
        for index, ((member, contract), result) in enumerate(zip(self.parts, results, strict=True)):
            name = member.names[written] if written else None
            if name:
                found = list(_writing(name, result, tensors[name], before[name], contract))
                result = tensors[name]
            else:
                found = list(_freshness(result, member, tensors))
            if misfits := list(self._misfits(result, member, contract)):
                found += misfits
            else:
                strides += state_of(result).strides if result.numel() and not name else ()
                if not memory:
                    assert contract.result
                    chunks = Chunks(self.parties, member.case, contract.result, result)
                    wrong = chunks.first_wrong(member_tensors(member, originals, index), party)
                else:
                    stayed = name and before[name][1:] == state_of(result)[1:]
                    in_memory = name and stayed and not contract.resizes
                    actual = memory.values_of(name) if name and in_memory else to_numpy(result)
                    reference = self.references[index]
                    wrong = reference.first_wrong(actual) if reference else None
                    digest = zlib.crc32(actual.tobytes(), digest)
                if wrong:
                    found.append(Problem("wrong-values", self._describe(wrong, result), wrong))
            for problem in found:
                place = f"member {index}: " if self.schema.lists else ""
                located = replace(problem, detail=place + problem.detail, member=index)
                problems.setdefault(problem.symptom, located)
        return list(problems.values()), tuple(strides) or None, digest

    def _misfits(self, result: Any, member: Member, contract: Contract) -> Iterator[Problem]:
        expected, written = contract.result, self.schema.written
        assert expected
        if not isinstance(result, torch.Tensor) or result.layout != torch.strided:
            yield Problem("wrong-dtype", f"expected a dense tensor, got a {type(result).__name__}")
            return
        dtype = member.case.storage(written).dtype if written else expected.dtype
        device = torch.device("cpu") if contract.on_cpu else self.parties.device
        if dtype_name(result) != dtype:
            yield Problem("wrong-dtype", f"expected {dtype}, got {dtype_name(result)}")
        elif result.device != device:
            yield Problem("wrong-dtype", f"expected a result on {device}, got {result.device}")
        if tuple(result.shape) != expected.shape:
            yield Problem("wrong-shape", f"expected {expected.shape}, got {tuple(result.shape)}")

    def _describe(self, wrong: WrongElement, result: torch.Tensor) -> str:
        poison = torch.full((16,), POISONS[self.case.poison], dtype=torch.uint8).view(result.dtype)
        is_poison = repr(to_numpy(poison)[0].item()) == wrong.actual and wrong.actual != "-1"
        hint = "; that may be poison, from memory that was never written" if is_poison else ""
        return f"{wrong} ({wrong.wrong} of {wrong.compared} wrong{hint})"


def same_results(a: Any, b: Any) -> bool:
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same_results, a, b))
    return a is b or (
        isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor) and same_bits(a, b)
    )


def reuse(returned: list[Any]) -> Iterator[Problem]:
    """`returned` holds what each of several calls gave. No two may share memory."""
    spans = sorted(
        (tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes, call)
        for call, result in enumerate(returned)
        for tensor in (result if isinstance(result, list | tuple) else [result])
        if isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided and tensor.numel()
    )
    for (_, end, first), (start, _, second) in itertools.pairwise(spans):
        if start < end and first != second:
            earlier, later = sorted((first + 1, second + 1))
            yield Problem("reuses-result", f"call {later} overwrites the result of call {earlier}")
            return


def _freshness(result: Any, member: Member, tensors: Mapping[str, Any]) -> Iterator[Problem]:
    if isinstance(result, torch.Tensor) and result.numel() and result.layout == torch.strided:
        for name in (member.names[parameter] for parameter in member.case.tensors):
            if result.untyped_storage().data_ptr() == tensors[name].untyped_storage().data_ptr():
                yield Problem("returns-input", f"the result shares its storage with {name}")


def _writing(
    name: str, returned: Any, target: torch.Tensor, before: State, contract: Contract
) -> Iterator[Problem]:
    after = state_of(target)
    if not isinstance(returned, torch.Tensor) or state_of(returned)[1:] != after[1:]:
        yield Problem("not-in-place", f"it returned a {type(returned).__name__} that is not {name}")
    elif not contract.resizes and target.numel() and before[1:] != after[1:]:
        yield Problem("not-in-place", f"{name} was given other memory or other strides")
    if after.version == before.version and target.numel():
        yield Problem(
            "stale-version", f"{name}._version did not rise, so autograd cannot see the write"
        )
