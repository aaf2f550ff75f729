"""Checks a call at other sizes, as far as the kernel serves them and the clock allows."""

import itertools
import math
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from atenport._engine.cases.model import Case
from atenport._kernels import kinds
from atenport._kernels.examples import stored_example
from atenport._kernels.growth import Growth, grown
from atenport._kernels.messages import DIGESTED
from atenport._kernels.tester import Tester
from atenport._kernels.ties import WIDE, DimSurvey, Tie, resized

# Either side of vector widths, blocks, the thread grain and the grid's limit. Some are multiples
# of 16 and no power of two, for kernels that serve nothing less. Each has a brief list beside it.
SHORT = (
    (33, 1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 48, 63, 64, 65, 100, 127, 128, 129, 0),
    (33, 1, 8, 17, 0),
)
LONG = (
    (255, 256, 257, 513, 1023, 1024, 1025, 1040, 2049, 4096, 4097, 8208, 32769, 65536, 65537),
    (257, 1025, 4096, 4097, 65537),
)
DIFFERENTIATED = (1, 2, 17, 48, 64, 129, 1025, 1040, 4096, 0), (1, 17, 1025, 0)
_LARGEST = 2**22 + 2**13
_LATE = "further sizes, for lack of time; level full tries them"

Ladder = tuple[tuple[int, ...], tuple[int, ...]]
Companions = Callable[[Case, int], Iterable[Case]]


