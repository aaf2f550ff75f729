"""The ways in which one recorded call is made again. None of them should change its answer."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from atenport._engine.cases import layouts
from atenport._engine.cases.model import POISONS, Shape
from atenport._migration.calls import Header, View

_LAYOUTS = ("channels-last", "transposed", "stepped", "offset")
Kind = Literal["values", "layout", "unwritten", "output", "stream"]


class Variant(Struct, frozen=True, omit_defaults=True):
    name: str
    kind: Kind
    layouts: tuple[tuple[int, Shape, int], ...] = ()  # Which tensor, its strides, its offset.
    fills: tuple[tuple[int, int], ...] = ()  # Which tensor, and the byte that it starts with.
    # What fresh memory holds. Zero gives a kernel that adds into empty() its intended answer, so
    # that this fault shows only where it is looked for.
    poison: int = 0


AS_RECORDED = Variant("as recorded", "layout")


def _placement(view: View, strides: Shape, offset: int) -> tuple[Shape, int]:
    return tuple(s if n > 1 else 0 for n, s in zip(view.shape, strides, strict=True)), offset


def _arguments(header: Header) -> list[tuple[int, View]]:
    views = enumerate(header.tensors)
    return [(i, v) for i, v in views if v.name.startswith("argument") and 0 not in v.shape]


def reference(header: Header) -> Variant:
    """Contiguous tensors, which are all that most hand-indexed kernels were written for."""
    sharers = Counter(view.block for view in header.tensors)
    changes = tuple(
        (index, *layouts.contiguous(view.shape))
        for index, view in _arguments(header)
        if sharers[view.block] == 1
        and _placement(view, view.strides, view.offset)
        != _placement(view, *layouts.contiguous(view.shape))
    )
    return Variant("made contiguous" if changes else AS_RECORDED.name, "values", changes)


def variants(header: Header, base: Variant, written: Collection[str]) -> Iterator[Variant]:
    """`written` names the arguments that the original changes."""
    for poison in POISONS:
        name = f"with fresh memory full of {poison:#04x}"
        yield replace(base, name=name, kind="unwritten", poison=poison)
    if base.layouts:
        yield AS_RECORDED
    for index, view in _arguments(header):
        sharers = [other.name for other in header.tensors if other.block == view.block]
        if len(sharers) > 1 and any(name in written for name in sharers):
            continue  # Moving it would change what the call reads.
        others = tuple(layout for layout in base.layouts if layout[0] != index)
        seen = {_placement(view, *layouts.contiguous(view.shape))}
        for name in _LAYOUTS:
            strides, offset = layouts.WRITABLE[name](view.shape)
            if (placement := _placement(view, strides, offset)) not in seen:
                seen.add(placement)
                moved = (*others, (index, strides, offset))
                yield Variant(f"with {view.name} {name}", "layout", moved)
        if header.kind == "native":
            # An output may have been recorded with the answer already in it, and so look like an
            # input. Zeros find that out, and are safe as indices.
            byte = POISONS[0] if view.name in written else 0
            name = f"with {view.name} first full of {byte:#04x}"
            yield replace(base, name=name, kind="output", fills=((index, byte),))
    if header.device == "cuda" and header.kind == "native":
        yield replace(base, name="on a side stream", kind="stream")
