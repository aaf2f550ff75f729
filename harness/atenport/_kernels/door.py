"""The door for a kernel and its reference, which share a worker. The reference goes first, and the
kernel gets only the calls that it served."""

import itertools
import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from atenport._base.names import CANDIDATE, REFERENCE
from atenport._engine.cases import layouts
from atenport._engine.cases.edits import moved, with_views
from atenport._engine.cases.model import Case, Storage, View
from atenport._engine.cases.traits import plain_traits
from atenport._engine.cases.variations import reshaped, retyped
from atenport._engine.coverage import GRADIENTS
from atenport._engine.door import Door, Failure, Judgement
from atenport._engine.problems import Observation, Problem
from atenport._engine.script import Staging, loading
from atenport._engine.workers.process import START_SECONDS
from atenport._engine.workers.protocol import Check, Measure, Measured
from atenport._engine.workers.session import Session
from atenport._kernels.examples import OUT, outs_of, stored_example
from atenport._kernels.guarding import rules_of, without_outs
from atenport._kernels.messages import TUNED_KINDS, Habits, Offer, Pair, Sight
from atenport._kernels.ties import Tie, resized, tied_numbers
from atenport._kernels.values import has_new_repeats

PROVES_NOTHING = "calls that are so ill-conditioned that zeros would pass"
_SLOW_TO_COMPILE = "calls that Triton did not compile within the timeout"
_REPEATS = 5  # To look for a race.
_JUDGING_RUNS = 150  # A worker may spend as long on the tolerance as on this many plain runs.
_UNPOISONED = 2


def _outline_of(case: Case) -> tuple[object, ...]:
    shapes = (view.shape for view in case.tensors.values())
    return case.recording, case.overload, *shapes, *case.numbers.items()


