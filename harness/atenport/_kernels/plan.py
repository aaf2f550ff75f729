"""Derives an example's cases and checks them, the likeliest faults first.

The plan adapts as it goes: the reference says which calls are valid, the kernel which sizes it
serves, and the clock how large a call can get.
"""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from atenport._base.dtypes import DTYPES, HALF_TYPES
from atenport._engine.cases import layouts, variations
from atenport._engine.cases.model import Case, Fill, Gradients
from atenport._engine.cases.variations import Cases, Roles, relaid, retyped
from atenport._engine.coverage import GRADIENTS
from atenport._kernels import kinds
from atenport._kernels.examples import is_float, stored_example
from atenport._kernels.guarding import rules_of
from atenport._kernels.kinds import filled
from atenport._kernels.sizes import DIFFERENTIATED, LONG, SHORT, Sizes
from atenport._kernels.tester import Tester
from atenport._kernels.ties import DimSurvey, resized, tied_numbers
from atenport._kernels.values import model_of

Depth = Literal["glance", "brief", "whole"]

_OF_EVERY_DTYPE = ("magnitudes", "specials", "tails", "unwritten", "lazy-bits")
_DECISIVE = (17, 33, 65, 129, 257, 1025, 1040, 4097, 65537)
_MILDER: dict[Fill, Fill] = {"tiny": "small", "vast": "large", "zero": "sparse"}  # Of one cause.
_OTHER_FILLS: dict[int, tuple[Fill, ...]] = {
    129: ("tied", "signed"),
    1024: ("masked", "close"),
    1025: ("masked", "below-zero", "tied", "first-decides"),
    4096: ("positive",),
}


class PlanStep(NamedTuple):
    number: int
    total: int
    name: str
    take: Callable[[], object]


