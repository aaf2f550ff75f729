"""What ATen's contract asks of a call, from its shapes, dtypes and devices alone."""

from dataclasses import dataclass

from atenport import _dtypes
from atenport._cases.model import Case
from atenport._manifest.model import Op
from atenport._manifest.specs import spec_of
from atenport._schema import Schema, parse_number
from atenport.spec import Call, Invalid, Spec, TensorInfo


@dataclass(frozen=True)
class Contract:
    refusal: Invalid | None = None  # Why the call must raise. If it need not, `result` is set.
    result: TensorInfo | None = None
    aliases: tuple[str, ...] = ()  # The other inputs that share the written tensor's storage.
    resizes: bool = False
    may_refuse: bool = False
    undefined: bool = False


def call_info(schema: Schema, case: Case) -> Call:
    defaults = {p.name: parse_number(p.default) for p in schema.parameters if p.default is not None}
    tensors = {n: TensorInfo(case.tensors[n].shape, case.storage(n).dtype) for n in schema.inputs}
    return Call(**defaults | case.arguments | tensors)


def contract_of(op: Op, case: Case) -> Contract:
    spec, schema = spec_of(op), op.schemas[case.overload]
    try:
        _check_devices(spec, schema, case)
        result = spec.result(call_info(schema, case))
        if result.dtype not in (*op.dtypes, "complex32"):
            raise Invalid(f"{op.name} does not take {result.dtype}")
        if schema.written is None:
            return Contract(result=result)
        view, dtype = case.tensors[schema.written], case.storage(schema.written).dtype
        castable = spec.casts_output and _dtypes.kind(result.dtype) <= _dtypes.kind(dtype)
        if dtype != result.dtype and not castable:
            raise Invalid(f"a result of {result.dtype} cannot be written to {dtype}")
        resizes = view.shape != result.shape
        if resizes and view in (case.tensors[name] for name in schema.inputs):
            raise Invalid(
                f"a result of shape {result.shape} cannot replace an input of {view.shape}"
            )
    except Invalid as refusal:
        return Contract(refusal)
    aliases = tuple(
        name
        for name in schema.inputs
        if name != schema.written and case.tensors[name].storage == view.storage
    )
    others = [case.tensors[name] for name in aliases if case.tensors[name] != view]
    return Contract(
        result=result,
        aliases=aliases,
        resizes=resizes,
        # Resizing an output that has elements is deprecated.
        may_refuse=bool(aliases) or view.is_expanded or (resizes and view.numel > 0),
        undefined=any(not (view.is_dense and other.is_dense) for other in others),
    )


def _check_devices(spec: Spec, schema: Schema, case: Case) -> None:
    on_cpu = [name for name in schema.tensors if case.storage(name).on_cpu]
    if on_cpu and all(name in on_cpu for name in schema.inputs):
        raise Invalid(
            "the inputs are not on the output's device", binding=bool(case.tensors[on_cpu[0]].shape)
        )
    for name in on_cpu:
        is_scalar = not case.tensors[name].shape and name != schema.written
        if not (is_scalar and name in spec.cpu_scalars):
            raise Invalid(f"{name} is on another device", binding=not is_scalar)
