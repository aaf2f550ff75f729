"""Shrinks a failing case by editing its recipe.

An edit is kept only if the case gets strictly simpler, gains no trait, and fails in the same way.
So shrinking ends, and does not slip from one fault to another.
"""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from atenport._engine.cases import layouts, values
from atenport._engine.cases.contents import Contents
from atenport._engine.cases.edits import with_storage, with_view, with_views
from atenport._engine.cases.model import Case, Shape, View
from atenport._ports.manifest.model import Op
from atenport._ports.oracle.members import is_joined, keeping, lengths_of
from atenport._ports.oracle.traits import traits_of

_MAX_PINNED = 64


def shrink(
    op: Op, case: Case, dtype: str, fails: Callable[[Case], bool], go_on: Callable[[], bool]
) -> Case:
    """`dtype` is the one to prefer. `go_on` is asked before each attempt."""
    tried = {case.id}
    improved = True
    while improved:
        improved = False
        for edits in (_shorter, _plainer, _smaller, _relaid, _rounder):
            while simpler := _first_that_fails(
                op, case, dtype, edits(op, case, dtype), fails, go_on, tried
            ):
                case, improved = simpler, True
    return case


def _first_that_fails(
    op: Op,
    case: Case,
    dtype: str,
    candidates: Iterator[Case],
    fails: Callable[[Case], bool],
    go_on: Callable[[], bool],
    tried: set[str],
) -> Case | None:
    traits, limit = traits_of(op, case), complexity(op, case, dtype)
    for candidate in candidates:
        if not go_on():
            break
        if candidate.id in tried or complexity(op, candidate, dtype) >= limit:
            continue
        if traits_of(op, candidate) <= traits:
            tried.add(candidate.id)
            if fails(candidate):
                return candidate
    return None


def complexity(op: Op, case: Case, dtype: str) -> tuple[float, ...]:
    views = case.tensors.values()
    return (
        len(traits_of(op, case)),
        len(case.tensors) if is_joined(op, case) else 0,
        op.schemas[case.overload].form != "functional",
        sum(storage.dtype != dtype for storage in case.storages),
        sum(view.numel + sum(view.shape) + len(view.shape) for view in views),
        sum(not view.is_contiguous for view in views),
        sum(view.end + sum(view.strides) for view in views),
        sum(storage.fill != "ordinary" for storage in case.storages),
        sum(len(storage.spikes) for storage in case.storages),
        sum(map(len, case.numbers.values())),
        sum(abs(n) for n in case.arguments.values() if isinstance(n, int | float | complex)),
    )


def _shorter(op: Op, case: Case, dtype: str) -> Iterator[Case]:
    """Drops runs of a list's members, long ones first."""
    count = max(lengths_of(op, case).values(), default=0)
    for shift in range(1, count.bit_length()):
        run = count >> shift
        for start in range(0, count, run)[-8:]:
            yield keeping(op, case, [i for i in range(count) if not start <= i < start + run])


def _plainer(op: Op, case: Case, dtype: str) -> Iterator[Case]:
    schema = op.schemas[case.overload]
    yield replace(case, context="plain")
    if functional := op.functional(schema):
        inputs = {name: view for name, view in case.tensors.items() if name != "out"}
        yield replace(with_views(case, inputs), overload=functional.name)
    fixed = {case.tensors[name].storage for name in case.auxiliary}
    retyped = tuple(
        s if i in fixed else replace(s, dtype=dtype) for i, s in enumerate(case.storages)
    )
    if not any(view.conj for view in case.tensors.values()):
        real = {name: "2" if "j" in text else text for name, text in case.numbers.items()}
        yield replace(case, storages=retyped, numbers=real)
    yield replace(
        case, storages=tuple(replace(s, fill="ordinary", values=()) for s in case.storages)
    )
    for name in case.tensors:
        yield with_storage(case, name, fill="ordinary", values=())
        yield with_storage(case, name, on_cpu=False)
        spikes = case.storage(name).spikes
        for kept in ((), *((place,) for place in spikes)) if spikes else ():
            yield with_storage(case, name, spikes=kept)
        yield with_view(case, name, conj=False, neg=False)
    for parameter in schema.parameters:
        if parameter.default is not None and parameter.name not in case.numbers:
            for text in (parameter.default, "0", "1")[: 1 if parameter.type == "ScalarType" else 3]:
                yield replace(case, numbers=case.numbers | {parameter.name: text})


