"""In a worker: makes recorded calls, measures a trusted party's answer, and judges others by it."""

import dataclasses
import time
from abc import abstractmethod
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace

from atenport._base.errors import first_line
from atenport._engine.cases.model import Case
from atenport._engine.problems import NotRun, Observation, Problem, wrong_values
from atenport._engine.recordings import answers, portable
from atenport._engine.recordings.cases import contents_of, elements_of
from atenport._engine.recordings.header import damaged
from atenport._engine.recordings.portable import Answer, Archive, Function, Json, Outputs
from atenport._engine.results import size_of
from atenport._engine.rules import Rules
from atenport._engine.workers.clock import Clock
from atenport._engine.workers.comparing import form_of, worst_element
from atenport._engine.workers.large import filled_tensors
from atenport._engine.workers.observe import Trial
from atenport._engine.workers.parties import Bound, Outcome, Parties, Tensors, Truth, state_of
from atenport._engine.workers.protocol import Check, Measure, Measured, Time, Timed
from atenport._engine.workers.tensors import to_words

_RUNS = {"cpu": 3, "cuda": 10}
_RUNS_IF_NOISY = 32

_read_call = lru_cache(maxsize=1)(Archive)
_read_answer = lru_cache(maxsize=2)(Answer)


class RecordedParties(Parties):
    folder: Path  # Of the recordings.

    @abstractmethod
    def find(self, party: str, header: Json) -> Function:
        """What the recorded call is a call of. Raises NotRun if the party has no such thing."""

    def bind(self, party: str, case: Case, tensors: Tensors) -> Bound:
        bound = self._unseeded(party, case, tensors)

        def seeded() -> Any:
            torch.manual_seed(0)
            return bound.call()

        return bound._replace(call=seeded)

    def _unseeded(self, party: str, case: Case, tensors: Tensors) -> Bound:
        call = _read_call(self.folder / case.recording)
        function = self.find(party, call.header)
        try:
            values = call.values([tensors[view["name"]] for view in call.header["tensors"]])
        except (LookupError, ValueError, TypeError) as error:
            raise damaged(self.folder / case.recording, error) from None
        try:
            return Bound(
                *portable.prepare(call.header, function, values | case.arguments), function
            )
        except Exception as error:  # A module's constructor is a part of the call.
            return Bound(partial(_raise, error))

    def rules(self, case: Case, **rules: Any) -> Rules:
        """Unless they are named, any argument may be written and resized."""
        every = frozenset(case.tensors)
        contents = partial(contents_of, self.folder / case.recording, case)
        return dataclasses.replace(Rules(contents, every, growable=every), **rules)

    def changed(self, case: Case, tensors: Tensors) -> list[str]:
        """Those that do not hold their recorded values."""
        recorded = {name: elements_of(self.folder / case.recording, case, name) for name in tensors}
        words = {name: to_words(tensor) for name, tensor in tensors.items()}
        return [name for name in tensors if not np.array_equal(words[name], recorded[name])]

    def truth_of(self, request: Check) -> Truth:
        return _Answered(self, request) if request.answer else _Unanswered(self, request.case)

    def measure(self, request: Measure) -> Measured:
        try:
            return _measured(self, request)
        except NotRun as reason:
            return Measured(reason.observation)
        except portable.Unstorable as error:
            why = f"its result cannot be compared: {error}"
            return Measured(Observation("not-run", message=why))

    def time(self, request: Time) -> Timed:
        case, [party] = request.case, request.parties
        tensors = filled_tensors(case, self.rules(case), self.device)
        originals = {name: tensor.clone() for name, tensor in tensors.items()}
        try:
            with torch.no_grad():
                (call := self._unseeded(party, case, tensors).call)()
                changed = self.changed(case, tensors)
                restored = [
                    tensors[name].copy_(originals[name])
                    for name in changed
                    if tensors[name].shape == originals[name].shape
                ]
                clock = Clock(self.device, restored, size_of(case.numel) == "tiny")
                host = clock.host_seconds({party: call}, counts_host=False)
                return Timed(clock.rounds({party: call}, request), host, {})
        except Exception as error:
            return Timed({}, {}, {party: f"raises {type(error).__name__}: {first_line(error)}"})


def _raise(error: Exception) -> None:
    raise error


