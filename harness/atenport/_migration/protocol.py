"""The messages between a check and the worker that holds one side of it."""

from typing import Literal

from msgspec import Struct

from atenport._engine.workers.protocol import Message
from atenport._migration.extension.model import Build
from atenport._migration.variants import Variant


class Load(Message, frozen=True):
    side: Build | str  # A built tree, or the name of a callable.


class Loaded(Message, frozen=True):
    entries: dict[str, tuple[str, str]]  # For each native function, its module and its name there.
    has_gpu: bool


class Measure(Message, frozen=True):
    """Makes a call several times, and stores the answer."""

    call: str
    variant: Variant
    answer: str
    ulps: float
    seconds: float


class Run(Message, frozen=True):
    """Makes a call, and compares what it gives with a stored answer."""

    call: str
    variant: Variant
    answer: str | None
    repeats: int = 1
    excuse_to: str | None = None  # Where to store the answer less what this call gets wrong.


class Overrun(Struct, frozen=True):
    detail: str
    reaches: dict[int, int]  # By the size of a storage, how far past its end the writes went.

    def exceeds(self, other: "Overrun") -> bool:
        return any(reach > other.reaches.get(size, 0) for size, reach in self.reaches.items())


class Seen(Message, frozen=True):
    outcome: Literal["returns", "raises", "crash", "hang", "absent", "unusable"]
    # The exception, the death, or the wrong values. From Measure, what varied between runs.
    problem: str = ""
    overrun: Overrun | None = None
    error: float = 0  # As a share of the tolerance. From Measure, the largest noise.
    written: tuple[str, ...] = ()
    no_backward: str = ""  # Why the answer has no gradients.
    erratic: bool = False  # There is no answer, since even its form varies.
    mostly_noise: bool = False  # Most of some output varies, and so cannot be compared.
    wrong: tuple[str, ...] = ()  # The outputs that differ from the answer.

    @property
    def right(self) -> bool:
        return self.outcome == "returns" and not self.problem