def _smaller(op: Op, case: Case, dtype: str) -> Iterator[Case]:
    """Cuts or drops one dim, counted from the last, in every tensor that has it."""
    rank = max((len(view.shape) for view in case.tensors.values()), default=0)
    for dim in range(-rank, 0):
        size = max(view.shape[dim] for view in case.tensors.values() if len(view.shape) >= -dim)
        if size == 1:
            yield with_views(case, {name: _without(v, dim) for name, v in case.tensors.items()})
        steps = (size - (size >> shift) for shift in range(1, size.bit_length()))
        for length in (n for n in dict.fromkeys((1, 2, 3, *steps)) if n < size):
            for start in (0, size - length):
                views = {n: _cut(v, dim, size, start, length) for n, v in case.tensors.items()}
                cut = with_views(case, views)
                yield cut
                yield _packed(case, cut)


def _without(view: View, dim: int) -> View:
    if len(view.shape) < -dim:
        return view
    keep = [d for d in range(len(view.shape)) if d != dim + len(view.shape)]
    shape, strides = (tuple(each[d] for d in keep) for each in (view.shape, view.strides))
    return replace(view, shape=shape, strides=strides)


def _cut(view: View, dim: int, size: int, start: int, length: int) -> View:
    if len(view.shape) < -dim or view.shape[dim] != size:
        return view
    shape = list(view.shape)
    shape[dim] = length
    return replace(view, shape=tuple(shape), offset=view.offset + start * view.strides[dim])


def _packed(before: Case, cut: Case) -> Case:
    """Closes the gaps that a cut opened in tensors that were dense."""
    dense = [name for name, view in before.tensors.items() if view.is_dense]
    if len(cut.storages) < len(cut.tensors):  # Moving them apart would end the aliasing.
        views = {
            name: replace(view, strides=_tight(view), offset=before.tensors[name].offset)
            for name, view in cut.tensors.items()
            if name in dense
        }
        return with_views(cut, cut.tensors | views)
    for name in dense:
        view = cut.tensors[name]
        cut = _moved(cut, name, view.shape, _tight(view), before.tensors[name].offset)
    return cut


def _tight(view: View, step: int = 1) -> Shape:
    """The smallest strides with the same order and the same zeros."""
    sizes = [size if stride else 1 for size, stride in zip(view.shape, view.strides, strict=True)]
    order = sorted(range(len(sizes)), key=lambda dim: -view.strides[dim])
    tight = layouts.strides_in_order(sizes, order)
    return tuple(new * step if old else 0 for new, old in zip(tight, view.strides, strict=True))


def _moved(case: Case, name: str, shape: Shape, strides: Shape, offset: int) -> Case:
    """Gives a tensor a storage of its own. A small one takes its values along."""
    old, storage = case.tensors[name], case.storage(name)
    new = replace(old, storage=len(case.storages), shape=shape, strides=strides, offset=offset)
    if shape == old.shape and 0 < new.end <= _MAX_PINNED:
        table, spike = values.table(storage), values.spike(storage.dtype)
        drawn = Contents(table, storage.aperiodic and not storage.values, storage.spikes, spike)
        pinned = np.resize(table, new.end)
        pinned[values.positions(new)] = drawn.of(old)
        storage = replace(storage, values=tuple(map(repr, pinned.tolist())), spikes=())
    return with_views(case, case.tensors | {name: new}, (storage,))


def _relaid(op: Op, case: Case, dtype: str) -> Iterator[Case]:
    everything = case
    for name, view in case.tensors.items():
        everything = _moved(everything, name, view.shape, *layouts.contiguous(view.shape))
    yield everything
    largest = max(
        (view.shape for view in case.tensors.values()), key=lambda s: (len(s), sum(s)), default=()
    )
    for name, view in case.tensors.items():
        yield _moved(case, name, largest, *layouts.contiguous(largest))
        choices = (layouts.contiguous(view.shape)[0], _tight(view), _tight(view, 2), view.strides)
        for strides, offset in itertools.product(choices, (0, 1, view.offset)):
            yield _moved(case, name, view.shape, strides, offset)


def _rounder(op: Op, case: Case, dtype: str) -> Iterator[Case]:
    for name, number in case.arguments.items():
        if name in op.schemas[case.overload].of_type("ScalarType"):
            yield replace(case, numbers=case.numbers | {name: "None"})
            continue
        halved = [number // 2] if type(number) is int else []
        for simpler in (0, 1, 2, *halved):
            yield replace(case, numbers=case.numbers | {name: repr(simpler)})
