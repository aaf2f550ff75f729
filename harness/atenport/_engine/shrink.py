"""Shrinks a failing case by editing its recipe.

An edit is kept only if the case gets strictly simpler, gains no trait, and fails in the same way.
So shrinking ends, and does not slip from one fault to another. Cheap, sweeping edits come first:
the door's own, then dropping what is special, cutting dims, plain layouts and round numbers.
"""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from atenport._engine.cases import layouts, values
from atenport._engine.cases.contents import Contents
from atenport._engine.cases.edits import moved, with_storage, with_view, with_views
from atenport._engine.cases.layouts import tight_strides
from atenport._engine.cases.model import Case, Gradients, Shape, View
from atenport._engine.door import Door

_MAX_PINNED = 64


def shrink(
    door: Door, case: Case, fails: Callable[[Case], bool], go_on: Callable[[], bool]
) -> Case:
    """`go_on` is asked before each attempt."""
    tried = {case.id}

    def first_that_fails(candidates: Iterator[Case]) -> Case | None:
        traits, limit = door.traits(case), complexity(door, case)
        for candidate in itertools.takewhile(lambda _: go_on(), candidates):
            is_simpler = candidate.id not in tried and complexity(door, candidate) < limit
            if is_simpler and door.traits(candidate) <= traits:
                tried.add(candidate.id)
                if fails(candidate):
                    return candidate
        return None

    improved = True
    while improved:
        improved = False
        general = (_relaid,) if door.owns_sizes else (_smaller, _relaid, _unbroadcast, _rounder)
        for edits in (door.simpler, _plainer, *general):
            while simpler := first_that_fails(edits(case)):
                case, improved = simpler, True
    return case


def complexity(door: Door, case: Case) -> tuple[float, ...]:
    views = case.tensors.values()
    return (
        len(door.traits(case)),
        len(case.tensors),
        door.form(case) != "functional",
        len(case.backward.inputs) if case.backward else 0,
        sum(storage.dtype != door.dtype for storage in case.storages),
        sum(view.numel + sum(view.shape) + len(view.shape) for view in views),
        sum(not view.is_contiguous for view in views),
        sum(view.end + sum(view.strides) for view in views),
        sum(storage.fill != "ordinary" for storage in case.storages),
        sum(len(storage.spikes) for storage in case.storages),
        sum(map(len, case.numbers.values())),
        sum(abs(n) for n in case.arguments.values() if isinstance(n, int | float | complex)),
    )


def _plainer(case: Case) -> Iterator[Case]:
    yield replace(case, context="plain")
    yield replace(case, fake=False, backward=None, filled={}, warmed=False)
    if backward := case.backward:
        yield replace(case, backward=Gradients(backward.inputs))
        yield from (replace(case, backward=replace(backward, inputs=(n,))) for n in backward.inputs)
    ordinary = tuple(replace(each, fill="ordinary", values=()) for each in case.storages)
    yield replace(case, storages=ordinary)
    for name in case.tensors:
        yield with_storage(case, name, fill="ordinary", values=())
        spikes = case.storage(name).spikes
        for kept in ((), *((place,) for place in spikes)) if spikes else ():
            yield with_storage(case, name, spikes=kept)
        yield with_view(case, name, conj=False, neg=False)


def _smaller(case: Case) -> Iterator[Case]:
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
            name: replace(view, strides=tight_strides(view), offset=before.tensors[name].offset)
            for name, view in cut.tensors.items()
            if name in dense
        }
        return with_views(cut, cut.tensors | views)
    for name in dense:
        view = cut.tensors[name]
        cut = _moved(cut, name, view.shape, tight_strides(view), before.tensors[name].offset)
    return cut


def _moved(case: Case, name: str, shape: Shape, strides: Shape, offset: int) -> Case:
    """Gives a tensor a storage of its own. A small one takes its drawn values along."""
    old, storage = case.tensors[name], case.storage(name)
    case = moved(case, name, shape, strides, offset)
    new = case.tensors[name]
    if case.recording or shape != old.shape or not 0 < new.end <= _MAX_PINNED:
        return case
    table, spike = values.table(storage), values.spike(storage.dtype)
    drawn = Contents(table, storage.aperiodic and not storage.values, storage.spikes, spike)
    pinned = np.resize(table, new.end)
    pinned[values.positions(new)] = drawn.of(old)
    return with_storage(case, name, values=tuple(map(repr, pinned.tolist())), spikes=())


def _relaid(case: Case) -> Iterator[Case]:
    everything = case
    for name, view in case.tensors.items():
        everything = _moved(everything, name, view.shape, *layouts.contiguous(view.shape))
    yield everything
    for name, view in case.tensors.items():
        choices = (
            layouts.contiguous(view.shape)[0],
            tight_strides(view),
            tight_strides(view, 2),
            view.strides,
        )
        for strides, offset in itertools.product(choices, (0, 1, view.offset)):
            yield _moved(case, name, view.shape, strides, offset)


def _unbroadcast(case: Case) -> Iterator[Case]:
    shapes = (view.shape for view in case.tensors.values())
    largest = max(shapes, key=lambda shape: (len(shape), sum(shape)), default=())
    for name in case.tensors:
        yield _moved(case, name, largest, *layouts.contiguous(largest))


def _rounder(case: Case) -> Iterator[Case]:
    for name, number in case.arguments.items():
        if number is None or isinstance(number, str):  # A dtype.
            yield replace(case, numbers=case.numbers | {name: "None"})
            continue
        halved = [number // 2] if type(number) is int else []
        for simpler in (0, 1, 2, *halved):
            yield replace(case, numbers=case.numbers | {name: repr(simpler)})
