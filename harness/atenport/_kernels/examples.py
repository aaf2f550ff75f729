"""Example calls as they are stored: a recording of their tensors, and their arguments as Python.

The same text makes the call in a worker and in a finding's script. This needs no torch.
"""

from collections.abc import Collection
from functools import cached_property, lru_cache

import msgspec
from msgspec.structs import replace

from atenport._base.dtypes import DTYPES
from atenport._base.errors import UsageError
from atenport._base.files import cache_folder
from atenport._base.names import REFERENCE
from atenport._engine.cases.model import Case
from atenport._engine.recordings.cases import case_of
from atenport._engine.recordings.header import Recording, read_header
from atenport._engine.script import variable

SLOT = "\0"  # Stands on each side of the name of a tensor or a number, in a call's text.
OUT = "(out)"  # Starts the names of an out form's results.
CALL = "(call)"  # The recorded value that holds an `Outline`.
_REFERENCE_COPIES = 3  # Enough to show whether one copy of a call affects the next.


class Outline(msgspec.Struct, frozen=True):
    """All of an example but its tensors."""

    arguments: list[str]  # Each as Python.
    numbers: dict[str, str]
    # For each party that is a module: the tensors that stand in for its own, by its names for them.
    state: dict[str, dict[str, str]] = {}
    modules: list[str] = []  # The parties that are modules.
    is_sample: bool = False  # It is OpInfo's, so a kernel need not serve it.


class StoredExample:
    def __init__(self, name: str) -> None:
        self.path = cache_folder("examples") / name
        if not self.path.is_file():
            raise UsageError(f"The example {self.path} is gone. Run the check again.")
        self.header = read_header(self.path)
        self.outline = msgspec.json.decode(self.header.values[CALL], type=Outline)
        recorded = case_of(Recording(self.path, self.header))
        inexact = [name for name in recorded.tensors if is_float(recorded, name)]
        others = tuple(name for name in recorded.tensors if inexact and name not in inexact)
        recorded = replace(recorded, auxiliary=others)
        self.given = replace(
            recorded, overload="functional", kind="example", recording=name, poison=0, calls=2
        )

    @cached_property
    def state(self) -> frozenset[str]:
        return frozenset(name for own in self.outline.state.values() for name in own.values())

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        return tuple(name for name in self.given.tensors if name not in self.state)

    @cached_property
    def floats(self) -> tuple[str, ...]:
        return tuple(name for name in self.given.tensors if is_float(self.given, name))

    @cached_property
    def integers(self) -> tuple[str, ...]:
        dtypes = {name: self.given.storage(name).dtype for name in self.arguments}
        return tuple(name for name, dtype in dtypes.items() if "int" in dtype and dtype in DTYPES)

    @cached_property
    def wants_gradients(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.header.tensors if each.requires_grad)

    @cached_property
    def dtype(self) -> str:
        """The call's own: that of its first floating argument, or else of its first."""
        names = [*self.floats, *self.given.tensors]
        return self.given.storage(names[0]).dtype if names else "float32"

    def dtype_in(self, case: Case) -> str:
        names = [*self.floats, *self.given.tensors]
        return case.storage(names[0]).dtype if names else self.dtype

    def numbers_of(self, case: Case) -> dict[str, str]:
        return self.outline.numbers | case.numbers

    def call(self, case: Case, party: str) -> str:
        """An expression in `kernel` and the tensors' variables."""
        kernel = "kernel"
        if state := self.outline.state.get(party):
            tensors = ", ".join(f"{key!r}: {variable(name)}" for key, name in state.items())
            swapped = f"torch.func.functional_call(kernel, {{{tensors}}}, args, kwargs)"
            kernel = f"(lambda *args, **kwargs: {swapped})"
        if not case.copies:
            return f"{kernel}({self.listed(case)})"
        count = _REFERENCE_COPIES if party == REFERENCE else max(case.copies.values())
        last = f"lambda whole: whole[len(whole) - len(whole) // {count} :].clone()"
        call = f"{kernel}({self.listed(case, count)})"
        return f"torch.utils._pytree.tree_map_only(torch.Tensor, {last}, {call})"

    def listed(self, case: Case, copies: int = 1) -> str:
        texts = self.numbers_of(case) | {name: variable(name) for name in case.tensors}
        for name in case.copies if copies > 1 else ():
            texts[name] += f".repeat({copies}{', 1' * (len(case.tensors[name].shape) - 1)})"
        filled = [
            "".join(texts[part] if place % 2 else part for place, part in enumerate(parts))
            for parts in (argument.split(SLOT) for argument in self.outline.arguments)
        ]
        if outs := [variable(name) for name in outs_of(case.tensors)]:
            filled.append(f"out={outs[0] if OUT in case.tensors else _tuple(outs)}")
        return ", ".join(filled)

    def preparation(self, case: Case, party: str, device: str) -> str | None:
        """A statement that takes a module's own state to the case's device and dtype."""
        if party not in self.outline.modules:
            return None
        dtype = self.dtype_in(case)
        cast = f", torch.{dtype}" * (dtype != self.dtype and bool(DTYPES[dtype].eps))
        return f"kernel = kernel.to({device!r}{cast})"


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)},)"


def outs_of(names: Collection[str]) -> list[str]:
    return [name for name in names if name.startswith(OUT)]


def is_float(case: Case, name: str) -> bool:
    dtype = case.storage(name).dtype
    return dtype in DTYPES and bool(DTYPES[dtype].eps)


stored_example = lru_cache(maxsize=256)(StoredExample)
