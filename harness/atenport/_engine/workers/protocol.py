"""The messages between a run and its workers."""

from typing import Any

from msgspec import Struct

from atenport._base.names import Device, Form
from atenport._engine.cases.model import Case
from atenport._engine.problems import Observation
from atenport._engine.symptoms import Symptom
from atenport._toolchain.machine import Machine

# A worker prints these before and after a compile, so that a long one is not taken for a hang.
COMPILE_STARTS, COMPILE_ENDS = b"\x0e", b"\x0f"


class Message(Struct, tag=True, frozen=True, omit_defaults=True):
    pass


class Probe(Message, frozen=True):
    pass


class Probed(Message, frozen=True):
    machine: Machine


class Setup(Message, frozen=True):
    door: str  # A module whose `load(setup)` gives the worker its Parties.
    name: str  # Of what it loads, for messages.
    device: Device
    sources: Any = None  # Whatever the door needs for that.
    gpu: int = 0
    sanitized: bool = False
    candidate: str | None = None  # A callable of the user's. Dying while it loads is their mistake.
    where: str | None = None  # Another, which says of a call's arguments whether to make it.


class Ready(Message, frozen=True):
    forms: tuple[Form, ...] = ()
    entries: dict[str, tuple[str, str]] = {}  # Each native function's module, and its name there.
    facts: Any = None  # Whatever else the door wants to know.


class Stray(Message, frozen=True):
    """Reads past an allocation on purpose, for a sanitizer to report. Answered with Ready."""


class Check(Message, frozen=True):
    """Answered with one Observation for each party, in order."""

    case: Case
    parties: tuple[str, ...]
    answer: str | None = None  # The file that holds the truth, if another worker measured it.
    repeats: int = 1  # To look for a race. The first run that is not right ends them.
    excuse_to: str | None = None  # Where to store that answer, less what this party gets wrong.
    known: Any = None  # What the door has learnt of the truth. A worker may be new.
    compiles_until: float | None = None  # A time of the monotonic clock. None starts after it.


class Measure(Message, frozen=True):
    """Has a trusted party make a call, to learn its answer."""

    case: Case
    party: str
    answer: str = ""  # The file to store it in.
    ulps: float = 0
    seconds: float = 0
    known: Any = None
    compiles_until: float | None = None


class Measured(Message, frozen=True):
    seen: Observation
    written: tuple[str, ...] = ()
    noise: float = 0  # The largest between two runs that rounding explains.
    unstable: str = ""  # What varies by more than that.
    erratic: bool = False  # There is no answer, since even its form varies.
    mostly_noise: bool = False  # Most of some output varies, and so cannot be compared.
    resized: frozenset[str] = frozenset()
    facts: Any = None  # Whatever else the door wants to know.


class Time(Message, frozen=True):
    case: Case
    parties: tuple[str, ...]
    seconds: float
    min_rounds: int
    stream_library: str | None = None
    written: tuple[str, ...] = ()  # Arguments to put back before each call.
    known: Any = None  # What else the door says of the call.


class Timed(Message, frozen=True):
    """Seconds per call, in rounds: the n-th sample of every party is from the same round."""

    samples: dict[str, list[float]]
    host_seconds: dict[str, float]
    problems: dict[str, str]  # Why a party has no samples, or is wrong.
    fault: Symptom | None = None  # The first party's, if its problem is its own doing.
    bytes: int = 0  # The fewest that the call must move, if only the worker can tell.


class Failed(Message, frozen=True):
    """The request itself could not be served."""

    message: str
    exit_status: int


Request = Probe | Setup | Stray | Check | Measure | Time
Reply = Probed | Ready | Observation | Measured | Timed | Failed
