"""Derives an example's cases and checks them, the likeliest faults first.

The plan adapts as it goes: the reference says which calls are valid, the kernel which sizes it
serves, and the clock how large a call can get.
"""

import itertools
import random
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Literal, NamedTuple

from msgspec.structs import replace

from atenport._base.dtypes import DTYPES, HALF_TYPES
from atenport._engine.cases import layouts, variations
from atenport._engine.cases.model import Case, Fill, Gradients
from atenport._engine.cases.variations import Cases, Roles, relaid, retyped
from atenport._engine.coverage import GRADIENTS
from atenport._kernels import kinds
from atenport._kernels.examples import is_float, stored_example
from atenport._kernels.growth import Growth, grown
from atenport._kernels.guarding import rules_of
from atenport._kernels.kinds import filled
from atenport._kernels.tester import Tester
from atenport._kernels.ties import Survey, Tie, resized, tied_numbers
from atenport._kernels.values import model_of

Depth = Literal["glance", "brief", "whole"]

# Either side of vector widths, blocks, the thread grain and the grid's limit. Some are multiples
# of 16 and no power of two, for kernels that serve nothing less.
_SHORT = (33, 1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 48, 63, 64, 65, 100, 127, 128, 129, 0)
_LONG = (255, 256, 257, 513, 1023, 1024, 1025, 1040, 2049, 4096, 4097, 8208, 32769, 65536, 65537)
_BRIEFLY_SHORT, _BRIEFLY_LONG = (33, 1, 8, 17, 0), (257, 1025, 4097, 65537)
_DECISIVE = (17, 33, 65, 129, 257, 1025, 1040, 4097, 65537)
_DIFFERENTIATED = (1, 2, 17, 48, 64, 129, 1025, 1040, 4096)
_OTHER_FILLS: dict[int, tuple[Fill, ...]] = {
    129: ("tied", "signed"),
    1024: ("masked", "close"),
    1025: ("masked", "below-zero", "tied", "first-decides"),
    4096: ("positive",),
}
_LARGEST = 2**22 + 2**13


class PlanStep(NamedTuple):
    number: int
    total: int
    name: str
    take: Callable[[], object]


