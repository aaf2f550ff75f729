"""Builds the cases of one op, drawing whatever a generator leaves open from a seeded stream."""

import hashlib
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, get_args

from msgspec.structs import replace

from atenport._base import dtypes as _dtypes
from atenport._base.dtypes import Kind
from atenport._base.names import Device, Form
from atenport._base.numbers import DtypeName, Number
from atenport._engine.cases.layouts import Layout, contiguous
from atenport._engine.cases.model import Case, Fill, Shape, Storage, View
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.specs import spec_of
from atenport._ports.oracle.inputs import call_info
from atenport._ports.schema import Schema
from atenport.spec import Invalid

T = TypeVar("T")

SMALL: tuple[Shape, ...] = ((4, 5), (3, 3), (7,), (2, 3, 4))
# Neither 0 nor 1, which hide a dropped factor. The floats are inexact in float32.
_SCALARS: dict[Kind, tuple[Number, ...]] = {
    Kind.BOOL: (True, True, False),
    Kind.INTEGER: (2, 3, -3),
    Kind.FLOAT: (0.1, -1.7, 2.3),
    Kind.COMPLEX: (0.3 - 1.2j, -1.7 + 0.1j),
}
_OTHER_NUMBERS: dict[str, tuple[Number, ...]] = {
    "float": (0.1, 2.3),
    "bool": (True, False),
    "ScalarType": (DtypeName("float32"), DtypeName("int64")),
}
_MAX_WINDOW = 1 << 23  # The most elements that the reference is given at once.
_MAX_WHOLE = 1 << 24


