"""In a worker: how far from the reference's answer a right kernel can land, element by element.

A bound is the sum of a few ulps of the result, twice the reference's own error in the working
dtype, and the most that disturbed runs of the reference moved the element. Bounds only grow with
more runs, so a kernel that is close needs few, and one is blamed only after all of them.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import torch

from atenport._engine.recordings.portable import GRADIENT_OF, distance, widened
from atenport._kernels.answer import Evaluation, ReferenceAnswer, shapes_of
from atenport._kernels.arithmetic import Noise, Selection, is_inexact

RUNS = (0, 1, 2, 4, 8, 24)  # After each of these many, the kernel is judged again.
TF32 = 2.0**-9  # Twice its ulp, since hardware may truncate both factors.
_SINGLE = 2.0**-23
# Half types compute in float32, and are rounded only a few times. The others also get fast math.
_HALF_ULPS, _FULL_ULPS = 1.5, 16
_MOST_DRIFT = 2.0**-8
_SLACK = 1.25
_SAMPLED = 4096


def is_numeric(value: Any) -> bool:
    return isinstance(value, float | complex) or (
        isinstance(value, torch.Tensor) and value.layout == torch.strided
    )


def as_wide(value: Any, device: torch.device) -> torch.Tensor:
    if isinstance(value, complex):
        return torch.tensor(value, dtype=torch.complex128, device=device)
    return widened(value).to(device).resolve_conj().resolve_neg()


def _ulps(eps: float) -> float:
    return eps * (_HALF_ULPS if eps > _SINGLE else _FULL_ULPS)


def _typical(sizes: torch.Tensor, quantile: float, distinct: bool = False) -> float:
    """Among `distinct` sizes, zeros and sentinels such as 1e30 count for little."""
    flat = sizes.reshape(-1)
    sample = flat[:: len(flat) // _SAMPLED | 1]
    sample = sample[sample.isfinite()]
    sample = sample.unique() if distinct else sample.sort().values
    return float(sample[int(quantile * (len(sample) - 1))]) if len(sample) else 0


class Tolerance:
    def __init__(self, answer: ReferenceAnswer, product_error: float = 0) -> None:
        self.answer, self.product_error, self.runs = answer, product_error, 0
        self.shape_varies = False
        self._moved: dict[str, torch.Tensor] = {}
        self._moved_keys: dict[int, torch.Tensor] = {}
        self._expected: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}
        self._least: dict[str, torch.Tensor] = {}
        # A sum in plain order errs as a random walk does, or steadily if its terms are alike.
        accumulator, terms = min(answer.eps, _SINGLE), self._longest_sum
        self._walk = 2 * math.sqrt(terms) * accumulator
        self._drift = min(max(2 * self._walk, terms * accumulator / 4), _MOST_DRIFT)

    @cached_property
    def _longest_sum(self) -> int:
        answer = self.answer
        if answer.own.trace.is_pointwise and not self._is_blind:
            return 1
        outputs = (each for each in answer.own.values.values() if is_numeric(each))
        fewest = min((getattr(each, "numel", lambda: 1)() for each in outputs), default=1)
        dims = (size for each in answer.inputs.values() for size in each.shape)
        return max(answer.case.numel // max(fewest, 1), *dims, 1)

    @cached_property
    def _is_blind(self) -> bool:
        return self.answer.habits.is_opaque or self.answer.own.trace.leaves_torch

    def widen(self, runs: int) -> None:
        answer = self.answer
        for number in range(self.runs, runs):
            amounts = (_ulps(eps) + self._walk for eps in (answer.eps, min(answer.eps, _SINGLE)))
            noise = Noise(number, next(amounts), next(amounts), 1.5 * self.product_error)
            # At a kink any derivative will do, so for gradients the inputs move too, even zeros.
            kinks = answer.case.backward is not None
            moves_inputs = kinks or self._is_blind
            change = (lambda x: noise.moved(x, from_zero=kinks)) if moves_inputs else None  # noqa: B023
            try:
                self._add(answer.evaluate(answer.wide_on, noise, change))
            except Exception:  # The noise took a value out of the reference's domain.
                continue
        self.runs = max(self.runs, runs)

    def _add(self, run: Evaluation) -> None:
        truth = self.answer.truth
        if shapes_of(run.values) != shapes_of(truth.values):
            self.shape_varies = True
            return
        for name, value in run.values.items():
            if is_numeric(value):
                right = self.expected(name)[0]
                moved = _gap(as_wide(value, right.device), right)
                self._moved[name] = torch.maximum(moved, self._moved.get(name, moved))
        pairs = zip(run.trace.selections, truth.trace.selections, strict=False)
        for place, (theirs, ours) in enumerate(pairs):
            if theirs.keys.shape == ours.keys.shape:
                moved = _gap(widened(theirs.keys), widened(ours.keys))
                self._moved_keys[place] = torch.maximum(moved, self._moved_keys.get(place, moved))

    def expected(self, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        """The truth, and the reference's own answer. To be near either is right."""
        if name not in self._expected:
            truth, own = self.answer.truth.values[name], self.answer.own.values[name]
            device = getattr(truth, "device", torch.device("cpu"))
            self._expected[name] = as_wide(truth, device), as_wide(own, device)
        return self._expected[name]

    def bounds(self, name: str) -> torch.Tensor:
        right, moved = self.expected(name)[0], self._moved.get(name)
        if name not in self._least:
            self._least[name] = self._least_bounds(name)
        least = self._least[name]
        if moved is None:
            return least
        if is_inexact(right):  # An element that moved little by chance gets the typical amount.
            return least + _SLACK * moved.clamp(min=_typical(moved, 0.5))
        is_chosen = self.answer.truth.trace.selections or self._is_blind
        return torch.where(moved > 0, math.inf, 0.0) if is_chosen else 2 * moved

    def _least_bounds(self, name: str) -> torch.Tensor:
        answer, (right, own) = self.answer, self.expected(name)
        value = answer.own.values[name]
        is_exact = not (answer.own.trace.rounds or self._is_blind or name.startswith(GRADIENT_OF))
        if not is_inexact(right) or (is_exact and is_inexact(value) and same_values(right, own)):
            return torch.zeros(right.shape, dtype=torch.float64, device=right.device)
        info = torch.finfo(getattr(value, "dtype", torch.float64))
        rounding = _ulps(answer.eps) if info.bits > 8 else 0  # Float8 flips, as integers do.
        rounding = max(rounding, _ulps(info.eps) * (info.bits > 8))
        sizes = right.abs().nan_to_num(0, 0)
        relative = rounding + self._drift + self.product_error
        # An approximation such as 1 + erf(x) is good only against the function's usual size.
        floor = 2 * _ulps(min(answer.eps, _SINGLE)) * _typical(sizes, 0.75, distinct=True)
        if name.startswith(GRADIENT_OF) and any(s.fill == "large" for s in answer.case.storages):
            floor += rounding * self._usual_slope
        own_error = distance(own, right).nan_to_num(0, 0) * (info.bits > 8)
        return sizes.mul_(relative).add_(own_error, alpha=2).add_(floor + info.tiny)

    @cached_property
    def _usual_slope(self) -> float:
        """Large values saturate a function. Its gradient is then the remainder of such terms."""
        outputs = self.answer.own.values.items()
        results = [v for name, v in outputs if not name.startswith(GRADIENT_OF)]
        rise, run = (
            max((_typical(x.abs().double(), 0.75) for x in tensors if is_inexact(x)), default=0)
            for tensors in (results, self.answer.inputs.values())
        )
        return 16 * rise / max(run, 16)

    def errors(self, name: str, value: Any) -> torch.Tensor:
        """Each element's error as a multiple of its bound."""
        right, own = self.expected(name)
        found, bounds = as_wide(value, right.device), self.bounds(name)
        if (place := self._selection_behind(name)) is not None and not is_inexact(right):
            return self._errors_of_choice(place, found)
        if place is not None:
            dim = self.answer.truth.trace.selections[place].dim
            (found, order), (right, ranks) = found.sort(dim), right.sort(dim)
            errors = _ratio(_gap(found, right), bounds.gather(dim, ranks))
            return torch.empty_like(errors).scatter_(dim, order, errors)
        errors = _ratio(_gap(found, right), bounds)
        if (errors > 1).any():
            errors = torch.minimum(errors, _ratio(_gap(found, own), bounds))
            if is_inexact(right):
                errors.masked_fill_(self._is_excused(name, found, bounds), 0)
        return errors

    def _is_excused(self, name: str, found: torch.Tensor, bounds: torch.Tensor) -> torch.Tensor:
        """Where the answer is not finite, or nearly not, right kernels differ in how."""
        answer, (right, own) = self.answer, self.expected(name)
        top = torch.finfo(getattr(answer.own.values[name], "dtype", torch.float64)).max
        is_special = ~found.isfinite()
        excused = found.isinf() & (right.abs() + bounds > top) & (found.real * right.real > 0)
        excused |= is_special & ~own.isfinite() & right.isfinite()
        if not answer.holds(torch.isnan):
            excused |= right.isnan() | own.isnan()
        elif name.startswith(GRADIENT_OF):  # How far a NaN spreads depends on the formula.
            excused |= found.isnan() | right.isnan()
        if answer.holds(lambda x: ~x.isfinite()):
            excused |= is_special & ~right.isfinite()
            excused |= right.isnan() & self._ignores_specials(name)
        return excused

    def _ignores_specials(self, name: str) -> torch.Tensor:
        """A NaN that the reference makes by multiplying with zero need not be made."""
        first, second = (run.values.get(name) for run in self._runs_without_specials)
        right = self.expected(name)[0]
        if not getattr(first, "shape", 0) == getattr(second, "shape", 1) == right.shape:
            return torch.zeros(right.shape, dtype=torch.bool, device=right.device)
        return as_wide(first, right.device) == as_wide(second, right.device)

    @cached_property
    def _runs_without_specials(self) -> list[Evaluation]:
        def replaced(number: float) -> Evaluation:
            try:
                return self.answer.evaluate(
                    self.answer.wide_on, change=lambda x: torch.where(x.isnan(), number, x)
                )
            except Exception:
                return self.answer.truth._replace(values={})

        return [replaced(30.5), replaced(-30.5)]

    def _selection_behind(self, name: str) -> int | None:
        """The one whose indices this result is, or whose values if they come in any order."""
        right = self.expected(name)[0]
        for place, selection in enumerate(self.answer.truth.trace.selections):
            indices = selection.indices.to(right.device)
            if is_inexact(right):
                if not selection.is_ordered and indices.shape == right.shape:
                    return place
            elif right.dtype != torch.bool and same_values(
                indices.reshape(-1), right.reshape(-1).long()
            ):
                return place
        return None

    def _errors_of_choice(self, place: int, found: torch.Tensor) -> torch.Tensor:
        """Any distinct places are right that hold the values which the reference picked."""
        selection: Selection = self.answer.truth.trace.selections[place]
        keys, dim = widened(selection.keys).to(found.device), selection.dim
        shape = [-1 if axis == dim else size for axis, size in enumerate(keys.shape)]
        theirs, ours = (
            x.to(found.device).long().reshape(shape) for x in (found, selection.indices)
        )
        inside = theirs.clamp(0, keys.shape[dim] - 1)
        wrong = inside != theirs
        counts = torch.zeros(keys.shape, dtype=torch.int64, device=keys.device)
        counts.scatter_add_(dim, inside, torch.ones_like(inside))
        wrong |= (counts.gather(dim, inside) > 1) & (theirs != ours)
        if not selection.is_ordered:
            inside, ours = (x.gather(dim, keys.gather(dim, x).argsort(dim)) for x in (inside, ours))
        room: Any = 0
        if (moved := self._moved_keys.get(place)) is not None:
            room = 2 * (moved.gather(dim, inside) + moved.gather(dim, ours))
        wrong |= _gap(keys.gather(dim, inside), keys.gather(dim, ours)) > room
        return torch.where(wrong, math.inf, 0.0).reshape(found.shape)

    def lets_zeros_pass(self, names: list[str]) -> bool:
        telling = [name for name in names if bool((self.expected(name)[0] != 0).any())]
        zeros = ((name, torch.zeros_like(self.expected(name)[0])) for name in telling)
        return bool(telling) and not any((self.errors(*each) > 1).any() for each in zeros)

    def stages(self) -> Iterator[None]:
        for runs in (each for each in RUNS if each >= self.runs):
            self.widen(runs)
            yield


def same_values(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and not bool(distance(a, b).any())


def _gap(found: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    if is_inexact(right):
        return distance(found, right)
    # At least 1, since float64 cannot tell all integers apart.
    return torch.where(found == right, 0, (found.double() - right.double()).abs().clamp(min=1))


def _ratio(gaps: torch.Tensor, bounds: torch.Tensor) -> torch.Tensor:
    return (gaps / bounds).nan_to_num_(0, math.inf)
