"""What a door gives a worker: the parties to call, and the truth to judge them by."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import torch

from atenport._base.errors import UsageError, described
from atenport._engine.cases.model import Case, Shape
from atenport._engine.problems import NotRun, Observation
from atenport._engine.rules import Rules
from atenport._engine.workers import callables
from atenport._engine.workers.memory import Memory
from atenport._engine.workers.protocol import Check, Measure, Measured, Ready, Setup, Time, Timed

Tensors = Mapping[str, Any]


class TensorState(NamedTuple):
    version: int
    address: int
    strides: Shape  # With 0 for dims of size 1.


def state_of(tensor: torch.Tensor) -> TensorState:
    dims = zip(tensor.shape, tensor.stride(), strict=True)
    version = 0 if tensor.is_inference() else tensor._version  # Such a tensor has none.
    return TensorState(version, tensor.data_ptr(), tuple(step * (n > 1) for n, step in dims))


class Bound(NamedTuple):
    """A call that is ready to make."""

    call: Callable[[], Any]
    parameters: Tensors = {}  # A module's, which get gradients as arguments do.
    op: Any = None  # The function, for the case that torch has it registered.


@dataclass
class Outcome:
    """All that a call left behind."""

    returned: Any
    tensors: Tensors  # The arguments.
    before: Mapping[str, TensorState]  # Of those that may be written.
    memory: Memory | None = None  # None if it is too large to read back.
    incoming: Tensors = field(default_factory=dict)  # The gradient given for each result.
    gradients: Tensors = field(default_factory=dict)  # By argument.


class Truth(ABC):
    """What is right for one case."""

    rules: Rules

    @abstractmethod
    def judge(self, party: str, outcome: Outcome) -> Observation:
        """Judges the values. The worker itself sees to refusals, guards and fake kernels."""


class Parties(ABC):
    ready = Ready()

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.device = torch.device("cpu" if setup.device == "cpu" else f"cuda:{setup.gpu}")

    @abstractmethod
    def bind(self, party: str, case: Case, tensors: Tensors) -> Bound:
        """Raises NotRun if the party has no such call."""

    @abstractmethod
    def truth_of(self, request: Check) -> Truth: ...

    @abstractmethod
    def time(self, request: Time) -> Timed: ...

    def measure(self, request: Measure) -> Measured:
        """For a door whose truth is one of its parties."""
        raise NotImplementedError

    def require_wanted(self, *args: Any, **kwargs: Any) -> None:
        """Raises NotRun unless the user's predicate holds for a call with these arguments."""
        try:
            is_wanted = bool(self._predicate(*args, **kwargs))
        except Exception as error:
            raise UsageError(f"The predicate `where` raises {described(error)}") from None
        if not is_wanted:
            raise NotRun("calls that the predicate leaves out")

    @cached_property
    def _predicate(self) -> Callable[..., Any]:
        return callables.find(self.setup.where or "")[0]

    def blame(self, error: Exception) -> Exception | None:
        """The error as the user's own, if it came out of their description of the truth."""
        return None
