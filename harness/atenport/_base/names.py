"""The words that every part shares: devices, forms and parties."""

from collections.abc import Callable
from typing import Literal

Device = Literal["cpu", "cuda"]
DEVICES: tuple[Device, ...] = ("cpu", "cuda")
Form = Literal["functional", "in-place", "out"]

LEGACY, PORTED, BUILTIN, CANDIDATE = "legacy", "ported", "builtin", "candidate"
ORIGINAL = "original"  # A migration's untouched tree.
REFERENCE = "reference"  # The callable that says what a kernel should do.
COMPILED, LIMIT = "compile", "limit"  # Parties that only a benchmark has.

# The stage's name, how much of it is done, of how much, and the latest item.
Progress = Callable[[str, int, int, str], None]


def no_progress(stage: str, done: int, total: int, item: str) -> None:
    pass


def party_name(party: str) -> str:
    return "built-in" if party == BUILTIN else party
