"""In a worker: judges what a kernel left behind by its reference's answer."""

import math
import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import torch
from msgspec.structs import replace

from atenport._engine.cases.model import Case
from atenport._engine.coverage import GRADIENTS
from atenport._engine.problems import GRADIENT_OF, NotRun, Observation, Problem, wrong_values
from atenport._engine.recordings import portable
from atenport._engine.workers.comparing import form_of, worst_element
from atenport._engine.workers.gradients import nodes_behind
from atenport._engine.workers.parties import Outcome, Truth
from atenport._engine.workers.tensors import same_bits, to_words
from atenport._kernels.answer import ReferenceAnswer, is_plain, shapes_of, views_of
from atenport._kernels.arithmetic import is_inexact
from atenport._kernels.examples import OUT, outs_of
from atenport._kernels.guarding import rules_of
from atenport._kernels.messages import DIGESTED
from atenport._kernels.tolerance import TF32, Tolerance, as_wide, is_numeric

Values = dict[str, Any]

_SEEDS, _ENOUGH_DRAWS = 16, 1000
_ERRATIC = "the reference differs from itself, so only shapes, dtypes and memory were checked"
_OTHER_DRAWS = "the kernel draws other random numbers, so only their distribution was compared"
_NARROW = "the reference {}, so it was judged in the working dtype and not in float64"
_ALLOWED_TF32 = "TF32 explains a difference, and torch is set to allow it"


def digest_of(outputs: Values) -> int:
    digest = 0
    for value in outputs.values():
        if not isinstance(value, torch.Tensor):
            digest = zlib.crc32(repr(value).encode() if is_plain(value) else b"", digest)
        elif value.layout == torch.strided and value.numel() <= DIGESTED:
            digest = zlib.crc32(to_words(value).tobytes(), digest)
    return digest


class Verdicts:
    """An answer with its tolerances, which cases that differ only in layout share."""

    def __init__(self, answer: ReferenceAnswer) -> None:
        self.answer = answer

    @cached_property
    def usual(self) -> Tolerance:
        return Tolerance(self.answer)

    @cached_property
    def with_tf32(self) -> Tolerance:
        return Tolerance(self.answer, TF32)

    @cached_property
    def is_erratic(self) -> bool:
        """It differs from itself by more than the order of a sum can explain."""
        own = self.answer.own.values
        for again in (self.answer.evaluate(None).values for _ in range(3)):
            if shapes_of(again) != shapes_of(own):
                return True
            for name in (name for name in own if is_numeric(own[name])):
                ours, theirs = (as_wide(x[name], torch.device("cpu")) for x in (own, again))
                size = (
                    float(ours.abs().nan_to_num(0, 0).max())
                    if is_inexact(ours) and ours.numel()
                    else 0
                )
                if (portable.distance(theirs, ours) > max(1e-3, 32 * self.answer.eps) * size).any():
                    return True
        return False


