"""A case is a recipe: storages, views onto them, numbers and seeds.

Tensors could not stand in for it, since copying one loses its aliasing, offset and zero strides.
"""

import hashlib
import math
from collections import defaultdict
from functools import cached_property
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from atenport._base.dtypes import ITEM_SIZES
from atenport._base.numbers import Number, parse_number

Count = Annotated[int, Meta(ge=0)]
Shape = tuple[Count, ...]
ValueFill = Literal["ordinary", "special", "extreme", "tiny", "close"]
IndexFill = Literal["repeated", "negative", "above", "below", "far"]
# These change values that are drawn like an example's.
ExampleFill = Literal[
    "signed", "positive", "below-zero", "large", "vast", "small", "zero", "sparse", "tied",
    "nan", "infinite", "masked", "first-decides", "last-decides", "spanning",
    "swamped", "swamped-squares",
]  # fmt: skip
Fill = Literal[ValueFill, IndexFill, ExampleFill]
Context = Literal["plain", "side-stream", "graph", "other-gpu"]

# All bits set is NaN or -1. The second is an ordinary number, for faults that NaN would hide.
# Zero is no poison: it gives a kernel that adds into empty() the answer that its author meant.
POISONS = (0xFF, 0x5A, 0x00)
# Above this many elements a case is filled on its device, and checked in chunks.
CHUNKED_ABOVE = 1 << 21


class Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Storage(Record, frozen=True):
    dtype: str
    size: Count
    seed: Count
    fill: Fill = "ordinary"
    values: tuple[str, ...] = ()  # If given, these repeat along the storage in place of `fill`.
    on_cpu: bool = False
    aperiodic: bool = False  # Or else the drawn values repeat, every few hundred places.
    spikes: tuple[Count, ...] = ()  # Places that hold a value which dwarfs all the others.

    def __post_init__(self) -> None:
        if self.dtype not in ITEM_SIZES:
            raise ValueError(f"unknown dtype {self.dtype!r}")
        for text in self.values:
            parse_number(text)


class View(Record, frozen=True):
    storage: Count
    shape: Shape
    strides: Shape
    offset: Count = 0
    conj: bool = False
    neg: bool = False

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def end(self) -> int:
        """The smallest storage that holds this view."""
        last = sum((size - 1) * stride for size, stride in self.dims)
        return self.offset + last + 1 if self.numel else 0

    @property
    def dims(self) -> list[tuple[int, int]]:
        """The size and stride of each dim whose stride matters."""
        return [dim for dim in zip(self.shape, self.strides, strict=True) if dim[0] > 1]

    @property
    def is_contiguous(self) -> bool:
        return not self.numel or _leave_no_gap(self.dims[::-1])

    @property
    def is_dense(self) -> bool:
        return not self.numel or _leave_no_gap(sorted(self.dims, key=lambda dim: dim[1]))

    @property
    def is_expanded(self) -> bool:
        return self.numel > 0 and any(stride == 0 for _, stride in self.dims)


def _leave_no_gap(fastest_first: list[tuple[int, int]]) -> bool:
    expected = 1
    for size, stride in fastest_first:
        if stride != expected:
            return False
        expected *= size
    return True


def parameter_of(name: str) -> str:
    """`self` for `self[3]`, the name of a member of a list."""
    return name.partition("[")[0]


class Gradients(Record, frozen=True):
    inputs: tuple[str, ...]  # Those that require one. A list's name stands for all its members.
    layout: str = "contiguous"  # Of each incoming gradient.
    packed: bool = False  # It holds the values of that layout, but is contiguous all the same.

    def is_of(self, name: str) -> bool:
        return name in self.inputs or parameter_of(name) in self.inputs


class Case(Record, frozen=True, dict=True):
    op: str
    overload: str
    kind: str
    storages: tuple[Storage, ...]
    tensors: dict[str, View]
    numbers: dict[str, str] = {}  # An argument that is absent takes its default.
    poison: Literal[0, 1, 2] = 0
    context: Context = "plain"
    auxiliary: tuple[str, ...] = ()  # Masks and indices, whose dtypes are not the call's.
    calls: Annotated[int, Meta(ge=1, le=100)] = 2  # Of a functional form, with all results held.
    warmed: bool = False  # An earlier call had the same tensors, with other values in them.
    backward: Gradients | None = None
    fake: bool = False  # The call is also made on fake tensors.
    # The file that gives the tensors their values, and the call its other arguments and its shape.
    recording: str = ""
    filled: dict[str, Annotated[int, Meta(ge=0, le=255)]] = {}  # Tensors that are full of one byte.
    # Tensors that are passed as so many copies along dim 0. Only the last copy's results count.
    copies: dict[str, Count] = {}

    def __post_init__(self) -> None:
        for name, view in self.tensors.items():
            if view.storage >= len(self.storages) or view.end > self.storages[view.storage].size:
                raise ValueError(f"{name} does not fit its storage")
        for text in self.numbers.values():
            parse_number(text)

    def storage(self, name: str) -> Storage:
        return self.storages[self.tensors[name].storage]

    @property
    def arguments(self) -> dict[str, Number]:
        return {name: parse_number(text) for name, text in self.numbers.items()}

    @property
    def dtypes(self) -> set[str]:
        return {self.storage(name).dtype for name in self.tensors if name not in self.auxiliary}

    @cached_property
    def users(self) -> dict[int, list[str]]:
        """The tensors in each storage. A member of a long list uses few of the storages."""
        users: dict[int, list[str]] = defaultdict(list)
        for name, view in self.tensors.items():
            users[view.storage].append(name)
        return users

    @cached_property
    def numel(self) -> int:
        return max((view.numel for view in self.tensors.values()), default=0)

    @property
    def is_chunked(self) -> bool:
        return self.numel > CHUNKED_ABOVE

    @cached_property
    def stored_bytes(self) -> int:
        return sum(storage.size * ITEM_SIZES[storage.dtype] for storage in self.storages)

    @property
    def is_vast(self) -> bool:
        """Too large to run beside others of its kind on one GPU."""
        return self.stored_bytes > 1 << 31 or self.numel > 1 << 27 or bool(self.copies)

    @property
    def needs_gpu(self) -> bool:
        return self.context != "plain" or any(storage.on_cpu for storage in self.storages)

    @property
    def id(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self, order="sorted")).hexdigest()[:10]