class Sizes:
    def __init__(self, tester: Tester, survey: DimSurvey, is_whole: bool) -> None:
        self.tester, self.survey, self.is_whole = tester, survey, is_whole
        self.ties = [tie for tie in survey.ties if not tie.is_coarse]
        self._thin: dict[tuple[str, str], Case] = {}

    def odd(self, case: Case) -> Case:
        """No size is round, and no two are equal, as far as the kernel gets that right."""
        taken = {0, 1}
        for tie in self.ties:
            size = max(tie.size_in(case) // tie.step, 9 * tie.is_innermost(case))
            size = next(n for n in itertools.count(size | 1, 2) if n not in taken)
            other = resized(case, tie, size * tie.step)
            if self.tester.check("tails", other, decides=True) == "passed":
                case = other
                taken.add(size)
        return case

    def climb(
        self,
        kind: str,
        case: Case,
        ladder: Ladder,
        companions: Companions | None = None,
        every_size: bool = False,
    ) -> None:
        """One dim after another. A size that passes brings its `companions`.

        `every_size` follows the brief list with the whole one, as far as the clock allows."""
        ties = self.survey.ties if ladder is SHORT else self.ties
        for tie in filter(self._gets_every_size, ties) if every_size else ties:
            growth = Growth(self.tester, tie, most_elements=1 << 23, most_seconds=1)
            for size in ladder[0] if every_size else ladder[1]:
                if self.tester.is_late and (every_size or ladder is not SHORT):
                    self.tester.leave_out(_LATE)
                    return
                base = self._thinned(case, tie) if size > 64 else case
                sized = resized(base, tie, size * tie.step)
                is_slow = self.tester.is_hurried and growth.may_compile_for_long(sized)
                if is_slow or not growth.allows(sized):
                    if every_size or not self._gets_every_size(tie):  # Or smaller steps follow.
                        self._leave_out(f"the longest sizes of {tie}")
                    break
                ending = growth.check(kind, sized)
                if ending == "invalid" and size == 0:
                    self.tester.check_all(kind, self._without_indices(sized))
                if ending == "failed":  # Longer ones would repeat it, at more cost.
                    break
                if ending == "passed" and companions:
                    self.tester.check_all(kind, companions(sized, size))

    def _without_indices(self, case: Case) -> Iterable[Case]:
        """A dim can be empty only if nothing indexes it."""
        integers = stored_example(case.recording).integers
        for tie in self.ties:
            if tie.size_in(case) and any(name in integers for name, _ in tie.dims):
                yield resized(case, tie, 0)

    def _leave_out(self, what: str) -> None:
        if self.is_whole:
            self.tester.leave_out(f"{what}, which would take too much time or memory")

    def _gets_every_size(self, tie: Tie) -> bool:
        """Kernels seldom tile the leading dims of a tensor that has many."""
        views = self.survey.small.tensors
        is_batch = all(axis < len(views[name].shape) - 2 for name, axis in tie.dims)
        return self.is_whole and not (tie.is_coarse or (is_batch and len(self.ties) > 3))

    def _thinned(self, case: Case, kept: Tie) -> Case:
        """The other dims are as short as the kernel lets them be."""
        thin = replace(case, backward=None)
        if (key := (thin.id, str(kept))) not in self._thin:
            for tie in (tie for tie in self.ties if tie is not kept):
                sizes = [n * tie.step for n in (3, 4, 16) if n * tie.step < tie.size_in(thin)]
                thin = self._first_served(thin, tie, sizes)
            self._thin[key] = thin
        return replace(self._thin[key], backward=case.backward)

    def _first_served(self, case: Case, tie: Tie, sizes: list[int]) -> Case:
        cases = (resized(case, tie, size) for size in sizes)
        return next(filter(self.tester.serves, cases), case)

    @property
    def _outermost(self) -> Tie | None:
        return min(self.ties, key=lambda tie: tie.is_innermost(self.survey.small), default=None)

    def _with_usual_rows(self, case: Case) -> Case:
        inners = [t for t in self.ties if t is not self._outermost and t.is_innermost(case)]
        for inner in inners[:1]:
            sizes = [size * inner.step for size in (1024, 128) if size > inner.size_in(case)]
            case = self._first_served(case, inner, sizes)
        return case

    def huge(self, case: Case) -> None:
        """Copies of a call, one after another, of which the last starts past 2^31 elements.

        No reference could judge all that. But where it treats each row alone, the last copy's
        answer is that of the call itself."""
        firsts = [tie for tie in self.survey.ties if all(axis == 0 for _, axis in tie.dims)]
        for one, tie in itertools.product((self._with_usual_rows(case), case), firsts):
            names = [name for name, _ in tie.dims]
            count = WIDE // max(one.tensors[name].numel for name in names) + 2
            stacked = replace(one, copies=dict.fromkeys(names, count), calls=1)
            if self._have_one_answer(one, stacked):
                self.tester.check("huge", stacked)
                return
        self.tester.row.miss("level huge, which needs a first dim whose rows are independent")

    def _have_one_answer(self, case: Case, other: Case) -> bool:
        first, second = map(self.tester.door.sight, (case, other))
        if not (first and second) or first.habits.written:
            return False
        is_digested = all(math.prod(shape) <= DIGESTED for shape, _ in first.results.values())
        return is_digested and (first.results, first.digest) == (second.results, second.digest)

    def largest(self, case: Case) -> None:
        """Rows of a usual length, and enough of them to need every block of a device."""
        if not (outer := self._outermost):
            return
        case = self._with_usual_rows(case)
        growth = Growth(self.tester, outer, most_elements=3 << 22, most_seconds=4)
        for goal in (_LARGEST >> 8, _LARGEST >> 4, _LARGEST):
            for sized in grown(case, outer, goal):
                if not growth.allows(sized):
                    self._leave_out("the largest calls")
                    return
                if (ending := growth.check("sizes", sized)) == "failed":
                    return
                if ending == "passed":
                    if goal == _LARGEST >> 4:
                        self.tester.check("repeats", replace(sized, poison=1))
                    break

    def with_a_larger_batch(self, given: Case, elements: int) -> Case | None:
        """For a benchmark."""
        if not (outer := self._outermost):
            return None
        growth, case = Growth(self.tester, outer, 4 * elements, most_seconds=60), None
        for goal in (elements >> 8, elements >> 4, elements):
            allowed = filter(growth.allows, grown(kinds.separate(given), outer, goal))
            case = next((c for c in allowed if growth.check("benchmark", c) == "passed"), None)
        return case
