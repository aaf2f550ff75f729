"""Puts a failure into words."""

import hashlib
from collections.abc import Mapping

from msgspec.structs import replace

from atenport._base.dtypes import DTYPES
from atenport._engine.cases.model import Case
from atenport._engine.cases.traits import FAULT_OF_TRAIT
from atenport._engine.door import Door, Failure
from atenport._engine.picture import RIGHT, Picture
from atenport._engine.problems import Observation, Problem
from atenport._engine.results import Finding
from atenport._engine.script import script_for
from atenport._engine.symptoms import DESCRIPTIONS

_FAULT_OF_SYMPTOM = {
    "wrong-dtype": "promotion",
    "changes-input": "inputs changed",
    "stale-version": "metadata: the version is not bumped",
    "returns-input": "aliasing: the result is not a fresh tensor",
    "reuses-result": "aliasing: a later call overwrites the result",
    "writes-then-refuses": "lost check: it comes after the write",
    "unstable": "a race, or a read of memory that was never written",
}
_OF_SIZE = ("many-elements", "batched", "untied")
_OF_ONE_ELEMENT = ("first-decides-values", "last-decides-values")


def describe(
    door: Door,
    case: Case,
    failure: Failure,
    seen: Mapping[str, Observation],
    features: frozenset[str],
    timeout: float,
) -> Finding:
    problem = failure.problem
    identity = repr((door.device, failure.key, case.id)).encode()
    staging = door.staging(case, door.subject if failure.is_relative else failure.party)
    return Finding(
        id=hashlib.sha256(identity).hexdigest()[:8],
        title=door.title(failure),
        party=door.blamed(failure),
        symptom=problem.symptom,
        detail=problem.detail,
        likely=_likely_fault(problem, features),
        traits=sorted(features),
        others={
            other: _summary(each)
            for other, each in seen.items()
            if other != failure.party and each.ran
        },
        case=case,
        element=problem.element and replace(problem.element, picture=None),
        picture=_picture_of(problem),
        script=script_for(staging, case, problem, failure.is_relative, timeout),
    )


def illustrate(finding: Finding, problem: Problem) -> None:
    """Keeps the picture of this case too, if it says the most of all the finding's cases so far."""
    picture = _picture_of(problem)
    if _worth(picture) > _worth(finding.larger_picture or finding.picture):
        finding.larger_picture = picture


def _worth(picture: Picture | None) -> tuple[bool, bool, int]:
    """A pattern shows best with right cells beside wrong ones, each of one element, and many."""
    cells = "".join(picture.rows) if picture else ""
    return RIGHT in cells, bool(picture and picture.step == (1, 1)), len(cells)


def _picture_of(problem: Problem) -> Picture | None:
    return problem.element.picture if problem.element else problem.picture


def _likely_fault(problem: Problem, features: frozenset[str]) -> str:
    if problem.symptom in _FAULT_OF_SYMPTOM and "mixed-list" not in features:
        return _FAULT_OF_SYMPTOM[problem.symptom] + ", in backward" * ("backward" in features)
    if problem.sign == "killed":
        return "memory: this is how the system ends a process when memory runs out"
    if problem.sign == "tf32":
        return "precision: TF32, which rounds the factors of a matrix product to 10 bits"
    trait = next((trait for trait in FAULT_OF_TRAIT if trait in features), None)
    if problem.sign == "rounding" and trait in _OF_SIZE:
        return "precision: rounding errors add up, as in an accumulator that is too narrow"
    # To drop that element would be no slight error.
    if problem.sign == "rounding" and trait in _OF_ONE_ELEMENT:
        return "precision: cancellation, or small terms that are lost beside a large one"
    if trait:
        return FAULT_OF_TRAIT[trait]
    if problem.symptom in ("out-of-bounds", "sanitizer"):
        return "overrun: a missing bounds check"
    if problem.symptom != "wrong-values":
        return "an unsupported dtype or form" if features else "any call shows it"
    if problem.sign == "poison":
        return "unwritten output"
    return "precision, or the formula for this dtype" if features & set(DTYPES) else "formula"


def _summary(observation: Observation) -> str:
    problems = dict.fromkeys(DESCRIPTIONS[problem.symptom] for problem in observation.problems)
    return ", ".join(problems) or ("raises" if observation.outcome == "raises" else "is right")