class Plan:
    def __init__(self, tester: Tester, name: str, depth: Depth) -> None:
        self.tester, self.door, self.depth = tester, tester.door, depth
        self.example, self.given = stored_example(name), tester.door.given(name)
        self.habits, self.is_whole = self.door.habits[name], depth == "whole"
        self._thin: dict[tuple[str, str], Case] = {}

    @cached_property
    def survey(self) -> Survey:
        tester, start = self.tester, kinds.separate(self.given)
        # Ones and zeros, as a fresh layer has, would hide a kernel that ignores them.
        for name in start.tensors:
            is_safe = name in self.example.floats or self._may_guess_indices
            other = kinds.redrawn(start, tester.seed + 1, [name])
            start = other if is_safe and (start.is_chunked or tester.accepts(other)) else start
        if start.is_chunked and not tester.accepts(start):
            start = kinds.separate(self.given)
        survey = Survey(start, tester, not self.habits.is_opaque)
        self.door.ties[self.given.recording] = survey.ties
        if not self.example.outline.is_sample:
            for tie in survey.fixed:
                tester.leave_out(f"other sizes of {tie}, which the reference refuses")
            for name in self.example.floats:
                if structure := model_of(self.given.recording, name).structure:
                    tester.leave_out(
                        f"other values of {name} than {structure[0]}, as in the example"
                    )
        return survey

    @property
    def _may_guess_indices(self) -> bool:
        """Only a reference that torch checks, on the CPU, can prove an index to be valid."""
        return self.habits.runs_on_cpu and not self.habits.is_opaque

    def steps(self, dtypes: Iterable[str]) -> Iterator[PlanStep]:
        """None follows once a plain call has failed, as all others would."""
        if self.depth == "glance":
            yield PlanStep(0, 1, "example", self._glance)
        elif self._plain_calls_pass():
            for small in self.in_each(self.survey.small, dtypes):
                if self.tester.check("formula", small, decides=True) in ("passed", "unjudged"):
                    steps, dtype = self._steps(small), self.example.dtype_in(small)
                    for number, (name, step) in enumerate(steps.items()):
                        yield PlanStep(number, len(steps), f"{dtype}, {name}", step)

    def _plain_calls_pass(self) -> bool:
        def check(kind: str, case: Case) -> bool:
            ending = self.tester.check(kind, case, decides=True)
            has_failed = ending == "failed" or (ending == "refused" and case is self.given)
            self.tester.has_passed_an_example |= case is self.given and ending == "passed"
            return not has_failed

        # A failure of a small call is the quicker to shrink, but that takes the survey.
        small = self.survey.small
        is_large = self.given.numel > 1 << 16
        if is_large and not check("formula", small):
            self.tester.check("example", self.given)
        elif check("example", self.given) and check("formula", small):
            return True
        if not self.example.outline.is_sample:
            self.tester.note("a plain call fails, so the cases that follow from it were not tried")
        return False

    def in_each(self, case: Case, dtypes: Iterable[str]) -> Cases:
        """The call's own dtype changes, or else that of all its floats."""
        yield case
        own = self.example.dtype
        alike = [name for name in case.tensors if case.storage(name).dtype == own]
        for dtype in (dtype for dtype in dtypes if dtype != own):
            choices = (
                retyped(case, names, dtype) for names in (alike, [*self.example.floats, *alike])
            )
            if other := next(filter(self.tester.accepts, choices), None):
                yield other
            else:
                self.tester.row.miss(f"{dtype}, which the reference refuses")

    def _glance(self) -> None:
        given, check = self.given, self.tester.check
        if check("example", given, decides=True) == "passed":
            plain = kinds.separate(given)
            self._check(
                "input-layout", kinds.input_layouts(plain, self._read(plain)[:2], ["transposed"])
            )
            self._check("forms", self._forms(plain))
            if names := self.differentiable(plain):
                check("gradients", replace(plain, backward=Gradients(names)))

    def _check(self, kind: str, cases: Iterable[Case]) -> None:
        for case in cases:
            self.tester.check(kind, case)

    def _steps(self, small: Case) -> dict[str, Callable[[], object]]:
        odd, whole = self._odd(small), self.is_whole
        read, roles = self._read(odd), self._roles(odd)
        is_torch = self.door.pair.is_self_check and self.example.outline.is_sample
        strided = [name for name in layouts.READABLE if name != "offset"]
        lists: dict[str, Iterable[Case]] = {
            "magnitudes": kinds.magnitudes(odd) if whole else (),
            "input-layout": kinds.input_layouts(odd, read, strided if whole else kinds.FEW_LAYOUTS),
            "output-layout": kinds.output_layouts(odd, self.habits.written),
            "indices": self._indices(odd),
            "specials": kinds.specials(odd) if whole else (),
            "arguments": self._other_numbers(odd) if whole else (),
            "unwritten": variations.unwritten(odd, roles),
            "alignment": itertools.chain(
                *(kinds.alignments(c, roles.movable) for c in (small, odd)[not whole :])
            ),
            "aliasing": kinds.aliases(odd, self.habits.written, self._is_pointwise),
            "reuse": variations.reuse(odd, roles),
            # Only torch's own functions make negative views, and so only they need to expect one.
            "lazy-bits": variations.lazy_bits(odd, self._roles(odd, thorough=is_torch)),
            "fake-kernel": variations.fake_kernel(odd, roles) if self.door.offer.has_fake else (),
        }
        steps: dict[str, Callable[[], object]] = {}
        for kind, cases in lists.items():
            steps[kind] = partial(self._check, kind, cases)
            if kind == "input-layout":
                steps["tails"] = partial(self._short_sizes, odd)
                steps["gradients"] = partial(self._gradients, odd)
                steps["sizes"] = partial(self._long_sizes, odd)
        steps["forms"] = partial(self._all_forms, odd)
        if whole:
            steps["wide-offsets"] = partial(self._wide_offsets, odd)
            steps["largest"] = partial(self._largest, small)
        if self.door.device == "cuda" and not self.habits.is_random:
            steps["streams"] = partial(self._streams, odd)
        if self.tester.random_seconds and whole:
            steps["random"] = partial(self._random, odd)
        return steps

    @property
    def _is_pointwise(self) -> bool:
        return self.habits.is_pointwise and not self.habits.is_opaque

    @property
    def _fine_ties(self) -> list[Tie]:
        return [tie for tie in self.survey.ties if not tie.is_coarse]

    def _odd(self, small: Case) -> Case:
        """No size is round, and no two are equal, as far as the kernel serves that."""
        taken = {0, 1}
        for tie in self._fine_ties:
            size = tie.size_in(small) // tie.step
            size = max(size, 9) if tie.is_innermost(small) else size
            size = next(n for n in itertools.count(size | 1, 2) if n not in taken)
            other = resized(small, tie, size * tie.step)
            if (
                self._keeps_indices_distinct(other)
                and self.tester.check("tails", other, decides=True) == "passed"
            ):
                small = other
                taken.add(size)
        return small

    def _read(self, case: Case) -> list[str]:
        written = rules_of(case, self.habits.written).written
        return [name for name in self.example.arguments if name not in written]

    def _roles(
        self, case: Case, differentiable: tuple[str, ...] = (), thorough: bool = True
    ) -> Roles:
        movable = tuple(n for n in self.example.arguments[:8] if case.storage(n).dtype in DTYPES)
        return Roles(self.door.device, movable, self.habits.written, differentiable, thorough)

    def _indices(self, case: Case) -> Cases:
        if self._may_guess_indices:
            yield from kinds.indices(case, "repeated")
            yield from kinds.indices(case, "spanning")

    def _other_numbers(self, case: Case) -> Cases:
        """Only those that change the reference's answer. Any other may be a block size."""
        if not self.habits.is_opaque and (usual := self.door.sight(case)):
            for other in kinds.other_numbers(case, tied_numbers(self.example, self.survey.ties)):
                if (sight := self.door.sight(other)) and sight.digest != usual.digest:
                    yield other

    def differentiable(self, case: Case) -> tuple[str, ...]:
        """Those that require a gradient in the example, or else all that can have one."""
        example, wants = self.example, self.example.wants_gradients
        floats = [name for name in example.arguments if is_float(case, name)]
        asked = [name for name in floats if name in wants]
        names = asked or [name for name in floats if name not in self.habits.written]
        names += (name for name in wants if name in example.state and is_float(case, name))

        def has_derivative(*wanted: str) -> bool:
            return self.tester.accepts(replace(case, backward=Gradients(wanted)))

        if names and not has_derivative(*names):
            names = list(filter(has_derivative, names[:8]))
            if not names and not example.outline.is_sample:
                self.tester.note(f"{GRADIENTS} not covered: the reference has no derivative")
        return tuple(names)

    def _gradients(self, case: Case) -> None:
        check, names = self.tester.check, self.differentiable(case)
        if not names:
            return
        every = replace(case, backward=Gradients(names))
        outcomes = [check("gradients", every, decides=True)]
        if self.example.dtype_in(case) == self.example.dtype and outcomes != ["failed"]:
            outcomes.append(check("gradients", replace(self.given, backward=Gradients(names))))
        if "failed" in outcomes or "passed" not in outcomes:
            return
        self._check("gradients", variations.gradients(case, self._roles(case, names[:8])))
        self._check("gradients", self._indices(every))
        if self.is_whole:
            others = [("magnitudes", filled(case, fill)) for fill in ("signed", "large", "small")]
            others += (("arguments", other) for other in self._other_numbers(case))
            for kind, other in others:
                if check(kind, other) == "passed":  # Or else the gradient is bound to be wrong.
                    check("gradients", replace(other, backward=every.backward))
            for tie in self._fine_ties:
                sizes = _DIFFERENTIATED if self._gets_every_size(tie) else (1, 17, 129)
                self._climb("gradients", every, tie, sizes, lambda *_: ())

    def _short_sizes(self, case: Case) -> None:
        for tie in self.survey.ties:
            sizes = _SHORT if self._gets_every_size(tie) else _BRIEFLY_SHORT
            self._climb("tails", case, tie, sizes, self._at_a_size)

    def _long_sizes(self, case: Case) -> None:
        for tie in self._fine_ties:
            sizes = _LONG if self._gets_every_size(tie) else _BRIEFLY_LONG
            self._climb("sizes", case, tie, sizes, self._at_a_size)

    def _gets_every_size(self, tie: Tie) -> bool:
        """Kernels seldom tile the leading dims of a tensor that has many."""
        shapes = {name: view.shape for name, view in self.given.tensors.items()}
        is_batch = all(axis < len(shapes[name]) - 2 for name, axis in tie.dims)
        return self.is_whole and not (tie.is_coarse or (is_batch and len(self._fine_ties) > 3))

    def _at_a_size(self, case: Case, size: int) -> Cases:
        if size in (33, 64, 1024, 1025):
            for name in self._read(case)[:2]:
                yield from relaid(
                    case, name, ("transposed", "narrowed") if self.is_whole else ("transposed",)
                )
        if self.is_whole and size in _DECISIVE:
            yield filled(case, "last-decides")
            yield from self._indices(case) if size < 65537 else ()
        for fill in _OTHER_FILLS.get(size, ()) if self.is_whole else ():
            yield filled(case, fill, kinds.free_floats(case)[:1] if fill == "masked" else None)

        if self.is_whole and size == 4096 and self.example.dtype_in(case) in HALF_TYPES:
            positive, first = filled(case, "positive"), kinds.free_floats(case)[:1]
            yield from (filled(positive, fill, first) for fill in ("swamped", "swamped-squares"))

    def _climb(
        self,
        kind: str,
        case: Case,
        tie: Tie,
        sizes: Iterable[int],
        more_cases: Callable[[Case, int], Iterable[Case]],
    ) -> None:
        """Stops at the first failure, since longer ones would repeat it at more cost."""
        growth = Growth(self.tester, tie, most_elements=1 << 23, most_seconds=1)
        for size in sizes:
            sized = resized(self._thinned(case, tie) if size > 64 else case, tie, size * tie.step)
            if not growth.allows(sized):
                if self.is_whole:
                    self.tester.leave_out(f"the longest sizes of {tie}, which would cost too much")
                return
            ending = growth.check(kind, sized) if self._keeps_indices_distinct(sized) else "invalid"
            if ending == "failed" and size:
                return
            self._check(kind, more_cases(sized, size) if ending == "passed" else ())

    def _keeps_indices_distinct(self, case: Case) -> bool:
        """Where the reference cannot say that two writes to one place are undefined."""
        models = (model_of(case.recording, name) for name in self.example.integers)
        return not self.habits.is_opaque or all(
            case.tensors[model.name].numel <= model.limit(case, spans=False)
            for model in models
            if model.is_distinct and model.words.size > 1
        )

    def _thinned(self, case: Case, kept: Tie) -> Case:
        """The other dims are as short as the kernel lets them be."""
        key = replace(case, backward=None).id, str(kept)
        if key not in self._thin:
            thin = replace(case, backward=None)
            for tie in (tie for tie in self._fine_ties if tie is not kept):
                sizes = (n * tie.step for n in (3, 4, 16) if n * tie.step < tie.size_in(thin))
                thin = next(
                    filter(self.tester.serves, (resized(thin, tie, n) for n in sizes)), thin
                )
            self._thin[key] = thin
        return replace(self._thin[key], backward=case.backward)

    def _forms(self, case: Case) -> Cases:
        offer = self.door.offer
        if not self.habits.written and (sight := self.door.sight(case)):
            if offer.has_out and (out := self.door.with_outs(case)):
                yield out
            first = [(case.tensors[n].shape, case.storage(n).dtype) for n in list(case.tensors)[:1]]
            if offer.in_place and first and first == list(sight.results.values()):
                yield replace(case, overload="in-place")

    def _all_forms(self, case: Case) -> None:
        for form in self._forms(case):
            if self.tester.check("forms", form) == "passed":
                written = rules_of(form, frozenset()).written
                self._check("output-layout", kinds.output_layouts(form, written))
                self._check("unwritten", [replace(form, poison=1)])
                self._check("alignment", kinds.alignments(form, sorted(written)))
                self._check("aliasing", kinds.aliases(form, written, self._is_pointwise))
                for tie, size in itertools.product(self._fine_ties, (1, 129)):
                    self._check("forms", self._forms(resized(case, tie, size * tie.step)))

    def _wide_offsets(self, case: Case) -> None:
        if case.numel <= 1 << 14:
            self._check("wide-offsets", kinds.wide_offsets(case, self._read(case)))

    def _largest(self, small: Case) -> None:
        """Rows of a usual length, and enough of them to need every block of a device."""
        if not (outer := self._outermost):
            return
        case, growth = self._widened(small), Growth(self.tester, outer, 3 << 22, most_seconds=4)
        for goal in (_LARGEST >> 8, _LARGEST >> 4, _LARGEST):
            for sized in filter(self._keeps_indices_distinct, grown(case, outer, goal)):
                if not growth.allows(sized):
                    self.tester.leave_out("the largest calls, which would cost too much")
                    return
                if (ending := growth.check("sizes", sized)) == "failed":
                    return
                if ending == "passed":
                    self._check("repeats", [replace(sized, poison=1)] * (goal == _LARGEST >> 4))
                    break

    @property
    def _outermost(self) -> Tie | None:
        small = self.survey.small
        return min(self._fine_ties, key=lambda tie: tie.is_innermost(small), default=None)

    def _widened(self, case: Case) -> Case:
        inner = [tie for tie in self._fine_ties if tie.is_innermost(self.survey.small)]
        for tie in (tie for tie in inner[:1] if tie is not self._outermost):
            sizes = (size * tie.step for size in (1024, 128) if size > tie.size_in(case))
            case = next(filter(self.tester.serves, (resized(case, tie, n) for n in sizes)), case)
        return case

    def large(self, elements: int) -> Case | None:
        """The example with a larger batch, for a benchmark."""
        if not (outer := self._outermost):
            return None
        growth, case = Growth(self.tester, outer, 4 * elements, most_seconds=60), None
        start = kinds.separate(self.given)
        for goal in (elements >> 8, elements >> 4, elements):
            allowed = filter(growth.allows, grown(start, outer, goal))
            case = next((c for c in allowed if growth.check("benchmark", c) == "passed"), None)
        return case

    def _streams(self, case: Case) -> None:
        for each in variations.streams(case, self._roles(case)):
            if self.tester.check("streams", each) == "refused" and each.context == "graph":
                return  # Each failed capture costs a worker.

    def _random(self, case: Case) -> None:
        draw, deadline = (
            random.Random(self.tester.seed),
            time.monotonic() + self.tester.random_seconds,
        )
        while time.monotonic() < deadline:
            mixed = kinds.redrawn(case, draw.randrange(1, 1 << 30), self.example.floats)
            for tie in self._fine_ties:
                other = resized(mixed, tie, int(2 ** draw.uniform(0, 10)) * tie.step)
                mixed = (
                    other
                    if other.numel <= 1 << 15 and self._keeps_indices_distinct(other)
                    else mixed
                )
            mixed = filled(mixed, draw.choice(("ordinary", *kinds.MAGNITUDES[:5])))
            for name in self._read(mixed):
                mixed = next(relaid(mixed, name, (draw.choice(list(layouts.BY_NAME)),)), mixed)
            self.tester.check("random", replace(mixed, poison=draw.choice((0, 1))))
