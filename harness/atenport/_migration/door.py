"""The door for one entry point of a migration: it gets answers from the original for each case."""

import itertools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from atenport._base.dtypes import HALF_TYPES
from atenport._base.names import ORIGINAL
from atenport._engine.cases.model import Case
from atenport._engine.cases.traits import plain_traits
from atenport._engine.coverage import GRADIENTS
from atenport._engine.door import Door, Failure
from atenport._engine.problems import Observation
from atenport._engine.recordings.cases import case_of
from atenport._engine.recordings.header import Recording
from atenport._engine.script import Staging
from atenport._engine.workers.protocol import Check, Measure
from atenport._engine.workers.session import Session
from atenport._migration import cases
from atenport._migration.attribution import Attribution, Hearing, Measurement, overruns
from atenport._migration.results import NEEDS_CUDA
from atenport._migration.staging import staging_of

_UNRECORDED_SECONDS = 3  # For the original, which may well hang on a call that nobody makes.
_UNRECORDED_HALF_ULPS = 16  # Times the usual. Old code rounds to half after every operation.
_WHOLE_BAND = 8192 - 8  # Bytes. Some of the last element's may happen to be the poison.
_NO_ANSWER = "the original has no sound answer to a call that was not recorded"


@dataclass(frozen=True)
class Sides:
    original: Session
    other: Session
    ulps: float
    kept: Collection[str]  # The ids of the original's faults that may stay.
    complete: bool  # The other side must have every entry point. A fork need not.
    new_file: Callable[[], Path]
    fills_storages: bool = False  # The original's sources call TH's Storage_fill.


