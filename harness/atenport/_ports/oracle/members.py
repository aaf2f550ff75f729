"""Joins the cases of single calls into one call on lists, and takes such a call apart again.

In a call on lists the i-th tensor of `self` is named `self[i]`. Specs, contracts and references
only ever see one member, whose names are the schema's own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from atenport._engine.cases.edits import with_views
from atenport._engine.cases.model import Case, Storage, View, parameter_of
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.specs import spec_of

_GAP = 8  # Elements between tensors that share a storage.


@dataclass(frozen=True)
class Member:
    case: Case
    names: dict[str, str]  # Each parameter's name in the whole case.


def is_joined(op: Op, case: Case) -> bool:
    lists = op.schemas[case.overload].lists
    return bool(lists) and lists[0] not in case.tensors


def lengths_of(op: Op, case: Case) -> dict[str, int]:
    lengths = dict.fromkeys(op.schemas[case.overload].lists, 0)
    for parameter in map(parameter_of, (*case.tensors, *case.numbers)):
        if parameter in lengths:
            lengths[parameter] += 1
    return lengths


def members_of(op: Op, case: Case) -> list[Member]:
    """A call that takes no lists is its own only member."""
    if not is_joined(op, case):
        return [Member(case, {name: name for name in case.tensors})]
    schema, lengths = op.schemas[case.overload], lengths_of(op, case)
    members = []
    for index in range(min(lengths.values())):
        names = {p.name: f"{p.name}[{index}]" if p.is_list else p.name for p in schema.parameters}
        tensors = {name: case.tensors[names[name]] for name in schema.tensors}
        for name in _dealt(op, case.overload):
            tensors[name] = _element(tensors[name], index)
        numbers = {name: case.numbers[own] for name, own in names.items() if own in case.numbers}
        members.append(Member(replace(case, tensors=tensors, numbers=numbers), names))
    return members


def _dealt(op: Op, overload: str) -> list[str]:
    return [name for name in op.schemas[overload].shared if name in spec_of(op).one_per_member]


def _element(view: View, index: int) -> View:
    if not view.shape or index >= view.shape[0]:
        return view
    offset = view.offset + index * view.strides[0]
    return replace(view, shape=view.shape[1:], strides=view.strides[1:], offset=offset)


def joined(op: Op, cases: Sequence[Case], on_gpu: bool, packed: bool = False) -> Case:
    """What is not a list comes from the first case. `packed` puts a list's tensors of one dtype in
    one storage, which makes long lists cheap to check; the cases must then have no aliases."""
    first = cases[0]
    schema, dealt = op.schemas[first.overload], _dealt(op, first.overload)
    storages: list[Storage] = []
    tensors: dict[str, View] = {}
    numbers = {name: text for name, text in first.numbers.items() if name not in schema.lists}
    tails: dict[tuple[str, str], View] = {}
    for index, case in enumerate(cases):
        base = len(storages)
        storages += case.storages
        numbers |= {f"{n}[{index}]": text for n, text in case.numbers.items() if n in schema.lists}
        for name, view in case.tensors.items():
            view = replace(view, storage=base + view.storage)
            if name not in schema.lists:
                tensors.setdefault(name, view)
                continue
            key = name, case.storage(name).dtype
            if packed and (tail := tails.get(key)):
                start = (max(tail.end, tail.offset) // _GAP + 1) * _GAP
                view = replace(view, storage=tail.storage, offset=start + view.offset)
            tensors[f"{name}[{index}]"] = tails[key] = view
    for name in dealt:
        tensors[name] = View(len(storages), (len(cases),), (1,))
        storages.append(replace(first.storage(name), on_cpu=on_gpu, fill="ordinary"))
    whole = replace(first, storages=(), tensors={}, numbers=numbers, auxiliary=tuple(dealt))
    return with_views(whole, tensors, tuple(storages))


def keeping(op: Op, case: Case, indices: Sequence[int]) -> Case:
    """The call with only these members. Lists of unequal lengths keep what they have of them."""
    renamed = {name: name for name in (*case.tensors, *case.numbers) if name == parameter_of(name)}
    for parameter in op.schemas[case.overload].lists:
        renamed |= {f"{parameter}[{old}]": f"{parameter}[{new}]" for new, old in enumerate(indices)}
    tensors = {renamed[name]: view for name, view in case.tensors.items() if name in renamed}
    numbers = {renamed[name]: text for name, text in case.numbers.items() if name in renamed}
    for name in _dealt(op, case.overload):
        if tensors[name].shape:
            tensors[name] = replace(tensors[name], shape=(len(indices), *tensors[name].shape[1:]))
    return with_views(replace(case, numbers=numbers), tensors)


def tensors_of(member: Member, tensors: Mapping[str, Any], index: int) -> dict[str, Any]:
    """The tensors of the index-th member of a case, under the schema's names."""
    own = {name: tensors[member.names[name]] for name in member.case.tensors}
    # Of a tensor with a number for each member, a list of one needs its part.
    dealt = [name for name, view in member.case.tensors.items() if own[name].ndim > len(view.shape)]
    return own | {name: own[name][index : index + 1] for name in dealt}
