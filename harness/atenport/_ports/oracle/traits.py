"""Names for what is unusual about a case.

A declared difference picks its cases by them. A shrunk case keeps only those that its fault needs,
so they also group findings by cause, and suggest the kind of fault.
"""

from collections.abc import Iterator
from typing import get_args

from atenport._base import dtypes as _dtypes
from atenport._engine.cases.layouts import contiguous
from atenport._engine.cases.model import Case, IndexFill, View
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.specs import spec_of
from atenport._ports.oracle.contract import Contract, contract_of, parts_of
from atenport._ports.oracle.inputs import call_info
from atenport._ports.oracle.members import is_joined
from atenport.spec import TensorInfo, _DoesNotFit

# Each with the kind of fault that it suggests, the most telling first.
FAULT_OF_TRAIT = {
    "side-stream": "stream: the kernel does not run on the current stream",
    "graph": "stream: the call cannot be captured in a CUDA graph",
    "other-gpu": "device: there is no device guard",
    "invalid": "lost check",
    "repeated-member": "lists: a tensor occurs twice",
    "mixed-devices": "lists: members are on different devices",
    "mixed-list": "lists: members have different dtypes",
    "long-list": "lists: more members than one launch holds",
    "repeated-indices": "index: one occurs twice",
    "negative-indices": "index: negative values",
    "cpu-operand": "device: a 0-dim CPU operand is mishandled",
    "lazy-bits": "metadata: the conjugate or negative bit is ignored",
    "huge": "32-bit index: the element count overflows",
    "wide-offsets": "32-bit index: an offset overflows",
    "expanded-output": "aliasing: the output overlaps itself",
    "partial-overlap": "aliasing: the output overlaps an input",
    "aliased": "aliasing: the output is an input",
    "resized-output": "output layout: out= of another shape is not resized",
    "empty": "empty tensor",
    "zero-dim": "0-dim tensor",
    "extreme-scalar": "extreme scalar",
    "special-values": "NaN, infinity or signed zero",
    "extreme-values": "precision: an intermediate overflows or is too narrow",
    "tiny-values": "precision: an intermediate underflows",
    "close-values": "precision: cancellation",
    "decisive-element": "reduction: an element is left out",
    "mixed-dtypes": "promotion",
    "scalar-promotes": "promotion",
    "strided-output": "output layout",
    "expanded-input": "input layout: zero strides",
    "broadcast": "input layout: broadcasting",
    "strided-input": "input layout",
    "offset": "alignment or storage offset",
    "dtype-argument": "promotion",
    "several-members": "lists: a member other than the first",
    "default-argument": "formula: a default argument",
    "many-elements": "launch limit, tail or carry",
    "batched": "batch dims",
}


def known_traits(op: Op) -> set[str]:
    inputs = {name for schema in op.schemas.values() for name in schema.inputs}
    aliases = {f"writes-{name}" for name in inputs}
    return {
        *FAULT_OF_TRAIT,
        *aliases,
        *(f"{fill}-indices" for fill in get_args(IndexFill)),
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


def _is_strided(view: View) -> bool:
    """Size-1 dims count too: a kernel can go wrong by trusting their strides."""
    return view.numel > 0 and view.strides != contiguous(view.shape)[0]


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
    views = [case.tensors[name] for name in names]
    inputs = [case.tensors[name] for name in names if name != "out"]
    read_only = [case.tensors[name] for name in schema.inputs if name != schema.written]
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
            "lazy-bits": any(view.conj or view.neg for view in views),
            "huge": case.numel >= 2**31,
            "wide-offsets": any(view.end >= 2**31 for view in views),
            "expanded-output": written and written.is_expanded,
            "partial-overlap": any(case.tensors[name] != written for name in contract.aliases),
            "aliased": contract.aliases,
            "resized-output": contract.resizes,
            "empty": any(not view.numel for view in inputs),
            "zero-dim": any(not view.shape for view in inputs),
            "extreme-scalar": any(v and not 1e-3 < abs(v) < 100 for v in numbers.values()),
            "decisive-element": any(storage.spikes for storage in storages),
            "mixed-dtypes": len(case.dtypes) > 1,
            "scalar-promotes": any(_dtypes.kind(_dtypes.of_number(v)) > highest for v in scalars),
            "scalar-operand": any(len(s.inputs) > len(schema.inputs) for s in op.schemas.values()),
            "widens-bfloat16": _widens_bfloat16(case, operands, contract.result),
            "dtype-argument": any(isinstance(v, str) for v in case.arguments.values()),
            "strided-output": written and _is_strided(written),
            "expanded-input": any(view.is_expanded for view in read_only),
            "broadcast": len(shapes) > 1,
            "strided-input": any(map(_is_strided, read_only)),
            "offset": any(view.offset for view in views),
            "default-argument": len(case.numbers) + len(case.tensors) < len(schema.parameters),
            "many-elements": case.numel > 16,
            "batched": any(len(view.shape) > 2 for view in inputs),
        }.items()
        if holds
    )
    yield from (f"writes-{name}" for name in contract.aliases)
    for fill in {storage.fill for storage in storages} - {"ordinary"}:
        yield f"{fill}-indices" if fill in get_args(IndexFill) else f"{fill}-values"
    if case.context != "plain":
        yield case.context
