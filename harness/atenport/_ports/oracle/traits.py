"""The traits of an op's cases: the plain ones, those of its contract, and its spec's own."""

from collections.abc import Iterator
from typing import get_args

from atenport._base import dtypes as _dtypes
from atenport._engine.cases.model import Case, IndexFill
from atenport._engine.cases.traits import FAULT_OF_TRAIT, plain_traits
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.specs import spec_of
from atenport._ports.oracle.contract import Contract, contract_of, parts_of
from atenport._ports.oracle.inputs import call_info
from atenport._ports.oracle.members import is_joined
from atenport.spec import TensorInfo, _DoesNotFit


def known_traits(op: Op) -> set[str]:
    plain = {*FAULT_OF_TRAIT, *(f"{fill}-indices" for fill in get_args(IndexFill))}
    if not op.family.has_spec:
        return plain
    inputs = {name for schema in op.schemas.values() for name in schema.inputs}
    aliases = {f"writes-{name}" for name in inputs}
    return {
        *plain,
        *aliases,
        "scalar-operand",
        "value-does-not-fit",
        "widens-bfloat16",
        *spec_of(op).trait_names,
    }


def traits_of(op: Op, case: Case) -> frozenset[str]:
    contract = contract_of(op, case)
    traits = set(_list_traits(contract) if is_joined(op, case) else ())
    for member, its_contract in parts_of(op, case, contract):
        traits.update(spec_of(op).traits(call_info(op.schemas[case.overload], member.case)))
        traits.update(_general_traits(op, member.case, its_contract))
    return frozenset(traits)


def _list_traits(contract: Contract) -> Iterator[str]:
    members = [member.case for member, _ in contract.members]
    yield from (
        trait
        for trait, holds in {
            "invalid": contract.refusal is not None,
            "several-members": len(members) > 1,
            "long-list": len(members) > 64,
            "mixed-list": len({frozenset(member.dtypes) for member in members}) > 1,
            "mixed-devices": len({each.on_cpu for _, each in contract.members}) > 1,
            "repeated-member": contract.is_sequential,
        }.items()
        if holds
    )


def _widens_bfloat16(case: Case, inputs: tuple[str, ...], result: TensorInfo | None) -> bool:
    """Whether a complex number or 0-dim tensor is all that makes bfloat16 inputs complex."""
    leading = [name for name in inputs if case.tensors[name].shape] or inputs
    dtype = _dtypes.result_type(case.storage(name).dtype for name in leading)
    return dtype == "bfloat16" and result is not None and result.dtype == "complex64"


def _general_traits(op: Op, case: Case, contract: Contract) -> Iterator[str]:
    schema = op.schemas[case.overload]
    names = [name for name in case.tensors if name not in spec_of(op).one_per_member]
    storages = [case.storage(name) for name in names]
    operands = tuple(name for name in schema.inputs if name not in case.auxiliary)
    written = case.tensors.get(schema.written or "")
    numbers = {
        name: value
        for name, value in case.arguments.items()
        if isinstance(value, int | float | complex)
    }
    scalars = [numbers[name] for name in schema.of_type("Scalar") if name in numbers]
    shapes = {case.tensors[name].shape for name in schema.inputs if name not in schema.shared}
    highest = max(_dtypes.kind(case.storage(name).dtype) for name in operands)
    yield from (
        trait
        for trait, holds in {
            "invalid": contract.refusal is not None,
            "value-does-not-fit": isinstance(contract.refusal, _DoesNotFit),
            "cpu-operand": any(storage.on_cpu for storage in storages),
            "partial-overlap": any(case.tensors[name] != written for name in contract.aliases),
            "aliased": contract.aliases,
            "resized-output": contract.resizes,
            "extreme-scalar": any(v and not 1e-3 < abs(v) < 100 for v in numbers.values()),
            "mixed-dtypes": len(case.dtypes) > 1,
            "scalar-promotes": any(_dtypes.kind(_dtypes.of_number(v)) > highest for v in scalars),
            "scalar-operand": any(len(s.inputs) > len(schema.inputs) for s in op.schemas.values()),
            "widens-bfloat16": _widens_bfloat16(case, operands, contract.result),
            "dtype-argument": any(isinstance(v, str) for v in case.arguments.values()),
            "broadcast": len(shapes) > 1,
            "default-argument": len(case.numbers) + len(case.tensors) < len(schema.parameters),
        }.items()
        if holds
    )
    yield from (f"writes-{name}" for name in contract.aliases)
    yield from plain_traits(case, names, {schema.written or ""}, blank={"out"})
