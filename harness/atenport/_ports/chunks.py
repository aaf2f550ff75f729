"""Checks a result that is too large for the reference to cover.

The reference judges windows at the head, the tail and wherever 32 bits wrap. Every chunk is also
compared, on the device, with small calls on that chunk's inputs alone, the kernel's own and the
built-in's. The reference then judges the place where they differ most.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from msgspec.structs import replace

from atenport._base.names import BUILTIN
from atenport._engine.cases.model import Case
from atenport._engine.problems import NotRun, WrongElement
from atenport._engine.workers.tensors import same_bits, to_numpy
from atenport._ports.manifest.specs import spec_of
from atenport._ports.oracle.inputs import call_info
from atenport._ports.oracle.reference import Reference
from atenport.spec import Box, Spec, TensorInfo

if TYPE_CHECKING:
    from atenport._ports.parties import PortParties

_WINDOW = 1 << 14
_WHOLE = 1 << 24  # Up to this size, the reference can take a whole call.
_CHUNK = {"cpu": 1 << 20, "cuda": 1 << 26}


class Chunks:
    def __init__(
        self, parties: "PortParties", case: Case, expected: TensorInfo, result: torch.Tensor
    ) -> None:
        self.parties, self.case, self.expected, self.result = parties, case, expected, result
        self.op = parties.op
        self.schema = self.op.schemas[case.overload]
        spec = spec_of(self.op)
        self.is_guessed = type(spec).cuts is Spec.cuts
        cuts = spec.cuts(call_info(self.schema, case)) if case.numel > _WINDOW else ()
        self.cuts = sorted(cuts, key=lambda dim: -expected.shape[dim])

    def first_wrong(self, inputs: Mapping[str, torch.Tensor], party: str) -> WrongElement | None:
        """`inputs` are the tensors as they were before the call. `party` makes the small calls."""
        for dim in self.cuts:
            self.dim, self.length = dim, self.expected.shape[dim]
            self.slice_numel = math.prod(self.expected.shape) // max(self.length, 1)
            places = itertools.chain(self._landmarks(), self._disagreements(inputs, party))
            wrong = next(filter(None, map(self._judge_window, places)), None)
            if not (wrong and self.is_guessed):
                return wrong
            if self.case.numel <= _WHOLE:
                break
            if self._stands_alone(wrong.index[dim]):
                return wrong
        else:
            if self.cuts:
                raise NotRun("too large to judge whole: give the spec its `cuts`", planned=True)
        return Reference(self.op, self.case, self.expected).first_wrong(to_numpy(self.result))

    def _stands_alone(self, place: int) -> bool:
        """Whether the reference gives a slice the same values with its neighbours as without."""
        narrow, wide = self._box(place, place + 1), self._box(place - 8, place + 9)
        alone, among = (self._reference_of(box).stored for box in (narrow, wide))
        within = np.take(among, [place - wide[self.dim].start], self.dim)
        return bool(np.array_equal(alone, within, equal_nan=True))

    def _small_call(self, party: str, arguments: dict[str, Any]) -> Any:
        functional = self.op.functional(self.schema)
        call = functional and self.parties.call_of(party, functional, arguments)
        try:
            result = call() if call else None
        except Exception:  # Then the reference judges this chunk's head.
            return None
        return result[0] if self.schema.lists and result else result

    def _landmarks(self) -> list[int]:
        shape, size = self.expected.shape, self.result.element_size()
        wraps = {limit // unit for limit in (2**31, 2**32) for unit in (1, size)}
        inside = (flat for flat in wraps if flat < math.prod(shape))
        places = {int(np.unravel_index(flat, shape)[self.dim]) for flat in inside}
        return sorted({0, self.length // 2, self.length - 1, *places})

    def _box(self, start: int, stop: int) -> Box:
        whole = [slice(0, size) for size in self.expected.shape]
        whole[self.dim] = slice(max(start, 0), min(stop, self.length))
        return tuple(whole)

    def _crop(self, box: Box) -> tuple[dict[str, Box], dict[str, Any]]:
        changes = spec_of(self.op).crop(call_info(self.schema, self.case), box)
        boxes = {name: changes.pop(name, ()) for name in self.schema.inputs}
        return boxes, self.case.arguments | changes

    def _reference_of(self, box: Box) -> Reference:
        boxes, numbers = self._crop(box)
        views = dict(self.case.tensors)
        for name, part in boxes.items():
            if part:
                view = views[name]
                offset = sum(
                    each.start * stride for each, stride in zip(part, view.strides, strict=True)
                )
                shape = tuple(each.stop - each.start for each in part)
                views[name] = replace(view, shape=shape, offset=view.offset + offset)
        window = replace(self.case, tensors=views, numbers={n: repr(v) for n, v in numbers.items()})
        shape = tuple(part.stop - part.start for part in box)
        return Reference(self.op, window, TensorInfo(shape, self.expected.dtype))

    def _judge_window(self, place: int) -> WrongElement | None:
        reach = _WINDOW // self.slice_numel
        box = self._box(place - reach, place + reach + 1)
        wrong = self._reference_of(box).first_wrong(to_numpy(self.result[box]))
        if wrong is None:
            return None
        origin = tuple(part.start for part in box)
        return replace(
            wrong,
            index=tuple(i + start for i, start in zip(wrong.index, origin, strict=True)),
            picture=wrong.picture and replace(wrong.picture, origin=origin),
        )

    def _disagreements(self, inputs: Mapping[str, torch.Tensor], party: str) -> Iterator[int]:
        step = max(min(_CHUNK[self.result.device.type] // self.slice_numel, self.length // 4), 1)
        for start in range(0, self.length, step):
            box = self._box(start, start + step)
            boxes, numbers = self._crop(box)
            arguments = numbers | {name: inputs[name][part] for name, part in boxes.items()}
            actual = self.result[box]
            # The built-in may round too roughly to show a fault, and the kernel may repeat its own.
            for caller in dict.fromkeys((BUILTIN, party)):
                piece = self._small_call(caller, arguments)
                if not isinstance(piece, torch.Tensor) or piece.shape != actual.shape:
                    yield start
                elif same_bits(piece, actual):
                    break
                else:
                    yield start + int(
                        np.unravel_index(_worst(piece, actual), actual.shape)[self.dim]
                    )


def _worst(piece: torch.Tensor, actual: torch.Tensor) -> int:
    """The flat index at which they differ most."""
    if actual.is_complex():
        parts = (
            torch.view_as_real(each.to(actual.dtype).resolve_conj()) for each in (piece, actual)
        )
        return _worst(*parts) // 2
    differs = piece != actual
    if not actual.is_floating_point():
        return int(differs.view(torch.uint8).argmax())
    gap = (piece - actual).abs_().nan_to_num_(math.inf)
    return int(gap.masked_fill_(~differs, -1).argmax())
