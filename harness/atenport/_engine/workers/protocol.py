"""The messages between a run and its workers."""

from typing import Literal

from msgspec import Struct

from atenport._engine.cases.model import Case, Shape
from atenport._engine.picture import Picture
from atenport._engine.symptoms import Symptom
from atenport._ports.manifest.model import Device
from atenport._ports.oracle.reference import WrongElement
from atenport._ports.schema import Form
from atenport._toolchain.machine import Machine

REFRAMED = "was given another shape, other strides or other memory"  # After an input's name.


class Message(Struct, tag=True, frozen=True, omit_defaults=True):
    pass


class Probe(Message, frozen=True):
    pass


class Probed(Message, frozen=True):
    machine: Machine


class Setup(Message, frozen=True):
    manifest: str  # The op's own, since a worker that read them all would be slow to replace.
    op: str
    device: Device
    libraries: dict[str, str]  # By implementation.
    candidate: str | None = None
    gpu: int = 0
    sanitized: bool = False


class Ready(Message, frozen=True):
    forms: tuple[Form, ...]  # Those that the candidate has.


class Stray(Message, frozen=True):
    """Reads past an allocation on purpose, for a sanitizer to report. Answered with Ready."""


class Check(Message, frozen=True):
    """Answered with one Observation for each party, in order."""

    case: Case
    parties: tuple[str, ...]


class Problem(Struct, frozen=True, omit_defaults=True):
    symptom: Symptom
    detail: str
    element: WrongElement | None = None
    member: int = 0  # Of a list.
    later: bool = False  # It shows only when the call is made again.
    picture: Picture | None = None  # Of damage outside the result. `element` has its own.


class Observation(Message, frozen=True):
    outcome: Literal["returns", "raises", "dies", "not-run", "not-covered"]
    problems: tuple[Problem, ...] = ()
    message: str = ""  # The error, or why the case was not run.
    error_class: str = ""
    strides: Shape | None = None  # Of fresh results, with 0 for dims of size 1.
    asserted: bool = False  # It raised by a device-side assert, which leaves the worker useless.
    lacks_memory: bool = False  # That is what it raised.
    digest: int = 0
    was_first_call: bool = False  # It died in this worker's first call of its kind.


class Time(Message, frozen=True):
    case: Case
    parties: tuple[str, ...]
    seconds: float
    min_rounds: int
    stream_library: str | None = None


class Timed(Message, frozen=True):
    """Seconds per call, in rounds: the n-th sample of every party is from the same round."""

    samples: dict[str, list[float]]
    host_seconds: dict[str, float]
    problems: dict[str, str]  # Why a party has no samples, or is wrong.
    fault: Symptom | None = None  # The first party's, if its problem is its own doing.


class Failed(Message, frozen=True):
    """The request itself could not be served."""

    message: str
    exit_status: int


Request = Probe | Setup | Stray | Check | Time
Reply = Probed | Ready | Observation | Timed | Failed
