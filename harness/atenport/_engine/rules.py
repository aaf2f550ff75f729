"""What a case's memory holds, and what a call may do to it."""

from collections.abc import Callable
from dataclasses import dataclass

from atenport._engine.cases.contents import Contents


@dataclass(frozen=True)
class Rules:
    contents: Callable[[int], Contents]  # Of each storage, in the words that torch stores.
    written: frozenset[str] = frozenset()  # Every other argument must keep every bit.
    blank: frozenset[str] = frozenset()  # These start as poison.
    growable: frozenset[str] = frozenset()  # These may be resized.
    must_refuse: str = ""  # Why.
    may_refuse: bool = False
    may_assert: bool = False  # A device-side assert counts as refusing.
    has_derivative: bool = False  # Otherwise a party may lack one.
    working_bytes: int = 0  # What the call and its check allocate beside the storages.