class ReferenceTruth(Truth):
    def __init__(self, case: Case, verdicts: Verdicts, is_self_check: bool) -> None:
        self.case, self.verdicts, self.is_self_check = case, verdicts, is_self_check
        own = verdicts.answer.own
        self.rules = rules_of(case, own.written, resized_by(verdicts.answer))

    def judge(self, party: str, outcome: Outcome) -> Observation:
        own, backward = self.verdicts.answer.own, self.case.backward
        found, notes = self._outputs(outcome)
        seen = Observation("returns", digest=digest_of(found), notes=notes)
        if problems := tuple(self._wrong_forms(found, outcome)):
            is_open = self._has_open_shapes(problems)
            return (
                replace(seen, proves_nothing=True) if is_open else replace(seen, problems=problems)
            )
        if backward and backward.layout.startswith("expanded"):  # Its values are others.
            first = self.verdicts.answer
            again = ReferenceAnswer(first.callables, self.case, first.habits, outcome.incoming)
            self.verdicts = Verdicts(again)
            own = again.own
        if own.trace.undefined:
            why = f"the reference's answer is open, as {own.trace.undefined}"
            return replace(seen, notes=(*notes, why), proves_nothing=True)
        names = [name for name, value in found.items() if is_numeric(value)]
        differing = [name for name in names if not _are_same(found[name], own.values[name])]
        if not differing:
            return seen
        if own.is_random:
            return self._judged_as_random(seen, found, differing)
        return self._judged(seen, found, differing, is_whole=len(differing) == len(names))

    def _outputs(self, outcome: Outcome) -> tuple[Values, tuple[str, ...]]:
        """By the reference's names for them, whatever the form."""
        case, own, tensors = self.case, self.verdicts.answer.own, outcome.tensors
        gradients, notes = dict(outcome.gradients), []
        if any(each is None for each in gradients.values()):
            written = [tensors[name] for name in self.rules.written]
            reached = set(nodes_behind(portable.ends_of([outcome.returned, written])))
            for name in (name for name, each in outcome.gradients.items() if each is None):
                gradients[name] = torch.zeros_like(tensors[name])
                expected = own.values[GRADIENT_OF + name]
                if tensors[name].grad_fn not in reached and expected.any():
                    notes.append(f"{GRADIENTS} not covered: the kernel has no derivative in {name}")
                    del gradients[name]
            if not gradients:
                raise NotRun("the kernel has no derivative", lacks=GRADIENTS)
        returned = outcome.returned
        if case.overload == "in-place":
            returned = next(iter(tensors.values()))
        elif outs := [tensors[name] for name in outs_of(tensors)]:
            returned = outs[0] if OUT in tensors else outs
        found = portable.outputs_of(
            returned, gradients, {name: tensors[name] for name in own.written}
        )
        # A kernel that only writes its arguments may return them or not.
        theirs, ours = (_results(each, own.written) for each in (found, own.values))
        if (
            own.written
            and _are_views(ours, own.shared)
            and _are_views(theirs, views_of(found, tensors))
        ):
            found = {name: each for name, each in found.items() if name not in theirs} | ours
        return found, tuple(notes)

    def _wrong_forms(self, found: Values, outcome: Outcome) -> Iterator[Problem]:
        own = self.verdicts.answer.own
        names = [name for name in own.values if name in found or not name.startswith(GRADIENT_OF)]
        if set(names) != set(found):
            theirs, ours = (list(_results(each, own.written)) for each in (found, own.values))
            detail = "it returns {}, and should return {}".format(
                *(", ".join(x) or "nothing" for x in (theirs, ours))
            )
            yield Problem("wrong-shape", detail, sign="other-results", form=repr(ours))
            return
        for name in names:
            value, expected = found[name], own.values[name]
            if _form(value) != _form(expected):
                is_retyped = getattr(value, "shape", 0) == getattr(expected, "shape", 1)
                symptom: Any = "wrong-dtype" if is_retyped else "wrong-shape"
                symptom = symptom if isinstance(expected, torch.Tensor) else "wrong-values"
                detail = f"{name} is {_form(value)}, and should be {_form(expected)}"
                yield Problem(symptom, detail, of=self._place_of(name), form=form_of(expected))
        # Whether a function such as `contiguous` copies is meant to depend on the layout.
        if self.case.overload == "functional" and not self.is_self_check:
            for name in sorted(
                views_of(_results(found, own.written), outcome.tensors) - own.shared
            ):
                detail = f"{name} shares memory with an argument, and the reference's does not"
                yield Problem("returns-input", detail, of=name)

    def _place_of(self, name: str) -> str:
        """Where a script finds it."""
        if not name.startswith("result") or self.case.overload == "functional":
            return name
        return (
            name.replace("result", OUT, 1)
            if self.case.overload == "out"
            else next(iter(self.case.tensors))
        )

    def _has_open_shapes(self, problems: tuple[Problem, ...]) -> bool:
        """A mask on computed or random values may decide them."""
        if any(each.symptom != "wrong-shape" or each.sign for each in problems):
            return False
        self.verdicts.usual.widen(8)
        return self.verdicts.usual.shape_varies and not self.verdicts.is_erratic

    def _judged(
        self, seen: Observation, found: Values, names: list[str], is_whole: bool
    ) -> Observation:
        verdicts, answer = self.verdicts, self.verdicts.answer
        if answer.wide_on is None:
            why = "is opaque to torch" if answer.habits.is_opaque else "refuses float64"
            seen = replace(seen, notes=(*seen.notes, _NARROW.format(why)))
        # A gradient flows to the places that were chosen, and among ties that choice is free.
        selections = answer.own.trace.selections
        chose_others = any(getattr(found[name], "dtype", None) == torch.int64 for name in names)
        if any(chose_others or not each.is_ordered for each in selections):
            names = [name for name in names if not name.startswith(GRADIENT_OF)]
        tolerance = verdicts.usual
        for _ in tolerance.stages():
            if not (wrong := _wrong_ones(tolerance, found, names)):
                is_idle = is_whole and tolerance.lets_zeros_pass(names)
                return replace(seen, proves_nothing=is_idle)
            if not tolerance.runs and verdicts.is_erratic:  # Its noise would pass for rounding.
                break
        if verdicts.is_erratic:
            if not self.is_self_check:
                return replace(seen, notes=(*seen.notes, _ERRATIC))
            detail = f"{', '.join(wrong)} differs between calls with the same arguments"
            return replace(seen, problems=(Problem("unstable", detail),))
        problems = [self._problem(name, found[name], errors) for name, errors in wrong.items()]
        if answer.own.trace.multiplies_matrices and answer.eps == torch.finfo(torch.float32).eps:
            verdicts.with_tf32.widen(8)
            if not _wrong_ones(verdicts.with_tf32, found, names):
                if _allows_tf32(answer):
                    return replace(seen, notes=(*seen.notes, _ALLOWED_TF32))
                if all(storage.fill == "ordinary" for storage in self.case.storages):
                    problems = [replace(each, sign="tf32") for each in problems]
        return replace(seen, problems=tuple(problems))

    def _problem(self, name: str, value: Any, errors: torch.Tensor) -> Problem:
        tolerance, place = self.verdicts.usual, self._place_of(name)
        expected = tolerance.expected(name)[0]
        found = (
            value.to(expected.device)
            if isinstance(value, torch.Tensor)
            else as_wide(value, expected.device)
        )
        bounds = tolerance.bounds(name).nan_to_num(0, 0)
        element = worst_element(place, found, expected, errors, bounds)
        is_gradient = name.startswith(GRADIENT_OF)
        return wrong_values(place, element, "wrong-gradient" if is_gradient else "wrong-values")

    def _judged_as_random(self, seen: Observation, found: Values, names: list[str]) -> Observation:
        """Sorted values must lie about as near the reference's as those of its other seeds do."""
        answer = self.verdicts.answer
        seen = replace(seen, notes=(*seen.notes, _OTHER_DRAWS), proves_nothing=True)
        large = [name for name in names if getattr(found[name], "numel", int)() >= _ENOUGH_DRAWS]
        if not large or self.case.is_chunked:
            return seen
        draws = [answer.evaluate(None, random_seed=n).values for n in range(1, _SEEDS + 1)]
        for name in large:
            own, theirs, *others = (
                _middle(each[name]) for each in (answer.own.values, found, *draws)
            )
            usual = max(float((each - own).abs().mean()) for each in others)
            apart = float((theirs - own).abs().mean())
            chance = float(own.std()) / math.sqrt(len(own))  # It may set a seed of its own.
            bound = 4 * max(usual, 2 * chance) + 0.02 * float(own.abs().mean())
            has_new_nan = found[name].isnan().any() and not answer.own.values[name].isnan().any()
            if math.isfinite(bound) and (has_new_nan or not apart <= bound):
                detail = (
                    f"{name} has another distribution: sorted, its values lie {apart:.3g} from "
                    f"the reference's, against a bound of {bound:.3g}"
                )
                return replace(seen, problems=(Problem("wrong-values", detail),))
        return replace(seen, proves_nothing=False)


