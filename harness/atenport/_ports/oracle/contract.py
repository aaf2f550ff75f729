"""What ATen's contract asks of a call, from its shapes, dtypes and devices."""

from dataclasses import dataclass
from functools import partial

from atenport._base import dtypes as _dtypes
from atenport._engine.cases.model import Case, View
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.specs import spec_error, spec_of
from atenport._ports.oracle.inputs import call_info, input_values
from atenport._ports.oracle.members import Member, is_joined, lengths_of, members_of
from atenport._ports.schema import Schema
from atenport.spec import Invalid, Spec, TensorInfo, Undefined

_OVERLAP = "strided views overlap"


class NotListed(Invalid):
    """The manifest does not list the call's dtype, which ATen may well serve."""


@dataclass(frozen=True)
class Contract:
    refusal: Invalid | None = None  # Why the call must raise. If it need not, `result` is set.
    result: TensorInfo | None = None
    aliases: tuple[str, ...] = ()  # The other inputs that share the written tensor's storage.
    resizes: bool = False
    may_refuse: bool = False
    undefined: str = ""  # Why there is no one right result.
    on_cpu: bool = False  # A member of a list that lies on the CPU in a run on a GPU.
    # Of a call on lists, which has no `result` of its own.
    members: tuple[tuple[Member, "Contract"], ...] = ()
    is_sequential: bool = False  # A member uses a tensor that another writes.


def contract_of(op: Op, case: Case) -> Contract:
    return _of_lists(op, case) if is_joined(op, case) else _of_single(op, case)


def parts_of(op: Op, case: Case, contract: Contract) -> tuple[tuple[Member, Contract], ...]:
    """The single calls that make up the case, with their contracts."""
    return contract.members if is_joined(op, case) else ((members_of(op, case)[0], contract),)


def _of_lists(op: Op, case: Case) -> Contract:
    schema, lengths = op.schemas[case.overload], set(lengths_of(op, case).values())
    if len(lengths) > 1 or lengths == {0}:
        return Contract(Invalid("the lists are empty, or differ in length"))
    for name in schema.shared:
        shape = tuple(lengths) if name in spec_of(op).one_per_member else ()
        if case.tensors[name].shape != shape:
            return Contract(Invalid(f"{name} must have the shape {shape}"))
    members = tuple((member, _of_single(op, member.case)) for member in members_of(op, case))
    contracts = [contract for _, contract in members]
    repeats, overlaps = _sharing([member.case for member, _ in members], schema.written)
    return Contract(
        refusal=next((contract.refusal for contract in contracts if contract.refusal), None),
        may_refuse=any(contract.may_refuse for contract in contracts),
        undefined=max(_OVERLAP * overlaps, *(contract.undefined for contract in contracts)),
        members=members,
        is_sequential=repeats,
    )


def _sharing(members: list[Case], written: str | None) -> tuple[bool, bool]:
    """Whether a written tensor is also one of another member's, and whether it overlaps one."""
    uses: list[tuple[View, int, bool]] = [
        (view, index, name == written)
        for index, member in enumerate(members if written else ())
        for name, view in member.tensors.items()
        if view.numel
    ]
    uses.sort(key=lambda use: (use[0].storage, use[0].offset))
    repeats = overlaps = False
    earlier: set[tuple[View, int, bool]] = set()
    for view, index, writes in uses:
        earlier = {u for u in earlier if u[0].storage == view.storage and u[0].end > view.offset}
        for other, other_index, other_writes in earlier:
            if other_index != index and (writes or other_writes):
                repeats, overlaps = repeats or other == view, overlaps or other != view
        # A shared tensor is in every member, and two uses say as much as thousands.
        if sum(use[::2] == (view, writes) for use in earlier) < 2:
            earlier.add((view, index, writes))
    return repeats, overlaps


def _of_single(op: Op, case: Case) -> Contract:
    spec, schema = spec_of(op), op.schemas[case.overload]
    on_cpu = bool(schema.lists) and all(case.storage(name).on_cpu for name in schema.tensors)
    undefined = ""
    try:
        _check_devices(spec, schema, case)
        info = call_info(schema, case)
        result = spec.result(info)
        if not isinstance(result, TensorInfo):
            raise spec_error(op, f"result() must return a TensorInfo, not {result!r}")
        if result.dtype.replace("complex32", "complex64") not in op.dtypes:
            raise NotListed(f"{op.name} does not take {result.dtype}")
        resizes = _check_written(spec, schema, case, result)
        if not case.is_chunked:
            spec.check_values(info, partial(input_values, op, case))
    except Invalid as refusal:
        return Contract(refusal, on_cpu=on_cpu)
    except Undefined as reason:
        undefined = str(reason)
    if schema.written is None:
        return Contract(result=result, undefined=undefined, on_cpu=on_cpu)
    view = case.tensors[schema.written]
    aliases = tuple(
        name
        for name in schema.inputs
        if name != schema.written and case.tensors[name].storage == view.storage
    )
    others = [case.tensors[name] for name in aliases if case.tensors[name] != view]
    is_cast_open = spec.casts_output is None and case.storage(schema.written).dtype != result.dtype
    return Contract(
        result=result,
        aliases=aliases,
        resizes=resizes,
        # Resizing an output that has elements is deprecated.
        may_refuse=bool(aliases)
        or view.is_expanded
        or (resizes and view.numel > 0)
        or is_cast_open,
        undefined=undefined or _OVERLAP * any(not (view.is_dense and o.is_dense) for o in others),
        on_cpu=on_cpu,
    )


def _check_written(spec: Spec, schema: Schema, case: Case, result: TensorInfo) -> bool:
    """Returns whether the written tensor has to be resized."""
    if schema.written is None:
        return False
    view, dtype = case.tensors[schema.written], case.storage(schema.written).dtype
    castable = spec.casts_output is not False and _dtypes.kind(result.dtype) <= _dtypes.kind(dtype)
    if dtype != result.dtype and not castable:
        raise Invalid(f"a result of {result.dtype} cannot be written to {dtype}")
    resizes = view.shape != result.shape
    if resizes and view in (case.tensors[name] for name in schema.inputs):
        raise Invalid(f"a result of shape {result.shape} cannot replace an input of {view.shape}")
    return resizes


def _check_devices(spec: Spec, schema: Schema, case: Case) -> None:
    on_cpu = [name for name in schema.tensors if case.storage(name).on_cpu]
    if on_cpu and all(name in on_cpu for name in schema.inputs):
        if schema.lists:  # Each member of a list has a device of its own.
            return
        raise Invalid(
            "the inputs are not on the output's device", binding=bool(case.tensors[on_cpu[0]].shape)
        )
    for name in on_cpu:
        is_scalar = not case.tensors[name].shape and name != schema.written
        if not (is_scalar and name in spec.cpu_scalars):
            raise Invalid(f"{name} is on another device", binding=not is_scalar)