class MigrationDoor(Door):
    def __init__(self, sides: Sides, subject: str, recordings: list[Recording]) -> None:
        self.sides, self.subject, header = sides, subject, recordings[0].header
        self.entry, self.device = header.entry, header.device
        self.dtype = next((each.dtype for each in header.tensors), "float32")
        self.recordings = {each.path.name: each for each in recordings}
        self.no_backward = ""  # Why a recorded call's gradients are not checked.
        self._bases: dict[str, Case] = {}
        self._answers: dict[str, Measurement] = {}
        self._is_sound: dict[str, bool] = {}
        self._may_refuse: dict[str, bool] = {}

    def base(self, name: str, seconds: float) -> Case:
        """The plain form of a recorded call: contiguous and differentiated, if the original can."""
        if name not in self._bases:
            recording = self.recordings[name]
            recorded = case_of(recording)
            for base in (cases.made_contiguous(recorded, recording.header), recorded):
                seen = self.answer(base, seconds).measured.seen
                lacks_gradients = seen.outcome == "not-covered" and seen.lacks != NEEDS_CUDA
                if base.backward and (seen.in_backward or lacks_gradients):
                    self.no_backward, base = seen.message, replace(base, backward=None)
                if self.answer(base, seconds).measured.seen.outcome != "raises":
                    break
            self._bases[name] = base
        return self._bases[name]

    def answer(self, plain: Case, seconds: float, ulps: float = 1) -> Measurement:
        if plain.id not in self._answers:
            file, sides = str(self.sides.new_file()), self.sides
            request = Measure(plain, ORIGINAL, file, sides.ulps * ulps, seconds / 4)
            measured = sides.original.measure(request, seconds)
            measured = replace(measured, seen=self._without_storage_fills(measured.seen))
            self._answers[plain.id] = Measurement(measured, file)
            if overruns(self._answers[plain.id].measured.seen):
                sides.original.retire()
        return self._answers[plain.id]

    def attempt(self, case: Case, seconds: float) -> Attribution:
        verdict = self._heard(case, seconds)
        self._may_refuse[case.id] = verdict.may_refuse
        return verdict

    def _heard(self, case: Case, seconds: float) -> Attribution:
        base = self.base(case.recording, seconds)
        plain = cases.plain(case, base)
        hearing = Hearing(self, case, plain, seconds)
        is_plain = replace(case, kind=plain.kind) == plain
        if plain == base:
            answer = self.answer(base, seconds)
            if is_plain or not answer.is_comparable:
                hearing.recorded(answer)
            else:
                hearing.varied(answer)
            return hearing.verdict
        is_narrower = not set(HALF_TYPES).isdisjoint(plain.dtypes - base.dtypes)
        patience = (
            seconds if plain.tensors == base.tensors and not case.numbers else _UNRECORDED_SECONDS
        )
        answer = self.answer(
            plain, min(seconds, patience), _UNRECORDED_HALF_ULPS if is_narrower else 1
        )
        if answer.measured.seen.lacks:  # Perhaps it is the call itself that the original refuses.
            forward = self.answer(replace(plain, backward=None), min(seconds, patience))
            answer = forward if forward.measured.seen.outcome == "raises" else answer
        ours = answer.measured.seen
        if ours.lacks or ours.in_backward:
            hearing.skip(Observation("not-covered", message=ours.message, lacks=GRADIENTS))
        elif ours.outcome == "raises" and not overruns(ours):
            hearing.refused(answer, base)
        elif case.kind == "lost-checks" or not self._sound(plain, answer, min(seconds, patience)):
            hearing.skip(Observation("not-covered", message=_NO_ANSWER))
        elif is_plain:
            hearing.unrecorded(answer)
        else:
            hearing.varied(answer)
        return hearing.verdict

    def _sound(self, plain: Case, answer: Measurement, seconds: float) -> bool:
        """An invalid call that the original does not check reads or writes what is not its own."""
        if plain.id not in self._is_sound:
            poisoned = (Check(replace(plain, poison=p), (ORIGINAL,), answer.file) for p in (0, 1))
            self._is_sound[plain.id] = (
                answer.measured.seen.is_right
                and not answer.measured.unstable
                and all(self.ask(each, seconds).is_right for each in poisoned)
            )
        return self._is_sound[plain.id]

    def ask(self, request: Check, seconds: float) -> Observation:
        [party] = request.parties
        session = self.sides.original if party == ORIGINAL else self.sides.other
        seen = self._without_storage_fills(session.check(request, seconds)[party])
        if overruns(seen):  # It may have damaged the worker.
            session.retire()
        return seen

    def _without_storage_fills(self, seen: Observation) -> Observation:
        """The band behind a tensor that can grow is in its storage, so a fill takes all of it."""
        if not self.sides.fills_storages:
            return seen
        fills = [each for each in overruns(seen) if each.reach >= _WHOLE_BAND]
        return replace(seen, problems=tuple(each for each in seen.problems if each not in fills))

    def retire(self) -> None:
        self.sides.original.retire()
        self.sides.other.retire()

    def traits(self, case: Case) -> frozenset[str]:
        written = self._answers[self._bases[case.recording].id].measured.written
        holding = {
            "invalid": case.kind == "lost-checks",
            "poisoned": case.poison != 2 or case.filled,
        }
        own = (trait for trait, holds in holding.items() if holds)
        return frozenset(itertools.chain(plain_traits(case, case.tensors, written), own))

    def simpler(self, case: Case) -> Iterator[Case]:
        yield replace(case, poison=2)

    def staging(self, case: Case, party: str) -> Staging:
        """Of the other side even for a fault that it shares, since only there can it be mended."""
        base = self._bases[case.recording]
        answer = self._answers[cases.plain(case, base).id]
        written = answer.measured.written if answer.is_comparable else tuple(case.tensors)
        # A tensor that may grow gets no guard band in a script.
        resized = answer.measured.resized | self._answers[base.id].measured.resized
        recording = self.recordings[case.recording]
        setup, may_refuse = self.sides.other.setup, self._may_refuse[case.id]
        return staging_of(recording, case, setup, written, resized, may_refuse)

    def title(self, failure: Failure) -> str:
        if failure.party != ORIGINAL:
            return super().title(failure)
        return f"the {super().title(failure)}, and so does {self.subject}"