def _allows_tf32(answer: ReferenceAnswer) -> bool:
    """Convolutions have a setting of their own, which is on by default."""
    uses_cudnn = answer.own.trace.convolves and answer.device.type == "cuda"
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    settings = [torch.backends.cuda.matmul, *[convolutions] * uses_cudnn]
    return any(each.fp32_precision == "tf32" for each in settings)


def resized_by(answer: ReferenceAnswer) -> frozenset[str]:
    own = answer.own
    return frozenset(n for n in own.written if own.values[n].shape != answer.inputs[n].shape)


def _middle(tensor: torch.Tensor) -> torch.Tensor:
    """Its sorted values without their tails, which may be heavy."""
    flat = (tensor.abs() if tensor.is_complex() else tensor).detach().double().reshape(-1)
    return flat.sort().values[len(flat) // 50 : -len(flat) // 50]


def _wrong_ones(tolerance: Tolerance, found: Values, names: list[str]) -> dict[str, torch.Tensor]:
    errors = {name: tolerance.errors(name, found[name]) for name in names}
    return {name: each for name, each in errors.items() if (each > 1).any()}


def _are_same(a: Any, b: Any) -> bool:
    if not isinstance(a, torch.Tensor):
        return bool(a == b)
    plain = (each.detach().resolve_conj().resolve_neg().contiguous() for each in (a, b))
    return same_bits(
        *(each.reshape(-1).view(torch.uint8) if each.numel() > 1 else each for each in plain)
    )


def _results(outputs: Values, written: frozenset[str]) -> Values:
    return {n: v for n, v in outputs.items() if n not in written and not n.startswith(GRADIENT_OF)}


def _are_views(results: Values, shared: frozenset[str]) -> bool:
    """Or None. An empty tensor cannot be told from a view."""
    others = (value for name, value in results.items() if name not in shared)
    return all(each is None or 0 in getattr(each, "shape", ()) for each in others)


def _form(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return portable.describe(value) + ", sparse" * (value.layout != torch.strided)
    if isinstance(value, float | complex):
        return f"a {type(value).__name__}"
    return repr(value) if is_plain(value) else f"a {type(value).__name__}"
