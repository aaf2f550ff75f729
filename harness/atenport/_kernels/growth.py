"""Foresees what a longer call will cost. Attention's memory, say, grows with the square."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from atenport._engine.cases.model import Case
from atenport._kernels.tester import Ending, Tester
from atenport._kernels.ties import Tie, resized

_OVERHEAD = 0.01  # Seconds of a case that do not grow with it.
_REFERENCE_SHARE = 4  # The reference's time is foreseen less surely, so it gets more room.
_LONG_BLOCK, _MOST_COMPILE_SECONDS = 1024, 8


class _Point(NamedTuple):
    size: int
    elements: int  # Of the reference's largest tensor.
    seconds: float
    reference_seconds: float  # Or 0 if it may have compiled.
    case: Case


class Growth:
    def __init__(self, tester: Tester, tie: Tie, most_elements: int, most_seconds: float) -> None:
        self._tester, self._tie, self._points = tester, tie, list[_Point]()
        self._most_elements, self._most_seconds = most_elements, most_seconds

    def check(self, kind: str, case: Case) -> Ending:
        ending = self._tester.check(kind, case)
        if (sight := self._tester.door.sight(case)) and (size := self._tie.size_in(case)):
            seconds = self._tester.seconds_of(case)
            reference_seconds = 0 if sight.habits.is_opaque else sight.seconds
            self._points.append(_Point(size, sight.largest, seconds, reference_seconds, case))
        return ending

    def allows(self, case: Case) -> bool:
        size = self._tie.size_in(case)
        if case.numel > self._most_elements or not self._points:
            return case.numel <= self._most_elements
        last = max(self._points, key=lambda point: point.size)
        factor: float = max(size / last.size, 1) ** self._power(last)
        if last.elements * factor > self._most_elements:
            return False
        if self._reference_seconds_at(size, last) > _REFERENCE_SHARE * self._most_seconds:
            return False
        if (last.seconds - _OVERHEAD) * factor > self._most_seconds:  # It may have compiled.
            start = time.monotonic()
            self._tester.try_out(last.case)
            return (time.monotonic() - start - _OVERHEAD) * factor <= self._most_seconds
        return True

    def may_compile_for_long(self, case: Case) -> bool:
        """A kernel whose block is as long as a dim takes at least that much longer to compile."""
        size, longest = self._tie.size_in(case), max((p.size for p in self._points), default=0)
        near = (p for p in self._points if p.size >= max(longest // 2, _LONG_BLOCK))
        return any(p.seconds * size / p.size > _MOST_COMPILE_SECONDS for p in near)

    def _reference_seconds_at(self, size: int, last: _Point) -> float:
        """Its work may grow with the square though its memory does not. A second try of a case
        would not show that, since its answer is kept."""
        before = self._well_before(last)
        if not (before and before.reference_seconds):
            return 0
        # The least of similar sizes, since a busy machine stalls some.
        seconds = min(p.reference_seconds for p in self._points if 1.5 * p.size > last.size)
        power = math.log(seconds / before.reference_seconds, last.size / before.size)
        return float(seconds * max(size / last.size, 1) ** min(power, 2))

    def _well_before(self, last: _Point) -> _Point | None:
        shorter = [point for point in self._points if 1.5 * point.size <= last.size]
        return max(shorter, key=lambda point: point.size, default=None)

    def _power(self, last: _Point) -> float:
        if not (before := self._well_before(last)):
            return 1
        return max(
            math.log(max(last.elements, 1) / max(before.elements, 1), last.size / before.size), 1
        )


def grown(case: Case, tie: Tie, elements: int) -> Iterator[Case]:
    """With at least so many elements: just over, and at a power of two."""
    size = tie.size_in(case)
    # Only the tensors that have this dim can grow, and one that has it twice grows faster.
    once, twice = (resized(case, tie, n * size) for n in (1, 2))
    name = max((name for name, _ in tie.dims), key=lambda name: twice.tensors[name].numel)
    before, after = (max(each.tensors[name].numel, 1) for each in (once, twice))
    wanted = math.ceil(size * (elements / before) ** (1 / max(math.log2(after / before), 1)))
    yield resized(case, tie, -(-wanted // tie.step) * tie.step)
    yield resized(case, tie, 1 << round(math.log2(wanted)))
