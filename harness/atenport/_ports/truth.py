"""Judges what a valid call returned or wrote by the spec, member by member if it took lists."""

import zlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from msgspec.structs import replace

from atenport._engine.cases.model import POISONS, Case, View
from atenport._engine.cases.values import Array
from atenport._engine.problems import Observation, Problem, WrongElement, wrong_values
from atenport._engine.symptoms import Symptom
from atenport._engine.workers.large import filled_tensors
from atenport._engine.workers.parties import Outcome, TensorState, Truth, state_of
from atenport._engine.workers.tensors import dtype_name, to_numpy
from atenport._ports.chunks import Chunks
from atenport._ports.gradients import wrong_gradients
from atenport._ports.oracle.contract import Contract, contract_of, parts_of
from atenport._ports.oracle.members import Member, tensors_of
from atenport._ports.oracle.reference import Reference
from atenport._ports.oracle.rules import rules_of

if TYPE_CHECKING:
    from atenport._ports.parties import PortParties


class SpecTruth(Truth):
    def __init__(self, parties: "PortParties", case: Case) -> None:
        self.parties, self.op, self.case = parties, parties.op, case
        self.schema = self.op.schemas[case.overload]
        self.contract = contract_of(self.op, case)
        self.parts = parts_of(self.op, case, self.contract)
        self.rules = rules_of(self.op, case, self.contract)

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

    def judge(self, party: str, outcome: Outcome) -> Observation:
        written, count = self.schema.written, len(self.parts)
        results = [outcome.returned]
        if self.schema.lists and written:
            results = [outcome.tensors[member.names[written]] for member, _ in self.parts]
        elif self.schema.lists:
            results = outcome.returned
            if not isinstance(results, list | tuple) or len(results) != count:
                problem = Problem("wrong-shape", f"expected a list of {count} tensors")
                return Observation("returns", (problem,))
        inputs = outcome.tensors
        if self.schema.form == "in-place" and (self.case.backward or not outcome.memory):
            inputs = filled_tensors(self.case, self.rules, self.parties.device)

        problems: dict[str, Problem] = {}
        strides: list[int] = []
        digest = 0
        for index, ((member, contract), result) in enumerate(zip(self.parts, results, strict=True)):
            name = member.names[written] if written else None
            if name:
                target = outcome.tensors[name]
                found, result = (
                    list(_writing(name, result, target, outcome.before[name], contract)),
                    target,
                )
            else:
                found = list(_freshness(result, member, outcome.tensors))
            if misfits := list(self._misfits(result, member, contract)):
                found += misfits
            else:
                strides += state_of(result).strides if result.numel() and not name else ()
                if outcome.memory:
                    actual, reference = self._values(name, result, outcome), self.references[index]
                    wrong = reference.first_wrong(actual) if reference else None
                    digest = zlib.crc32(actual.tobytes(), digest)
                else:
                    assert contract.result
                    chunks = Chunks(self.parties, member.case, contract.result, result)
                    wrong = chunks.first_wrong(tensors_of(member, inputs, index), party)
                if wrong:
                    found.append(self._problem(wrong, result))
            for problem in found:
                problems.setdefault(problem.symptom, self._located(problem, name, index))
        faults = list(problems.values())
        if self.case.backward and not faults:
            faults += wrong_gradients(self.parties, self.case, inputs, outcome)
        return Observation("returns", tuple(faults), strides=tuple(strides) or None, digest=digest)

    def _values(self, name: str | None, result: torch.Tensor, outcome: Outcome) -> Array:
        """What is written in place has been read back already."""
        stayed = name and outcome.before[name][1:] == state_of(result)[1:]
        if name and stayed and outcome.memory and not self.rules.growable:
            return outcome.memory.values_of(name)
        return to_numpy(result)

    def _located(self, problem: Problem, name: str | None, index: int) -> Problem:
        if not self.schema.lists:
            return replace(problem, of=name or "result")
        if (element := problem.element) and (picture := element.picture):
            picture = replace(picture, of=f"member {index} of {picture.of}")
            element = replace(element, picture=picture)
        detail, of = f"member {index}: {problem.detail}", name or f"result[{index}]"
        return replace(problem, detail=detail, member=index, of=of, element=element)

    def _misfits(self, result: Any, member: Member, contract: Contract) -> Iterator[Problem]:
        expected, written = contract.result, self.schema.written
        assert expected
        dtype = member.case.storage(written).dtype if written else expected.dtype
        device = torch.device("cpu") if contract.on_cpu else self.parties.device

        def misfit(symptom: Symptom, wanted: object, found: object) -> Problem:
            form = f"({expected.shape}, torch.{dtype}, {device.type!r})"
            return Problem(symptom, f"expected {wanted}, got {found}", form=form)

        if not isinstance(result, torch.Tensor) or result.layout != torch.strided:
            yield misfit("wrong-dtype", "a dense tensor", f"a {type(result).__name__}")
            return
        if dtype_name(result) != dtype:
            yield misfit("wrong-dtype", dtype, dtype_name(result))
        elif result.device != device:
            yield misfit("wrong-dtype", f"a result on {device}", result.device)
        if tuple(result.shape) != expected.shape:
            yield misfit("wrong-shape", expected.shape, tuple(result.shape))

    def _problem(self, wrong: WrongElement, result: torch.Tensor) -> Problem:
        problem = wrong_values("", wrong)
        poison = torch.full((16,), POISONS[self.case.poison], dtype=torch.uint8).view(result.dtype)
        if repr(to_numpy(poison)[0].item()) != wrong.actual or wrong.actual == "-1":
            return problem
        detail = f"{problem.detail}. That may be poison, from memory that was never written."
        return replace(problem, detail=detail, sign="poison")


def _freshness(result: Any, member: Member, tensors: Mapping[str, Any]) -> Iterator[Problem]:
    if isinstance(result, torch.Tensor) and result.numel() and result.layout == torch.strided:
        for name in (member.names[parameter] for parameter in member.case.tensors):
            if result.untyped_storage().data_ptr() == tensors[name].untyped_storage().data_ptr():
                yield Problem("returns-input", f"the result shares its storage with {name}")


def _writing(
    name: str, returned: Any, target: torch.Tensor, before: TensorState, contract: Contract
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