class Factory:
    def __init__(self, op: Op, device: Device, dtypes: Sequence[str], kind: str, seed: str) -> None:
        self.op, self.device, self.kind = op, device, kind
        self.spec = spec_of(op)
        self.schemas = list(op.schemas.values())
        self.writers = [schema for schema in self.schemas if schema.written]
        # `operand_dtypes` also has those that the op takes only beside others, or not at all.
        self.operand_dtypes = list(dtypes or _dtypes.DTYPES)
        self.dtypes = op.dtypes_among(dtypes)
        self.primary = primary_dtype(self.dtypes)
        self.auxiliary = dict.fromkeys(self.spec.masks, "bool") | dict.fromkeys(
            self.spec.indices, "int64"
        )
        digest = hashlib.sha256(f"{seed} {op.name} {kind}".encode()).digest()
        self._random = random.Random(int.from_bytes(digest))
        self._first_seed = self.below(1 << 30)

    def below(self, limit: int) -> int:
        # Of the methods of Random, only random() is the same in every Python.
        return int(self._random.random() * limit)

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.below(len(choices))]

    def some(self, choices: Sequence[T], count: int) -> list[T]:
        left = list(choices)
        return [left.pop(self.below(len(left))) for _ in range(min(count, len(left)))]

    def spread(self, dtypes: Sequence[str]) -> Iterator[tuple[Schema, str]]:
        """Pairs overloads with dtypes. Forms mostly share a kernel, so beside the primary dtype
        each functional overload gets every dtype, and those that write take turns."""
        first_form = self.each_form()[0].form
        writers = [schema for schema in self.schemas if schema.form != first_form]
        for dtype in dtypes:
            chosen = writers if dtype == self.primary else self.some(writers, 1)
            yield from ((s, dtype) for s in self.schemas if s.form == first_form or s in chosen)

    def of_kind(self, *kinds: Kind) -> list[str]:
        return [dtype for dtype in self.dtypes if _dtypes.kind(dtype) in kinds]

    def scalars(self, dtype: str) -> tuple[Number, ...]:
        return _SCALARS[_dtypes.kind(dtype)]

    def each_form(self) -> list[Schema]:
        """One overload of each form, drawn anew each time. The functional one comes first."""
        forms = ([s for s in self.schemas if s.form == form] for form in get_args(Form))
        return [self.pick(overloads) for overloads in forms if overloads]

    def operands(self) -> list[tuple[Schema, str]]:
        return [(schema, name) for schema in self.schemas for name in schema.tensors]

    def shaped_operands(self) -> list[tuple[Schema, str]]:
        """Without those that are always 0-dim, and so have no layout."""
        calls = [call for shape in SMALL for call in self.calls(shape)]
        return [
            (schema, name)
            for schema, name in self.operands()
            if name not in schema.shared and not (calls and all(c.get(name) == () for c in calls))
        ]

    def call(self, *shapes: Shape) -> dict[str, Any] | None:
        """A valid call, from the first of the shapes that has any."""
        for shape in shapes:
            if calls := self.calls(shape):
                return self.pick(calls)
        return None

    def calls(self, shape: Shape) -> list[dict[str, Any]]:
        shapes = {name: shape for schema in self.schemas for name in schema.inputs}
        calls = [shapes | call for call in self.spec.calls(shape)]
        return calls if math.prod(shape) <= _MAX_WINDOW else list(filter(self._is_checkable, calls))

    def cuts(self, case: Case) -> list[int] | None:
        """The result's dims along which elements do not mix. None if the call is invalid."""
        info = call_info(self.op.schemas[case.overload], case)
        try:
            self.spec.result(info)
        except Invalid:
            return None
        return list(self.spec.cuts(info))

    def calls_along(self, shape: Shape) -> list[dict[str, Any]]:
        """Those that scan, reduce or index the longest dim of their largest input."""
        found = []
        for call in self.calls(shape):
            [case] = self.make(self.schemas[0], call)
            largest = max(case.tensors.values(), key=lambda view: view.numel).shape
            cuts = self.cuts(case)
            if largest and cuts is not None and largest.index(max(largest)) not in cuts:
                found.append(call)
        return found

    def _is_checkable(self, call: Mapping[str, Any]) -> bool:
        """Whether the result can be cut into pieces that the reference can cover."""
        [case] = self.make(self.schemas[0], call)
        info = call_info(self.schemas[0], case)
        try:
            shape = self.spec.result(info).shape
        except Invalid:
            return False
        longest = max((shape[dim] for dim in self.spec.cuts(info)), default=1)
        return math.prod(shape) <= _MAX_WINDOW * longest

    def make(
        self,
        schema: Schema,
        call: Mapping[str, Any] | None,
        dtype: str | None = None,
        *,
        dtypes: Mapping[str, str] = {},
        layouts: Mapping[str, Layout] = {},
        numbers: Mapping[str, Number] = {},
        fill: Fill = "ordinary",
    ) -> list[Case]:
        """The case, in a list, which is empty if there was no `call`."""
        if call is None:
            return []
        dtype = dtype or self.primary
        chosen: dict[str, Number] = {}
        for parameter in schema.parameters:
            name = parameter.name
            if parameter.type == "Tensor":
                continue
            if name in numbers:
                chosen[name] = numbers[name]
            elif name in call and not isinstance(call[name], tuple):
                is_dtype = parameter.type == "ScalarType" and call[name] is not None
                chosen[name] = DtypeName(call[name]) if is_dtype else call[name]
            elif parameter.type == "Scalar":
                chosen[name] = self.pick(self.scalars(dtype))
            elif parameter.default is None:
                chosen[name] = self.pick(_OTHER_NUMBERS.get(parameter.type, (1, 2)))
        case = Case(
            self.op.name,
            schema.name,
            self.kind,
            storages=(),
            tensors={},
            numbers={name: repr(number) for name, number in chosen.items()},
            poison=1 if self.below(2) else 0,
            auxiliary=tuple(name for name in schema.inputs if name in self.auxiliary),
        )

        # Consecutive seeds give tables of different lengths. Ordinary ones recur, to be cached.
        seed = self._first_seed + self.below(8 if fill == "ordinary" else 1 << 20)

        def add(name: str, shape: Shape, usual_dtype: str) -> Case:
            strides, offset = layouts.get(name, contiguous)(shape)
            view = View(len(case.storages), shape, strides, offset)
            own_dtype = dtypes.get(name, self.auxiliary.get(name, usual_dtype))
            own_fill = "ordinary" if name in self.auxiliary else fill
            storage = Storage(own_dtype, view.end, seed + view.storage, own_fill, aperiodic=True)
            return replace(
                case, storages=(*case.storages, storage), tensors=case.tensors | {name: view}
            )

        for name in schema.inputs:
            case = add(name, () if name in schema.shared else tuple(call[name]), dtype)
        if case.numel > _MAX_WHOLE and self.cuts(case) == []:
            # The reference gets such inputs whole, which only a table that repeats can afford.
            repeating = tuple(replace(storage, aperiodic=False) for storage in case.storages)
            case = replace(case, storages=repeating)
        if schema.form == "out":
            try:
                result = self.spec.result(call_info(schema, case))
                shape = result.shape
                dtype = result.dtype if result.dtype in _dtypes.DTYPES else dtype
            except Invalid:
                shape = case.tensors[schema.inputs[0]].shape
            case = add("out", call.get("out", shape), dtype)
        return [case]


def primary_dtype(dtypes: Sequence[str]) -> str:
    """The dtype for cases that are about something else."""
    return next((dtype for dtype in ("float32", "float64", "int32") if dtype in dtypes), dtypes[0])
