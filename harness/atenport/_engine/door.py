"""What a door gives the checker: a way to try a case, and the words for its cases."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from atenport._base.names import Device, party_name
from atenport._engine.cases.model import Case
from atenport._engine.problems import Observation, Problem
from atenport._engine.results import Finding
from atenport._engine.script import Staging
from atenport._engine.symptoms import DESCRIPTIONS


@dataclass(frozen=True)
class Failure:
    party: str
    problem: Problem
    # The party did nothing wrong by the truth. It and the subject just chose differently.
    is_relative: bool = False

    @property
    def key(self) -> tuple[str, str]:
        return self.party, self.problem.symptom


@dataclass
class Judgement:
    seen: Mapping[str, Observation]
    failures: list[Failure] = field(default_factory=list)
    notes: set[str] = field(default_factory=set)
    declared: set[str] = field(default_factory=set)  # The differences that excused something.
    is_compared: bool = True  # If the subject returned, its result met a truth.


class Door(ABC):
    """One op on one device."""

    subject: str  # The party that the verdict is about.
    device: Device
    dtype: str  # The one for cases that are about something else.
    owns_sizes = False  # Only its own edits keep a call's shapes and numbers in step.

    @abstractmethod
    def attempt(self, case: Case, seconds: float) -> Judgement:
        """Runs the case in the door's workers, and says whose fault each problem is."""

    @abstractmethod
    def retire(self) -> None:
        """The next attempt gets fresh workers."""

    @abstractmethod
    def traits(self, case: Case) -> frozenset[str]: ...

    @abstractmethod
    def simpler(self, case: Case) -> Iterator[Case]:
        """Edits for the shrinker to try first, since only the door knows that they make sense."""

    @abstractmethod
    def staging(self, case: Case, party: str) -> Staging:
        """How a script makes this call."""

    def form(self, case: Case) -> str:
        return "functional"

    def title(self, failure: Failure) -> str:
        return f"{party_name(failure.party)} {DESCRIPTIONS[failure.problem.symptom]}"

    def blamed(self, failure: Failure) -> str:
        return failure.party

    def advise(  # noqa: B027
        self, finding: Finding, failure: Failure, case: Case, judgement: Judgement
    ) -> None:
        """Is told of each case that joins another party's finding, and may add what to do."""
