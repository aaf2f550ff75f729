"""The cases of one recorded call, and what sets each apart from the plain one."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from msgspec.structs import replace

from atenport._base import dtypes
from atenport._engine.cases import layouts
from atenport._engine.cases.edits import with_storage
from atenport._engine.cases.model import POISONS, Case, Gradients, Shape, View
from atenport._engine.cases.variations import VARIATIONS, Roles, reshaped
from atenport._engine.recordings.header import Header
from atenport._migration.results import Fault

# These make calls that the recording does not vouch for, so the original may have no answer.
UNRECORDED = ("promotion", "sizes", "lost-checks")
# Old code predates lazy bits, graphs and fake tensors, so it would share every such fault.
_LEFT_OUT = ("lazy-bits", "fake-kernel")
_UNPOISONED = 2


def _placement(view: View) -> tuple[Shape, int]:
    return layouts.placement(view.shape, view.strides, view.offset)


def _arguments(header: Header) -> list[str]:
    return [each.name for each in header.tensors if each.is_argument and 0 not in each.shape]


def made_contiguous(recorded: Case, header: Header) -> Case:
    """Most hand-indexed kernels were written for nothing else. Tensors that overlap stay."""
    sharers = Counter(each.block for each in header.tensors)
    alone = {each.name for each in header.tensors if sharers[each.block] == 1}
    views = {name: recorded.tensors[name] for name in _arguments(header) if name in alone}
    strided = {n: v.shape for n, v in views.items() if v.offset or not v.is_contiguous}
    return reshaped(recorded, strided)


def plain(case: Case, base: Case) -> Case:
    """The call whose answer this case should give: the same numbers, laid out as in `base`."""
    shapes = {
        n: view.shape for n, view in case.tensors.items() if view.shape != base.tensors[n].shape
    }
    found = reshaped(base, shapes)
    for name in case.tensors:
        if (dtype := case.storage(name).dtype) != found.storage(name).dtype:
            found = with_storage(found, name, dtype=dtype)
    if (backward := case.backward) and backward.layout.startswith("expanded"):
        backward = replace(backward, packed=True)
    elif backward:
        backward = Gradients(backward.inputs)
    return replace(found, numbers=case.numbers, backward=backward)


def cases_of(
    recorded: Case, base: Case, header: Header, written: Collection[str]
) -> Iterator[Case]:
    """`written` names the arguments that the original changes. The unrecorded kinds come last."""
    roles = _roles(base, header, written)
    own = {"recorded": [recorded], "outputs": _filled(base, header, roles)}
    known = {base.id}
    for kind in sorted(own | VARIATIONS, key=UNRECORDED.__contains__):
        if kind in _LEFT_OUT or (kind == "streams" and header.kind != "native"):
            continue
        cases = list(own[kind] if kind in own else VARIATIONS[kind](base, roles))
        cases += _bad_numbers(base, header) if kind == "lost-checks" else ()
        for case in cases:
            if case.id not in known and _suits_old_code(case, base):
                known.add(case.id)
                yield replace(case, kind=kind)


def _suits_old_code(case: Case, base: Case) -> bool:
    """It may refuse a layout or get it wrong, which must not be put down to the stream."""
    return case.context == "plain" or (
        case.context == "side-stream" and case.tensors == base.tensors
    )


def _roles(base: Case, header: Header, written: Collection[str]) -> Roles:
    blocks = Counter(each.block for each in header.tensors)
    # Moving a tensor that overlaps a written one would change what the call reads.
    pinned = {
        each.block for each in header.tensors if each.name in written and blocks[each.block] > 1
    }
    free = {each.name for each in header.tensors if each.block not in pinned}
    movable = tuple(name for name in _arguments(header) if name in free)
    floats = tuple(
        name
        for name in movable
        if (dtype := base.storage(name).dtype) in dtypes.DTYPES and dtypes.DTYPES[dtype].eps
    )
    # A native function is differentiated only through its wrapper.
    differentiable = floats if header.kind == "python" else ()
    if base.backward and base.backward.inputs:
        differentiable = base.backward.inputs
    return Roles(header.device, movable, frozenset(written), differentiable)


def _filled(base: Case, header: Header, roles: Roles) -> Iterator[Case]:
    """An output may have been recorded with the answer already in it, and so look like an input.
    Zeros find that out, and are safe as indices."""
    for name in roles.movable if header.kind == "native" else ():
        yield replace(base, filled={name: POISONS[0] if name in roles.written else 0})


def _bad_numbers(base: Case, header: Header) -> Iterator[Case]:
    for name in (*header.arguments.positional, *header.arguments.keywords.values()):
        if type(value := header.values.get(name)) is int:
            yield from (replace(base, numbers={name: repr(bad)}) for bad in (-1, 0) if bad != value)


def drops_a_dim(case: Case, base: Case) -> bool:
    return any(len(view.shape) < len(base.tensors[n].shape) for n, view in case.tensors.items())


def fault_of(case: Case, its_plain: Case) -> Fault:
    """What it shows if a party gets this case wrong, and the plain one right."""
    if case.poison != _UNPOISONED or case.filled:
        return "unwritten"
    if case.context != "plain":
        return "stream"
    is_plain = (case.tensors, case.backward) == (its_plain.tensors, its_plain.backward)
    return "values" if is_plain else "layout"


def label(case: Case, recorded: Case, base: Case) -> str:
    if case.kind == "recorded":
        return "as recorded" if case.tensors == recorded.tensors else "made contiguous"
    parts = [f"{name} first full of {byte:#04x}" for name, byte in case.filled.items()]
    parts += [f"{name} = {text}" for name, text in case.numbers.items()]
    for name, view in case.tensors.items():
        if view.shape != base.tensors[name].shape:
            parts.append(f"{name} of shape {view.shape}")
        elif _placement(view) != _placement(base.tensors[name]):
            parts.append(f"{name} {_layout_name(view)}")
        if (dtype := case.storage(name).dtype) != base.storage(name).dtype:
            parts.append(f"{name} in {dtype}")
    if case.poison != _UNPOISONED:
        parts.append(f"fresh memory full of {POISONS[case.poison]:#04x}")
    if (backward := case.backward) and backward != base.backward:
        parts.append(f"gradients of {', '.join(backward.inputs)} from a {backward.layout} one")
    parts += ["a side stream"] * (case.context != "plain") + [f"{case.calls} calls"] * (
        case.calls > 1
    )
    return f"with {' and '.join(parts)}"


def _layout_name(view: View) -> str:
    layouts_of_it = ((name, layout(view.shape)) for name, layout in layouts.BY_NAME.items())
    return next(
        (name for name, it in layouts_of_it if it == (view.strides, view.offset)), "strided"
    )


def as_variant(case: Case, recorded: Case, base: Case) -> dict[str, Any]:
    """For the exported test, which has only portable.py. The case has the recorded shapes."""
    index = {name: number for number, name in enumerate(recorded.tensors)}
    moved = {
        name: view
        for name, view in case.tensors.items()
        if _placement(view) != _placement(recorded.tensors[name])
    }
    return {
        "name": label(case, recorded, base),
        "layouts": [(index[name], view.strides, view.offset) for name, view in moved.items()],
        "fills": [(index[name], byte) for name, byte in case.filled.items()],
        "gradients": case.backward and case.backward.inputs,
    }
