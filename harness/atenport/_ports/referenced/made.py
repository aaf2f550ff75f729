"""In a worker: a large call that a function of reference.py makes on the device.

It is too large to be stored, or to get a tolerance from disturbed runs of the reference.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from atenport._base.errors import UsageError, described, first_line
from atenport._base.names import COMPILED, LIMIT, REFERENCE, Form
from atenport._base.numbers import parse_number
from atenport._engine.problems import NotRun, Observation, Problem
from atenport._engine.recordings import portable
from atenport._engine.results import size_of
from atenport._engine.rules import Rules
from atenport._engine.symptoms import DESCRIPTIONS
from atenport._engine.workers import callables
from atenport._engine.workers.callables import Function
from atenport._engine.workers.clock import Clock, Thunk
from atenport._engine.workers.limit import memory_limit
from atenport._engine.workers.observe import require_room
from atenport._engine.workers.parties import Outcome, Truth
from atenport._engine.workers.protocol import Time, Timed
from atenport._engine.workers.tensors import synchronize
from atenport._kernels.arithmetic import is_inexact, widest
from atenport._kernels.call import ExampleCall
from atenport._kernels.storing import as_examples
from atenport._ports.referenced.messages import Making

_PIECE = 1 << 24  # Elements that are compared at a time.


class MadeCall(Truth):
    def __init__(
        self, making: Making, device: torch.device, function_of: Callable[[str, Form], Function]
    ) -> None:
        self.making, self.device, self.function_of = making, device, function_of
        self.rules = Rules(contents=NotImplemented)  # Its case has no storage.
        self.own = vars(callables.module_at(making.file))

    @cached_property
    def call(self) -> ExampleCall:
        making = self.making
        dtype = getattr(torch, making.dtype)
        if making.example not in self.own:
            raise UsageError(f"{making.file} has no function {making.example}.")
        if making.is_huge:
            # An input and a result, and the reference's result if that is what judges.
            tensors = 2 if f"{making.op}_verify" in self.own else 3
            require_room(self.device, tensors * making.numel * dtype.itemsize, planned=True)
        numbers = {name: parse_number(text) for name, text in making.args.items()}
        torch.manual_seed(0)
        try:
            with self.device:
                [call] = as_examples([self.own[making.example](making.shape, dtype, **numbers)])
        except torch.OutOfMemoryError as lack:
            raise NotRun(f"not enough memory: {first_line(lack)}", planned=True) from None
        except Exception as error:
            raise UsageError(f"{making.file}: {making.example} raises {described(error)}") from None
        return call

    @cached_property
    def written(self) -> list[torch.Tensor]:
        """What the in-place or out form writes."""
        if self.making.form == "in-place":
            return [self.call.args[0].clone()]
        if self.making.form == "out":
            return [torch.empty_like(each) for each in self._results_of_the_reference(self.call)]
        return []

    def bound(self, party: str) -> Thunk:
        args, kwargs, written = self.call.args, self.call.kwargs, self.written
        if party == COMPILED:
            eager = partial(self.function_of(REFERENCE, "functional"), *args, **kwargs)
            torch.compiler.reset()
            # Not every form can be traced. The compiler fuses these copies away.
            return torch.compile(lambda: _copied_into(written, eager()), dynamic=False)
        if self.making.form == "in-place":
            args = (*written, *args[1:])
        elif self.making.form == "out":
            kwargs = kwargs | {"out": written[0] if len(written) == 1 else tuple(written)}
        return partial(self.function_of(party, self.making.form), *args, **kwargs)

    def judge(self, party: str, outcome: Outcome) -> Observation:
        problems = self._problems(self.written or tree_leaves(outcome.returned))
        return Observation("returns", tuple(problems))

    def time(self, request: Time) -> Timed:
        making, subject = self.making, request.parties[0]
        _ = self.call  # A fault in making it is no party's.
        changed = self.written * (making.form == "in-place")
        clock = Clock(self.device, changed, size_of(making.numel) == "tiny")
        calls, problems = {}, {}
        for party in (party for party in request.parties if party != LIMIT):
            try:
                call = self.bound(party)
                clock.reset()
                call()
                synchronize(self.device)
                calls[party] = call
            except Exception as error:
                problems[party] = f"raises {type(error).__name__}: {first_line(error)}"
        if subject not in calls:
            return Timed({}, {}, problems, "refuses" if len(calls) else None)
        host = clock.host_seconds(calls, counts_host=False)
        read, written = self._bytes_moved(tree_leaves(calls[subject]()))
        if LIMIT in request.parties:
            calls[LIMIT], scale = memory_limit(
                clock, read, written, making.form, request.stream_library
            )
        samples = clock.rounds(calls, request)
        if LIMIT in samples:
            samples[LIMIT] = [seconds * scale for seconds in samples[LIMIT]]
        clock.reset()
        for problem in self.judge(subject, Outcome(calls[subject](), {}, {})).problems:
            problems[subject] = f"{DESCRIPTIONS[problem.symptom]}: {problem.detail}"
            del samples[subject]
            return Timed(samples, host, problems, problem.symptom, read + written)
        return Timed(samples, host, problems, bytes=read + written)

    def _bytes_moved(self, results: list[Any]) -> tuple[int, int]:
        if own := self.own.get(f"{self.making.op}_bytes_moved"):
            read, written = own(*self.call.args, **self.call.kwargs)
            return int(read), int(written)
        return _bytes_of(tree_leaves((self.call.args, self.call.kwargs))), _bytes_of(results)

    def _problems(self, results: list[Any]) -> Iterator[Problem]:
        call = self.call
        try:
            if verify := self.own.get(f"{self.making.op}_verify"):
                verify(results, *call.args, **call.kwargs)
            else:
                self._compare(results)
        except AssertionError as error:
            yield Problem("wrong-values", " ".join(str(error).split()) or "an assertion fails")

    def _compare(self, results: list[Any]) -> None:
        call = self.call
        if not self.making.is_huge:
            call = ExampleCall(*tree_map_only(torch.Tensor, _widened, (call.args, call.kwargs)))
        expected = self._results_of_the_reference(call)
        if [each.shape for each in results] != [each.shape for each in expected]:
            raise AssertionError("the results do not have the reference's shapes")
        for number, pair in enumerate(zip(results, expected, strict=True)):
            for found, right in zip(*(x.reshape(-1).split(_PIECE) for x in pair), strict=True):
                if wrong := int(_are_apart(found, right).sum()):
                    raise AssertionError(f"{wrong} of {len(found)} in result {number} are wrong")

    def _results_of_the_reference(self, call: ExampleCall) -> list[torch.Tensor]:
        return tree_leaves(self.function_of(REFERENCE, "functional")(*call.args, **call.kwargs))


def _copied_into(targets: Sequence[torch.Tensor], results: Any) -> Any:
    pairs = zip(targets, tree_leaves(results), strict=False)
    return [target.copy_(result) for target, result in pairs] or results


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(widest(tensor)) if is_inexact(tensor) else tensor


def _are_apart(found: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """By more than some ulps of an element and of a typical one, since terms may cancel."""
    if not is_inexact(found):
        return found != right
    # A half type is rounded a few times. The others also hold the errors of long sums.
    relative = torch.finfo(found.dtype).eps * (2 if found.itemsize == 2 else 256)
    sizes = _widened(right).abs().nan_to_num(0, 0)
    return portable.distance(_widened(found), _widened(right)) > relative * (sizes + sizes.mean())


def _bytes_of(values: list[Any]) -> int:
    tensors = (each for each in values if isinstance(each, torch.Tensor))
    return sum(min(each.nbytes, each.untyped_storage().nbytes()) for each in tensors)