def _measured(parties: RecordedParties, request: Measure) -> Measured:
    case, deadline = request.case, time.monotonic() + request.seconds
    # A first call shows which arguments are resized. The others can then have both guard bands.
    seen, outcome = Trial(parties, case, parties.rules(case)).perform(request.party)
    if outcome is None:
        return Measured(seen)
    growable = frozenset(
        name
        for name, tensor in outcome.tensors.items()
        if (tensor.shape, state_of(tensor)[1:])
        != (case.tensors[name].shape, outcome.before[name][1:])
    )
    trial, spread = Trial(parties, case, parties.rules(case, growable=growable)), None
    problems = {(each.symptom, each.of): each for each in seen.problems if each.sign}
    for runs in range(1, _RUNS_IF_NOISY + 1):
        values = portable.outputs_of(outcome.returned, outcome.gradients, outcome.tensors)
        outputs = Outputs(values, list({*parties.changed(case, outcome.tensors), *growable}))
        spread = spread or answers.Spread(outputs, list(case.tensors))
        spread.add(outputs)
        enough = runs >= _RUNS[parties.device.type] and not spread.varies
        if enough or (runs > 1 and time.monotonic() > deadline):
            break
        seen, outcome = trial.perform(request.party)
        if outcome is None:
            return Measured(seen)
        problems |= {(each.symptom, each.of): each for each in seen.problems}
    assert spread
    seen = replace(seen, problems=tuple(problems.values()))
    if spread.erratic:
        return Measured(seen, unstable=spread.erratic, erratic=True)
    facts = {"growable": sorted(growable), "dtypes": _dtypes_of(case)}
    data, noise, unstable = spread.answer(request.ulps, facts)
    Path(request.answer).write_bytes(data)
    return Measured(
        seen, tuple(spread.written), noise, unstable, False, spread.mostly_noise, growable
    )


def _dtypes_of(case: Case) -> dict[str, str]:
    return {name: case.storage(name).dtype for name in case.tensors}


class _Unanswered(Truth):
    """The trusted party gave no answer, so all that counts is how the call ends."""

    def __init__(self, parties: RecordedParties, case: Case) -> None:
        self.rules = parties.rules(case, has_derivative=True)

    def judge(self, party: str, outcome: Outcome) -> Observation:
        return Observation("returns")


class _Answered(Truth):
    def __init__(self, parties: RecordedParties, request: Check) -> None:
        self.parties, self.request, self.case = parties, request, request.case
        self.answer = _read_answer(Path(request.answer or ""))
        written = frozenset({*self.answer.header["written"], *self.case.filled})
        growable = frozenset(self.answer.header["growable"])
        self.rules = parties.rules(
            self.case, written=written, growable=growable, has_derivative=True
        )
        self._missed: list[dict[str, torch.Tensor]] = []

    def judge(self, party: str, outcome: Outcome) -> Observation:
        answer = self.answer
        values = portable.outputs_of(outcome.returned, outcome.gradients, outcome.tensors)
        if answer.header["dtypes"] != _dtypes_of(self.case):  # The answer is for the same numbers.
            values = {name: _like(each, answer.values.get(name)) for name, each in values.items()}
        filled = {name: outcome.tensors[name] for name in self.case.filled}
        outputs = Outputs(values, self.parties.changed(self.case, filled))
        errors = answer.errors(outputs)
        wrong = dict(answer.differences(outputs)) or self._wrong_in_every_run(errors)
        if wrong and self.request.excuse_to:
            Path(self.request.excuse_to).write_bytes(answers.excusing(answer, outputs))
        problems = [self._problem(name, text, values, errors) for name, text in wrong.items()]
        accepted = (each[each <= 1] for each in errors.values())
        worst = max((float(each.max()) for each in accepted if each.numel()), default=0)
        return Observation("returns", tuple(problems), error=worst)

    def _wrong_in_every_run(self, errors: dict[str, torch.Tensor]) -> dict[str, str]:
        """A race in the answer excuses other elements too, but not the same ones every time."""
        self._missed.append({name: each > 1 for name, each in errors.items()})
        if not 1 < len(self._missed) == self.request.repeats:
            return {}
        always = {name: torch.stack([run[name] for run in self._missed]).all(0) for name in errors}
        return {name: "" for name, marks in always.items() if marks.any()}

    def _problem(self, name: str, text: str, values: Json, errors: Json) -> Problem:
        found, expected = values.get(name), self.answer.values.get(name)
        is_gradient = name.startswith(portable.GRADIENT_OF)
        if name in errors:
            element = worst_element(name, found, expected, errors[name], self.answer.bounds(name))
            return wrong_values(name, element, "wrong-gradient" if is_gradient else "wrong-values")
        if name in self.case.tensors and name not in self.answer.values:
            return Problem("wrong-values", text, of=name)
        is_retyped = getattr(found, "shape", 0) == getattr(expected, "shape", 1)
        symptom: Any = "wrong-dtype" if is_retyped else "wrong-shape"
        if is_gradient or not isinstance(expected, torch.Tensor):
            symptom = "wrong-gradient" if is_gradient else "wrong-values"
        return Problem(symptom, text, of=name, form=form_of(expected))


def _like(value: Any, other: Any) -> Any:
    are_tensors = isinstance(value, torch.Tensor) and isinstance(other, torch.Tensor)
    return value.detach().to(other.dtype) if are_tensors else value
