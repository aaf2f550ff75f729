"""Variations: each turns a valid call into the cases that expose one kind of fault.

Every door applies them to its first cases, unless it has a generator of its own for that kind.
None has to know whether its cases are valid, since the door's truth decides that.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from atenport._base import dtypes
from atenport._base.dtypes import Kind
from atenport._base.names import Device
from atenport._engine.cases import layouts
from atenport._engine.cases.edits import moved, with_storage, with_view
from atenport._engine.cases.model import Case, Context, Gradients, Shape

Cases = Iterator[Case]

GRADIENT_LAYOUTS = ("transposed", "stepped", "expanded", "expanded-columns")
_LAYOUTS = ("channels-last", "transposed", "stepped")
_FLOATS = ("float64", "float32", "float16", "bfloat16")
_MAX_GROUPS = 6
_MAX_GROWN = 1 << 20  # Elements of a tensor.


@dataclass(frozen=True)
class Roles:
    """What a variation may know of a call's arguments."""

    device: Device
    movable: tuple[str, ...]  # The tensors that the caller lays out.
    written: frozenset[str]
    differentiable: tuple[str, ...]
    thorough: bool = True  # Or else this call only adds a dtype to another's cases.


def relaid(case: Case, name: str, layout_names: tuple[str, ...]) -> Cases:
    shape = case.tensors[name].shape
    seen = {layouts.placement(shape, *layouts.contiguous(shape))}
    for layout in layout_names if 0 not in shape else ():
        strides, offset = layouts.BY_NAME[layout](shape)
        if (placement := layouts.placement(shape, strides, offset)) not in seen:
            seen.add(placement)
            yield moved(case, name, shape, strides, offset)


def input_layout(case: Case, roles: Roles) -> Cases:
    for name in roles.movable:
        yield from relaid(case, name, _LAYOUTS) if name not in roles.written else ()


def output_layout(case: Case, roles: Roles) -> Cases:
    for name in roles.movable:
        yield from relaid(case, name, _LAYOUTS) if name in roles.written else ()


def alignment(case: Case, roles: Roles) -> Cases:
    for name in roles.movable:
        yield from relaid(case, name, ("offset",))


def unwritten(case: Case, roles: Roles) -> Cases:
    yield replace(case, poison=0)
    yield replace(case, poison=1)


def reuse(case: Case, roles: Roles) -> Cases:
    """A pool of result buffers takes many calls to come round."""
    if roles.thorough and not roles.written:
        yield replace(case, calls=3 if case.is_chunked else 33, backward=None)


def lazy_bits(case: Case, roles: Roles) -> Cases:
    for name in (name for name in roles.movable if name not in case.auxiliary):
        kind = dtypes.kind(case.storage(name).dtype)
        if kind == Kind.COMPLEX:
            yield with_view(case, name, conj=True)
        elif kind == Kind.FLOAT and roles.thorough:
            yield with_view(case, name, neg=True)


def streams(case: Case, roles: Roles) -> Cases:
    contexts: tuple[Context, ...] = ("side-stream", "graph", "other-gpu")
    if roles.device == "cuda" and roles.thorough:
        laid = [case, *(c for name in roles.movable[:1] for c in relaid(case, name, _LAYOUTS))]
        for each, context in itertools.product(laid, contexts):
            yield replace(each, context=context)


def gradients(case: Case, roles: Roles) -> Cases:
    names = roles.differentiable
    if not names:
        return
    yield (every := replace(case, backward=Gradients(names)))
    if roles.thorough:
        yield from (replace(case, backward=Gradients(names, layout)) for layout in GRADIENT_LAYOUTS)
        subsets: list[tuple[str, ...]] = [(name,) for name in names] if len(names) > 1 else []
        subsets += itertools.combinations(names, len(names) - 1) if 2 < len(names) < 5 else ()
        yield from (replace(case, backward=Gradients(subset)) for subset in subsets)
        yield replace(every, poison=1 if case.poison == 0 else 0)
        for name in (name for name in roles.movable if name in names):
            yield from relaid(every, name, ("transposed", "stepped"))


def fake_kernel(case: Case, roles: Roles) -> Cases:
    if not roles.written:
        laid = input_layout(case, roles) if roles.thorough else ()
        yield from (replace(each, fake=True) for each in (case, *laid))


def other_dtypes(case: Case, roles: Roles) -> Cases:
    """All the floats at once, and then one tensor alone."""
    own = {name: case.storage(name).dtype for name in case.tensors}
    floats = [name for name, dtype in own.items() if dtype in _FLOATS]
    for dtype in _FLOATS:
        if any(own[name] != dtype for name in floats):
            yield retyped(case, floats, dtype)
    others = {"float32": "float64", "float16": "float32", "int32": "int64", "int64": "int32"}
    for name in roles.movable:
        if own[name] in others and floats != [name]:
            yield retyped(case, [name], others[own[name]])


def retyped(case: Case, names: list[str], dtype: str) -> Case:
    for name in names:
        case = with_storage(case, name, dtype=dtype)
    return case


def other_sizes(case: Case, roles: Roles) -> Cases:
    """Dims of one size are likely to be tied to each other, so they change together."""
    shapes = {name: case.tensors[name].shape for name in roles.movable}
    sizes = dict.fromkeys(size for shape in shapes.values() for size in shape if size)
    for old in list(sizes)[:_MAX_GROUPS]:
        for new in dict.fromkeys((old + 1, 1, 0, 67, 1031, 65537)):
            changed = {
                n: tuple(new if s == old else s for s in shape) for n, shape in shapes.items()
            }
            if new != old and max(map(math.prod, changed.values())) <= max(_MAX_GROWN, case.numel):
                yield reshaped(
                    case, {n: shape for n, shape in changed.items() if shape != shapes[n]}
                )


def misfits(case: Case, roles: Roles) -> Cases:
    """One argument alone gets another shape."""
    for name in roles.movable:
        yield from (reshaped(case, {name: s}) for s in misfit_shapes(case.tensors[name].shape))


def misfit_shapes(full: Shape) -> list[Shape]:
    longer = [(*full[:d], full[d] + 2, *full[d + 1 :]) for d in range(len(full))]
    return [
        shape
        for shape in dict.fromkeys((*longer, full[::-1], (2, *full), full[1:]))
        if shape != full
    ]


def reshaped(case: Case, shapes: dict[str, Shape]) -> Case:
    for name, shape in shapes.items():
        case = moved(case, name, shape, *layouts.contiguous(shape))
    return case


VARIATIONS: dict[str, Callable[[Case, Roles], Cases]] = {
    "unwritten": unwritten,
    "input-layout": input_layout,
    "output-layout": output_layout,
    "alignment": alignment,
    "reuse": reuse,
    "lazy-bits": lazy_bits,
    "streams": streams,
    "gradients": gradients,
    "fake-kernel": fake_kernel,
    "promotion": other_dtypes,
    "sizes": other_sizes,
    "lost-checks": misfits,
}
