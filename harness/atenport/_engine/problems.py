"""What a worker saw when a party made a call, and what was wrong with it."""

import math
from typing import Any, Literal

from msgspec import Struct

from atenport._engine.cases.model import Shape
from atenport._engine.picture import Picture
from atenport._engine.symptoms import Symptom

GRADIENT_OF = "the gradient of "  # Starts `Problem.of`. portable.py has to spell it by itself.

# What tells faults of one symptom apart, for a finding's label and its script.
Sign = Literal[
    "", "fresh-tensor", "reframed", "clean-exit", "poison", "rounding", "later-call", "capture",
    "tf32", "other-results", "compiling", "killed",
]  # fmt: skip


class WrongElement(Struct, frozen=True, omit_defaults=True):
    index: Shape
    expected: str
    actual: str
    bound: str
    wrong: int  # How many of the elements compared are wrong.
    compared: int
    picture: Picture | None = None
    error: str = ""
    ratio: str = ""  # Of the error to the bound.
    is_slight: bool = False  # A few more roundings would explain it.

    @property
    def figures(self) -> str:
        return f"error {self.error}, bound {float(self.bound):.3g}, ratio {self.ratio}"

    def __str__(self) -> str:
        return f"at {list(self.index)} expected {self.expected}, got {self.actual}: {self.figures}"


def wrong_element(
    index: Shape,
    expected: complex,
    actual: complex,
    bound: float,
    counts: tuple[int, int],
    picture: Picture,
    roundoff: float,
) -> WrongElement:
    """`counts` are of the wrong elements and of all. `roundoff` is an ulp of the largest."""
    error = abs(actual - expected)
    error = math.inf if math.isnan(error) else error
    ratio = error / bound if bound else math.inf
    return WrongElement(
        index,
        repr(expected),
        repr(actual),
        repr(bound),
        *counts,
        picture,
        error=f"{error:.3g}",
        ratio=f"{ratio:.3g}",
        is_slight=bool(bound) and (ratio <= 16 or error <= 4 * roundoff),
    )


class Problem(Struct, frozen=True, omit_defaults=True):
    symptom: Symptom
    detail: str
    element: WrongElement | None = None
    member: int = 0  # Of a list.
    picture: Picture | None = None  # Of damage outside the result. `element` has its own.
    of: str = ""  # The argument, result or gradient that is wrong.
    form: str = ""  # The shape, dtype and device that it should have, or its value, as Python.
    sign: Sign = ""
    reach: int = 0  # How many bytes outside its storage a write lay.


def wrong_values(of: str, element: WrongElement, symptom: Symptom = "wrong-values") -> Problem:
    detail = f"{of}: " * bool(of) + f"{element} ({element.wrong} of {element.compared} wrong)"
    return Problem(symptom, detail, element, of=of, sign="rounding" if element.is_slight else "")


class Observation(Struct, tag=True, frozen=True, omit_defaults=True):
    # `not-run` was planned, and `not-covered` was not: the party or the machine has no means.
    outcome: Literal["returns", "raises", "dies", "not-run", "not-covered"]
    problems: tuple[Problem, ...] = ()
    message: str = ""  # The error, or why the case was not run.
    lacks: str = ""  # The further check, such as of gradients, that is all that is not covered.
    error_class: str = ""
    strides: Shape | None = None  # Of fresh results, with 0 for dims of size 1.
    asserted: bool = False  # It raised by a device-side assert, which leaves the worker useless.
    lacks_memory: bool = False  # That is what it raised.
    in_backward: bool = False  # That is where it raised.
    digest: int = 0
    error: float = 0  # The largest that was accepted, as a share of its bound.
    was_first_call: bool = False  # It died in this worker's first call of its kind.
    notes: tuple[str, ...] = ()  # On how it was judged.
    proves_nothing: bool = False  # Its values could not be told from wrong ones.

    @property
    def ran(self) -> bool:
        return self.outcome not in ("not-run", "not-covered")

    @property
    def is_right(self) -> bool:
        return self.outcome == "returns" and not self.problems

    def shows(self, *symptoms: Symptom) -> list[Problem]:
        return [problem for problem in self.problems if problem.symptom in symptoms]


class NotRun(Exception):
    """Ends a party's turn at a case, without blaming it."""

    def __init__(self, reason: str, planned: bool = False, lacks: str = "") -> None:
        super().__init__(reason)
        outcome: Any = "not-run" if planned else "not-covered"
        self.observation = Observation(outcome, message=reason, lacks=lacks)
