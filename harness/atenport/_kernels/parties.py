"""In a worker: a kernel and its reference."""

import inspect
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import msgspec
import torch

from atenport._base.errors import AtenportError, first_line
from atenport._base.names import CANDIDATE
from atenport._engine.cases.model import Case
from atenport._engine.problems import NotRun, Observation, Problem
from atenport._engine.workers import callables
from atenport._engine.workers.fakes import has_fake_kernel
from atenport._engine.workers.large import filled_tensors
from atenport._engine.workers.memory import Image, Memory
from atenport._engine.workers.parties import Bound, Parties, Tensors, Truth
from atenport._engine.workers.protocol import Check, Measure, Measured, Ready, Setup, Time, Timed
from atenport._engine.workers.tensors import dtype_name, is_device_assert, synchronize
from atenport._kernels.answer import ReferenceAnswer, learn
from atenport._kernels.calling import Callables, seed, with_arguments
from atenport._kernels.compiles import watch_compiles
from atenport._kernels.guarding import rules_of, without_outs
from atenport._kernels.messages import TUNED_KINDS, Habits, Offer, Pair, Sight
from atenport._kernels.timing import time_parties
from atenport._kernels.truth import ReferenceTruth, Verdicts, digest_of, resized_by
from atenport._kernels.tuning import has_skipped_tuning, skip_tuning

_KEPT_ANSWERS = 4
_KEPT_ELEMENTS = 1 << 18  # A larger answer is kept only until the next is made.


class KernelParties(Parties):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._answers: OrderedDict[Hashable, Verdicts] = OrderedDict()
        self._compiles_until: float | None = None
        self.ready = Ready(facts=self.load())

    def load(self) -> Offer:
        return self.load_callables(msgspec.convert(self.setup.sources, Pair))

    def load_callables(self, pair: Pair) -> Offer:
        self.pair = pair
        self.callables = Callables(pair, self.device)
        in_place = pair.in_place or (self.callables.in_place and f"{pair.candidate}_")
        has_fake = has_fake_kernel(self.callables.functions[CANDIDATE])
        return Offer(in_place, self._has_out(), has_fake)

    def _has_out(self) -> bool:
        """`**kwargs` promises an out form only where the reference is known to have one."""
        candidate = self.callables.functions[CANDIDATE]
        with suppress(TypeError, ValueError):
            parameters = inspect.signature(candidate).parameters
            if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
                return "out" in parameters or bool(
                    self.pair.has_out and callables.takes_out(candidate)
                )
        stated = callables.takes_out(candidate)
        return bool(self.pair.has_out) if stated is None else stated

    def bind(self, party: str, case: Case, tensors: Tensors) -> Bound:
        call = self.callables.bound(party, case, tensors)

        def seeded() -> Any:
            seed(self.device)
            return call()

        is_plain = case.context == "plain" and not case.fake
        self._prepare_triton(case)
        return Bound(seeded if is_plain else call, op=self.callables.function(party, case))

    def _prepare_triton(self, case: Case) -> None:
        """Before each call, since the one before may have been the first to import it."""
        watch_compiles(self._compiles_until)
        skip_tuning(case.kind not in TUNED_KINDS)

    def measure(self, request: Measure) -> Measured:
        case, self._compiles_until = request.case, request.compiles_until
        self._prepare_triton(case)
        try:
            if request.known is None:
                habits = learn(self.callables, case)
            else:
                habits = msgspec.convert(request.known, Habits)
                self._require_wanted(case, habits)
            answer = self._verdicts(case, habits).answer
            own = answer.own
        except NotRun as reason:
            return Measured(reason.observation)
        except AtenportError:
            raise
        except Exception as error:
            return Measured(self._refusal(error))
        results = {
            name: (tuple(each.shape), dtype_name(each))
            for name, each in own.values.items()
            if name.startswith("result") and name not in case.tensors
            if isinstance(each, torch.Tensor) and each.layout == torch.strided
        }
        doubt = own.trace.undefined or "it gives NaN" * (answer.gives_nan and not habits.gives_nan)
        largest = max(own.trace.largest, case.numel)
        on_cpu = frozenset(n for n in results if own.values[n].device.type != self.device.type)
        digest = digest_of(own.values)
        sight = Sight(
            habits, results, largest, answer.seconds, digest, doubt, on_cpu, has_skipped_tuning()
        )
        written = tuple(sorted(own.written))
        return Measured(Observation("returns"), written, resized=resized_by(answer), facts=sight)

    def _refusal(self, error: Exception) -> Observation:
        message = f"{type(error).__name__}: {first_line(error)}"
        try:
            synchronize(self.device)
        except RuntimeError as fault:
            if is_device_assert(fault):  # A GPU's way to refuse a value.
                return Observation("raises", message=first_line(fault), asserted=True)
            return Observation("dies", (Problem("crash", first_line(fault)),))
        return Observation("raises", message=message)

    def _require_wanted(self, case: Case, habits: Habits) -> None:
        if self.setup.where:
            rules = rules_of(case, habits.written)
            if case.is_chunked:
                tensors = filled_tensors(case, rules, self.device)
            else:
                images = [Image(case, index, rules, 0) for index in range(len(case.storages))]
                tensors = Memory(case, images, rules, self.device).tensors
            with_arguments(self.require_wanted, without_outs(case), tensors)()

    def _verdicts(self, case: Case, habits: Habits) -> Verdicts:
        key = _values_key(case)
        if key not in self._answers:
            kept = [k for k, v in self._answers.items() if v.answer.case.numel <= _KEPT_ELEMENTS]
            self._answers = OrderedDict((k, self._answers[k]) for k in kept[-_KEPT_ANSWERS:])
            self._answers[key] = Verdicts(ReferenceAnswer(self.callables, case, habits))
        self._answers.move_to_end(key)
        return self._answers[key]

    def truth_of(self, request: Check) -> Truth:
        self._compiles_until = request.compiles_until
        self._prepare_triton(request.case)
        verdicts = self._verdicts(request.case, msgspec.convert(request.known, Habits))
        return ReferenceTruth(request.case, verdicts, self.pair.is_self_check)

    def time(self, request: Time) -> Timed:
        watch_compiles(None)
        skip_tuning(False)
        return time_parties(self.callables, request)


def _values_key(case: Case) -> Hashable:
    """Equal for cases that give the reference the same numbers."""
    tensors = []
    for name, view in without_outs(case).tensors.items():
        storage, users = case.storage(name), case.users[view.storage]
        overlaps = (view, *users) if view.is_expanded or len(users) > 1 else (view.conj, view.neg)
        tensors.append((name, view.shape, storage.dtype, storage.seed, storage.fill, overlaps))
    wanted = case.backward and case.backward.inputs
    numbers = tuple(sorted(case.numbers.items()))
    return case.recording, tuple(tensors), numbers, wanted, tuple(case.copies)


load = KernelParties