class KernelDoor(Door):
    subject = CANDIDATE
    owns_sizes = True

    def __init__(self, session: Session, pair: Pair, strict: bool, timeout: float) -> None:
        self.session, self.pair, self.strict, self.timeout = session, pair, strict, timeout
        self.device, self.dtype = session.setup.device, stored_example(pair.examples[0]).dtype
        self.has_samples = stored_example(pair.examples[0]).outline.is_sample
        session.start()
        self.offer = msgspec.convert(session.ready.facts, Offer)
        self.habits: dict[str, Habits] = {}  # By example.
        self.ties: dict[str, list[Tie]] = {}
        self.compiles_until: float | None = None
        self.has_tuner = False
        self._was_untuned = False  # The last call skipped tuning, if the kernel has any.
        self._failed: set[str] = set()
        self._measured: dict[str, tuple[Case, Measured]] = {}
        self._first_empty: dict[tuple[object, ...], Measured] = {}  # By outline.
        self._fails_later = False  # The last failure was one of a later call.
        self.differentiates = False
        self._refused: set[str] = set()
        self._refusals: dict[tuple[str, str], str] = {}

    def refused_by_the_reference(self) -> dict[str, Case]:
        """One of the calls so far for each message that it raised."""
        return {
            re.sub(r"\d+", "", measured.seen.message): case
            for case, measured in reversed(self._measured.values())
            if measured.seen.outcome == "raises" and not (case.backward or measured.seen.asserted)
        }

    def given(self, name: str) -> Case:
        """An example as a case."""
        return replace(stored_example(name).given, op=self.session.setup.name)

    def learn(self, name: str) -> Observation:
        """How the reference takes an example. Its first call may compile."""
        measured = self.session.measure(Measure(self.given(name), REFERENCE), START_SECONDS)
        if measured.facts:
            self.habits[name] = msgspec.convert(measured.facts, Sight).habits
        return measured.seen

    def measured(self, case: Case) -> Measured:
        key = replace(case, kind="").id
        if key not in self._measured:
            self._measured[key] = case, self._fatal_twin(case) or self._measure(case)
        return self._measured[key][1]

    def _measure(self, case: Case) -> Measured:
        habits, until = self.habits[case.recording], self._last_compile_for(case)
        request = Measure(case, REFERENCE, known=habits, compiles_until=until)
        measured = self.session.measure(request, self.timeout * (3 + case.numel / 2**22))
        sight = measured.facts and msgspec.convert(measured.facts, Sight)
        self.has_tuner |= bool(sight and sight.skipped_tuning)
        if not all(view.numel for view in case.tensors.values()):
            self._first_empty.setdefault(_outline_of(case), measured)
        return replace(measured, facts=sight)

    def _fatal_twin(self, case: Case) -> Measured | None:
        """No index fits an empty dim in any dtype or layout, and each try would cost a worker."""
        if not (first := self._first_empty.get(_outline_of(case))):
            return None
        dies = first.seen.outcome == "dies" and not self.pair.is_self_check
        return first if dies or first.seen.asserted else None

    def _last_compile_for(self, case: Case) -> float | None:
        """There is always time for an example, and to confirm a failure."""
        is_example = self.is_given(case) and case.kind != "tuned"
        is_needed = is_example or replace(case, kind="").id in self._failed
        return None if is_needed else self.compiles_until

    def sight(self, case: Case) -> Sight | None:
        """None unless the reference serves the case, and it lies within its domain."""
        # An opaque reference cannot say that two writes to one place are undefined.
        if self.habits[case.recording].is_opaque and self._repeats_an_index(case):
            return None
        sight: Sight | None = self.measured(case).facts
        return sight if sight and (not sight.doubt or self.is_given(case)) else None

    def _repeats_an_index(self, case: Case) -> bool:
        return any(has_new_repeats(case, n) for n in stored_example(case.recording).integers)

    def is_given(self, case: Case) -> bool:
        given = self.given(case.recording)
        return (
            replace(case, kind=given.kind, poison=given.poison, calls=given.calls, backward=None)
            == given
        )

    def attempt(self, case: Case, seconds: float) -> Judgement:
        theirs, sight = self.measured(case).seen, self.sight(case)
        if theirs.outcome == "dies" and self.pair.is_self_check:
            self._measured.pop(replace(case, kind="").id)  # A fresh worker has to confirm it.
            return Judgement({self.subject: theirs}, [Failure(self.subject, theirs.problems[0])])
        if not sight or not self._fits_its_form(case, sight):
            why = theirs.message if not theirs.ran else "the reference does not serve the call"
            return Judgement({self.subject: Observation("not-covered", message=why)})
        repeats = _REPEATS if case.kind == "repeats" else 1
        if case.kind in TUNED_KINDS and self.has_tuner and self._was_untuned:
            self.retire()  # A library may have kept the untuned kernel for this call.
        self._was_untuned = case.kind not in TUNED_KINDS
        request = Check(case, (self.subject,), repeats=repeats, known=sight.habits)
        request = replace(request, compiles_until=self._last_compile_for(case))
        seconds = repeats * (seconds + _JUDGING_RUNS * sight.seconds)
        seen = self.session.check(request, seconds * (10 if case.copies else 1))[self.subject]
        if any(each.sign == "compiling" for each in seen.problems):
            seen = self._after_a_long_compile(request)
        if case.copies and seen.lacks_memory:
            seen = Observation("not-run", message="level huge needs more free memory")
        if seen.outcome == "dies":
            seen = replace(seen, was_first_call=True)  # Any new shape may have to be compiled.
        if seen.shows("out-of-bounds"):  # It may have damaged the worker.
            self.retire()
        return self._judgement(case, seen)

    def _after_a_long_compile(self, request: Check) -> Observation:
        """Only an example is worth waiting for."""
        if self.is_given(request.case):
            return self.session.check(request, START_SECONDS)[self.subject]
        return Observation("not-covered", message=_SLOW_TO_COMPILE)

    def _fits_its_form(self, case: Case, sight: Sight) -> bool:
        names = outs_of(case.tensors) or list(case.tensors)[: case.overload == "in-place"]
        forms = [(case.tensors[name].shape, case.storage(name).dtype) for name in names]
        return not names or forms == list(sight.results.values())

    def _judgement(self, case: Case, seen: Observation) -> Judgement:
        refusals = [p for p in seen.problems if p.symptom == "refuses" or p.sign == "capture"]
        if refusals and not seen.lacks_memory:
            self._refused.add(replace(case, kind="").id)
        if refusals and self._may_refuse(case, seen):
            # Torch's own ops may write a part of their output before they raise.
            faults = tuple(
                p for p in seen.problems if p not in refusals and p.symptom != "writes-then-refuses"
            )
            seen = (
                replace(seen, problems=faults)
                if faults
                else self._uncovered(case, seen, refusals[0])
            )
        self.differentiates |= bool(case.backward) and seen.outcome == "returns"
        if seen.lacks == GRADIENTS and self.differentiates:  # So it is this call that it refuses.
            first = self._refusals.setdefault((case.kind, seen.lacks), seen.message)
            seen = Observation("not-covered", message=f"the gradients of some calls: {first}")
        if seen.proves_nothing and not seen.problems:
            idle = Observation(
                "not-covered", message=seen.notes[-1] if seen.notes else PROVES_NOTHING
            )
            return Judgement({self.subject: idle})
        for problem in seen.problems[:1]:
            self._failed.add(replace(case, kind="").id)
            self._fails_later = problem.sign == "later-call" or problem.symptom == "reuses-result"
        failures = [Failure(self.subject, problem) for problem in seen.problems]
        return Judgement({self.subject: seen}, failures, set(seen.notes))

    def has_refused(self, case: Case) -> bool:
        return replace(case, kind="").id in self._refused

    def _may_refuse(self, case: Case, seen: Observation) -> bool:
        example = stored_example(case.recording)
        was_shown = self.is_given(case) and not self.has_samples
        if backward := case.backward:
            asked = set(example.wants_gradients) & set(example.arguments)
            was_shown &= bool(asked) and backward.layout == "contiguous"
        return not (self.strict or was_shown or seen.lacks_memory)

    def _uncovered(self, case: Case, seen: Observation, refusal: Problem) -> Observation:
        """Refusals of one kind are counted together, since their messages may differ in a size."""
        kind = "backward" if seen.in_backward and case.kind == "gradients" else case.kind
        first = self._refusals.setdefault((kind, seen.error_class), refusal.detail)
        return Observation("not-covered", message=f"the kernel refuses {kind} cases: {first}")

    def rivals_in(self, case: Case) -> tuple[str, ...]:
        """The parties that also make this call, beside the subject and its reference."""
        return ()

    def retire(self) -> None:
        self.session.retire()

    def form(self, case: Case) -> str:
        return case.overload

    def traits(self, case: Case) -> frozenset[str]:
        example = stored_example(case.recording)
        written = rules_of(case, self.habits[case.recording].written).written
        holding = {
            "poisoned": case.poison != _UNPOISONED,
            "aliased": len(set(case.tensors.values())) < len(case.tensors),
            "other-argument": case.numbers.keys()
            - tied_numbers(example, self.ties.get(case.recording, [])),
            "untied": any(
                tie.is_coarse and not tie.holds_in(case)
                for tie in self.ties.get(case.recording, [])
            ),
            "other-values": any(storage.seed for storage in case.storages),
            "repeated-indices": self._repeats_an_index(case),
        }
        own = (trait for trait, holds in holding.items() if holds)
        plain = plain_traits(case, case.tensors, written, outs_of(case.tensors))
        return frozenset(itertools.chain(plain, own)) - {"batched", "zero-dim"}  # No rank changes.

    def simpler(self, case: Case) -> Iterator[Case]:
        example, ties = stored_example(case.recording), self.ties.get(case.recording, [])
        # Later calls get memory as malloc leaves it, which may show the fault as poison does.
        calls = case.calls if self._fails_later else 1
        yield replace(case, poison=_UNPOISONED, calls=calls)
        if case.copies:  # Fewer rows would not reach as far.
            return
        yield replace(case, storages=tuple(replace(each, seed=0) for each in case.storages))
        yield without_outs(case)
        tied = tied_numbers(example, ties)
        yield replace(
            case, numbers={name: text for name, text in case.numbers.items() if name in tied}
        )
        if any(len(names) > 1 for names in case.users.values()):
            yield reshaped(case, {name: view.shape for name, view in case.tensors.items()})
        if (dtype := example.dtype_in(case)) != example.dtype:
            names = [name for name in case.tensors if case.storage(name).dtype == dtype]
            yield retyped(case, names, example.dtype)
        for tie in sorted(ties, key=lambda tie: -tie.size_in(case)):
            size = tie.size_in(case) // tie.step
            lower = (size - (size >> shift) for shift in range(1, size.bit_length()))
            for smaller in (n for n in dict.fromkeys((1, 2, 3, 5, 17, 33, *lower)) if n < size):
                if new := self._resized(case, tie, smaller * tie.step):
                    yield new

    def _resized(self, case: Case, tie: Tie, size: int) -> Case | None:
        if case.overload != "out":
            return resized(case, tie, size)
        if not (new := self.with_outs(resized(without_outs(case), tie, size))):
            return None
        for name in outs_of(new.tensors):
            old, shape = case.tensors.get(name), new.tensors[name].shape
            if old and len(old.shape) == len(shape):
                step = 1 if old.is_dense else 2
                strides = layouts.tight_strides(replace(old, shape=shape), step)
                new = moved(new, name, shape, strides, old.offset)
        return new

    def with_outs(self, case: Case) -> Case | None:
        """The same call in its out form, with contiguous tensors for the results."""
        sight = self.sight(case)
        if not sight or not sight.results or "out" in case.tensors:
            return None
        views, storages = dict(case.tensors), list[Storage]()
        for name, (shape, dtype) in sight.results.items():
            place = len(case.storages) + len(storages)
            views[name.replace("result", OUT, 1)] = View(place, shape, *layouts.contiguous(shape))
            storages.append(Storage(dtype, 0, 0, on_cpu=name in sight.left_on_cpu))
        return replace(with_views(case, views, tuple(storages)), overload="out")

    def staging(self, case: Case, party: str) -> Staging:
        example, measured = stored_example(case.recording), self.measured(case)
        written = frozenset(measured.written) | self.habits[case.recording].written
        preparation = filter(
            None, [example.preparation(case, party, self.device), "torch.manual_seed(0)"]
        )
        return Staging(
            self.device,
            rules_of(case, written, measured.resized),
            list(self.loading(case, party)),
            example.call(case, party),
            tuple(preparation),
            sanitized=self.session.setup.sanitized,
        )

    def loading(self, case: Case, party: str) -> Iterator[str]:
        """The lines of a script that make `kernel` this party's function."""
        is_in_place = case.overload == "in-place"
        return loading((self.offer.in_place if is_in_place else None) or self.pair.candidate)
