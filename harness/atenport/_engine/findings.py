"""Puts a failure into words."""

import hashlib
from collections.abc import Mapping

from msgspec.structs import replace

from atenport._base.dtypes import DTYPES
from atenport._engine.cases.model import Case
from atenport._engine.picture import RIGHT, Picture
from atenport._engine.script import script_for
from atenport._engine.symptoms import DESCRIPTIONS
from atenport._engine.workers.protocol import Observation, Problem
from atenport._ports.deviations import Deviation, Judge
from atenport._ports.manifest.model import BUILTIN
from atenport._ports.oracle.traits import FAULT_OF_TRAIT
from atenport._report.model import Arguments, Finding

_FAULT_OF_SYMPTOM = {
    "wrong-dtype": "promotion",
    "changes-input": "inputs changed",
    "stale-version": "metadata: the version is not bumped",
    "returns-input": "aliasing: the result is not a fresh tensor",
    "reuses-result": "aliasing: a later call overwrites the result",
    "writes-then-refuses": "lost check: it comes after the write",
}


def describe(
    judge: Judge,
    arguments: Arguments,
    case: Case,
    deviation: Deviation,
    seen: Mapping[str, Observation],
    features: frozenset[str],
) -> Finding:
    party, problem = deviation.party, deviation.problem
    title = f"{party} {DESCRIPTIONS[problem.symptom]}"
    if deviation.is_relative:
        title = f"{judge.subject} and {party} differ"
    if party != judge.subject:
        title += ", and op.yaml does not declare it"
    identity = repr((judge.device, deviation.key, case.id)).encode()
    return Finding(
        id=hashlib.sha256(identity).hexdigest()[:8],
        title=title,
        party=judge.subject if deviation.is_relative and party == BUILTIN else party,
        symptom=problem.symptom,
        detail=problem.detail,
        likely=_likely_fault(problem, features),
        traits=sorted(features),
        others={
            other: _summary(each)
            for other, each in seen.items()
            if other != party and not each.outcome.startswith("not-")
        },
        case=case,
        element=problem.element and replace(problem.element, picture=None),
        picture=_picture_of(judge, case, problem),
        script=script_for(judge, arguments, case, deviation),
    )


def illustrate(finding: Finding, judge: Judge, case: Case, problem: Problem) -> None:
    """Keeps the picture of this case too, if it says the most of all the finding's cases so far."""
    picture = _picture_of(judge, case, problem)
    if _worth(picture) > _worth(finding.larger_picture or finding.picture):
        finding.larger_picture = picture


def _worth(picture: Picture | None) -> tuple[bool, bool, int]:
    """A pattern shows best with right cells beside wrong ones, each of one element, and many."""
    cells = "".join(picture.rows) if picture else ""
    return RIGHT in cells, bool(picture and picture.step == (1, 1)), len(cells)


def _picture_of(judge: Judge, case: Case, problem: Problem) -> Picture | None:
    picture = problem.element.picture if problem.element else problem.picture
    if picture and problem.element and judge.op.schemas[case.overload].lists:
        return replace(picture, of=f"member {problem.member} of {picture.of}")
    return picture


def _likely_fault(problem: Problem, features: frozenset[str]) -> str:
    if problem.symptom in _FAULT_OF_SYMPTOM and "mixed-list" not in features:
        return _FAULT_OF_SYMPTOM[problem.symptom]
    for trait, fault in FAULT_OF_TRAIT.items():
        if trait in features:
            return fault
    if problem.symptom in ("out-of-bounds", "sanitizer"):
        return "overrun: a missing bounds check"
    if problem.symptom != "wrong-values":
        return "an unsupported dtype or form" if features else "any call shows it"
    if "poison" in problem.detail:
        return "unwritten output"
    return "precision, or the formula for this dtype" if features & set(DTYPES) else "formula"


def _summary(observation: Observation) -> str:
    problems = dict.fromkeys(DESCRIPTIONS[problem.symptom] for problem in observation.problems)
    return ", ".join(problems) or ("raises" if observation.outcome == "raises" else "is right")