class CasePlan:
    def __init__(self, tester: Tester, name: str, depth: Depth, is_huge: bool = False) -> None:
        self.tester, self.door, self.depth, self.is_huge = tester, tester.door, depth, is_huge
        self._differentiated: dict[str, Case] = {}  # By dtype: a call whose gradients are right.
        self.example, self.given = stored_example(name), tester.door.given(name)
        self.habits, self.is_whole = self.door.habits[name], depth == "whole"

    @cached_property
    def sizes(self) -> Sizes:
        survey = DimSurvey(self._with_other_values(), self.tester, self.habits)
        self.door.ties[self.given.recording] = survey.ties
        if not self.door.has_samples:
            for tie in survey.fixed:
                self.tester.leave_out(f"other sizes of {tie}, which {self._gatekeeper} refuses")
            for name in self.example.floats:
                if structure := model_of(self.given.recording, name).structure:
                    self.tester.leave_out(f"other values of {name} than {structure[0]}")
        return Sizes(self.tester, survey, self.is_whole)

    @property
    def _gatekeeper(self) -> str:
        return (
            "the reference or the predicate" if self.door.session.setup.where else "the reference"
        )

    def _with_other_values(self) -> Case:
        """Ones and zeros, as a fresh layer has, would hide a kernel that ignores them."""
        case, example = kinds.separate(self.given), self.example
        names = [name for name in case.tensors if name in example.floats or self._may_guess_indices]
        # A module's buffer may be a table that the kernel works out for itself.
        buffers = example.state.difference(example.wants_gradients)
        names = [n for n in names if n not in buffers or model_of(case.recording, n).is_constant]
        if self.tester.accepts(every := kinds.redrawn(case, self.tester.seed + 1, names)):
            return every
        for name in names:
            other = kinds.redrawn(case, self.tester.seed + 1, [name])
            case = other if self.tester.accepts(other) else case
        return case

    @property
    def _may_guess_indices(self) -> bool:
        """Only a reference that torch checks, on the CPU, can prove an index to be valid."""
        return self.habits.runs_on_cpu and not self.habits.is_opaque

    def steps(self, dtypes: Iterable[str], is_short: bool = False) -> Iterator[PlanStep]:
        """None follows once a plain call has failed, as all others would.

        A short plan has no further sizes, and tries layouts only in the example's own dtype."""
        if self.depth == "glance":
            yield PlanStep(0, 1, "example", self._glance)
        elif self._plain_calls_pass():
            served = [
                small
                for small in self.in_each(self.sizes.survey.small, dtypes)
                if self.tester.check("formula", small, decides=True) in ("passed", "unjudged")
            ]
            yield PlanStep(0, 1, "plain calls", lambda: None)
            # The dtypes take turns, so that a time limit costs each its least likely faults.
            lists = {self.example.dtype_in(small): self._steps(small) for small in served}
            names = next(iter(lists.values()), {})
            for number, (name, dtype) in enumerate(itertools.product(names, lists)):
                step = lists[dtype].get(name)
                if step and (not is_short or self._is_in_a_short_plan(name, dtype)):
                    yield PlanStep(number, len(names) * len(lists), f"{name}, {dtype}", step)

    def _is_in_a_short_plan(self, step: str, dtype: str) -> bool:
        if dtype == self.example.dtype:
            return step != "further sizes"
        # A long sum shows an accumulator that is too narrow.
        return step in _OF_EVERY_DTYPE or (step, dtype) == ("sizes", "bfloat16")

    def _plain_calls_pass(self) -> bool:
        def check(kind: str, case: Case) -> bool:
            ending = self.tester.check(kind, case, decides=True)
            has_failed = ending == "failed" or (ending == "refused" and case is self.given)
            self.tester.has_passed_an_example |= case is self.given and ending == "passed"
            return not has_failed

        # A failure of a small call is the quicker to shrink, but that takes the survey.
        small = self.sizes.survey.small
        is_large = self.given.numel > 1 << 16
        if is_large and not check("formula", small):
            self.tester.check("example", self.given)
        elif check("example", self.given) and check("formula", small):
            return True
        if not self.door.has_samples:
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
                self.tester.row.miss(f"{dtype}, which {self._gatekeeper} refuses")

    def _glance(self) -> None:
        given, check = self.given, self.tester.check
        if check("example", given, decides=True) == "passed":
            plain = kinds.separate(given)
            self.tester.check_all(
                "input-layout", kinds.input_layouts(plain, self._read(plain)[:2], ["transposed"])
            )
            self.tester.check_all("forms", self._forms(plain))
            if names := self.differentiable(plain):
                check("gradients", replace(plain, backward=Gradients(names)))

    def _steps(self, small: Case) -> dict[str, Callable[[], object]]:
        sizes, whole = self.sizes, self.is_whole
        odd = sizes.odd(small)
        read, roles, written = self._read(odd), self._roles(odd), self.habits.written
        strided = [name for name in layouts.READABLE if name != "offset"]
        aligned = [small, odd] if whole else [odd]
        # Only torch's own functions make negative views, and so only they need to expect one.
        lazy = self._roles(odd, thorough=self.door.pair.is_self_check and self.door.has_samples)

        def each(kind: str, cases: Iterable[Case], is_wanted: bool = True) -> dict[str, Any]:
            return {kind: partial(self.tester.check_all, kind, cases)} if is_wanted else {}

        steps = {
            "magnitudes": partial(self._magnitudes, odd),
            **each(
                "input-layout",
                kinds.input_layouts(odd, read, strided if whole else kinds.FEW_LAYOUTS),
            ),
            "tails": partial(sizes.climb, "tails", odd, SHORT, self._at_a_size),
            "gradients": partial(self._gradients, odd),
            "sizes": partial(sizes.climb, "sizes", odd, LONG, self._at_a_size),
            **each("output-layout", kinds.output_layouts(odd, written)),
            **each("indices", self._indices(odd)),
            **each("specials", kinds.specials(odd), whole),
            **each("arguments", self._other_numbers(odd), whole),
            **each("unwritten", variations.unwritten(odd, roles)),
            **each("alignment", (c for a in aligned for c in kinds.alignments(a, roles.movable))),
            **each("aliasing", kinds.aliases(odd, written, self._is_pointwise)),
            **each("reuse", [*variations.reuse(odd, roles), replace(odd, warmed=not written)]),
            **each("lazy-bits", variations.lazy_bits(odd, lazy)),
            **each("fake-kernel", variations.fake_kernel(odd, roles), self.door.offer.has_fake),
            "forms": partial(self._all_forms, odd),
            **each("wide-offsets", kinds.wide_offsets(odd, read), whole and odd.numel <= 1 << 14),
        }
        if whole:
            steps["largest"] = partial(sizes.largest, small)
        if self.door.device == "cuda" and not self.habits.is_random:
            steps["streams"] = partial(self._streams, odd)
        if whole and self.example.dtype_in(small) == self.example.dtype:
            steps["tuned"] = partial(self.tester.passes_when_tuned, self.given)
        if whole and self.is_huge:
            steps["huge"] = partial(sizes.huge, small)
        if whole:  # Last, since a kernel may compile anew for each size.
            steps["further sizes"] = partial(self._further_sizes, odd)
        return steps | each("random", self._random(odd), whole and bool(self.tester.random_seconds))

    @property
    def _is_pointwise(self) -> bool:
        return self.habits.is_pointwise and not self.habits.is_opaque

    def _read(self, case: Case) -> list[str]:
        written = rules_of(case, self.habits.written).written
        return [name for name in self.example.arguments if name not in written]

    def _roles(
        self, case: Case, differentiable: tuple[str, ...] = (), thorough: bool = True
    ) -> Roles:
        movable = tuple(n for n in self.example.arguments[:8] if case.storage(n).dtype in DTYPES)
        return Roles(self.door.device, movable, self.habits.written, differentiable, thorough)

    def _magnitudes(self, case: Case) -> None:
        failed: set[Fill] = set()
        for fill in kinds.MAGNITUDES if self.is_whole else ():
            if _MILDER.get(fill) not in failed:
                for each in kinds.with_magnitude(case, fill):
                    if self.tester.check("magnitudes", each) == "failed":
                        failed.add(fill)

    def _indices(self, case: Case) -> Cases:
        if self._may_guess_indices:
            yield from kinds.indices(case, "repeated")
            yield from kinds.indices(case, "spanning")
            yield from kinds.indices(case, "extreme")

    def _other_numbers(self, case: Case) -> Cases:
        """Only those that change the reference's answer. Any other may be a block size."""
        if not self.habits.is_opaque and (usual := self.door.sight(case)):
            for other in kinds.other_numbers(
                case, tied_numbers(self.example, self.sizes.survey.ties)
            ):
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
            if not names and not self.door.has_samples and self.tester.accepts(case):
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
        self.tester.check_all("gradients", variations.gradients(case, self._roles(case, names[:8])))
        self.tester.check_all("gradients", self._indices(every))
        if self.is_whole:
            others = [("magnitudes", filled(case, fill)) for fill in ("signed", "large", "small")]
            others += (("arguments", other) for other in self._other_numbers(case))
            for kind, other in others:
                if check(kind, other) == "passed":  # Or else the gradient is bound to be wrong.
                    check("gradients", replace(other, backward=every.backward))
            self.sizes.climb("gradients", every, DIFFERENTIATED)
            self._differentiated[self.example.dtype_in(case)] = every

    def _further_sizes(self, case: Case) -> None:
        self.sizes.climb("tails", case, SHORT, self._at_a_size, every_size=True)
        self.sizes.climb("sizes", case, LONG, self._at_a_size, every_size=True)
        if every := self._differentiated.get(self.example.dtype_in(case)):
            self.sizes.climb("gradients", every, DIFFERENTIATED, every_size=True)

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
                self.tester.check_all("output-layout", kinds.output_layouts(form, written))
                self.tester.check_all("unwritten", [replace(form, poison=1)])
                self.tester.check_all("alignment", kinds.alignments(form, sorted(written)))
                self.tester.check_all("aliasing", kinds.aliases(form, written, self._is_pointwise))
                for tie, size in itertools.product(self.sizes.ties, (1, 129)):
                    self.tester.check_all("forms", self._forms(resized(case, tie, size * tie.step)))

    def _streams(self, case: Case) -> None:
        for each in variations.streams(case, self._roles(case)):
            if self.tester.check("streams", each) == "refused" and each.context == "graph":
                return  # Each failed capture costs a worker.

    def _random(self, case: Case) -> Cases:
        draw = random.Random(self.tester.seed)
        for _ in self.tester.random_turns():
            mixed = kinds.redrawn(case, draw.randrange(1, 1 << 30), kinds.free_floats(case))
            for tie in self.sizes.ties:
                other = resized(mixed, tie, int(2 ** draw.uniform(0, 10)) * tie.step)
                if other.numel <= 1 << 12:
                    mixed = other
            mixed = filled(mixed, draw.choice(("ordinary", *kinds.MAGNITUDES[:5])))
            for name in self._read(mixed):
                mixed = next(relaid(mixed, name, (draw.choice(list(layouts.BY_NAME)),)), mixed)
            yield replace(mixed, poison=draw.choice((0, 1)))
