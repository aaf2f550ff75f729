"""Writes the block of op.yaml that would declare a deviation: one for each finding, as narrow as
the cases that have joined it allow."""

import textwrap
from collections.abc import Collection
from dataclasses import dataclass, field

from atenport._base.names import BUILTIN, CANDIDATE, LEGACY, Form
from atenport._engine.cases.model import Case
from atenport._engine.cases.traits import FAULT_OF_TRAIT
from atenport._engine.door import Failure, Judgement
from atenport._engine.results import Finding
from atenport._engine.symptoms import DESCRIPTIONS
from atenport._ports.judge import Judge
from atenport._ports.oracle.traits import known_traits

_CHOICES = ("refuses", "accepts", "other-strides", "other-error", "wrong-dtype")  # And no bugs.


def undeclared(failure: Failure, subject: str) -> str:
    """The end of a finding's title."""
    return ", and op.yaml does not declare it" * (failure.party != subject)


@dataclass
class _Extent:
    name: str
    traits: set[str]  # Those of the minimal case.
    forms: set[str] = field(default_factory=set)
    dtypes: set[str] = field(default_factory=set)
    outcomes: set[str] = field(default_factory=set)


class Drafts:
    def __init__(self, judge: Judge) -> None:
        self.judge, self._extents = judge, dict[str, _Extent]()

    def add(
        self,
        finding: Finding,
        failure: Failure,
        judgement: Judgement,
        form: Form,
        case: Case,
        traits: frozenset[str],
    ) -> None:
        name = self.judge.subject
        subject = judgement.seen[name]
        # What a wrong port does beside it proves nothing.
        if name == CANDIDATE or subject.problems:
            return
        if finding.id not in self._extents:
            own = set(finding.traits) & known_traits(self.judge.op)
            self._extents[finding.id] = _Extent(self._unused_name(failure, own), own)
        extent = self._extents[finding.id]
        if not extent.traits <= traits:  # It has another cause, which a later run will tell apart.
            return
        extent.forms.add(form)
        extent.dtypes |= case.dtypes
        extent.outcomes.add(subject.outcome)
        finding.declaration = self._block(extent, finding, failure)

    def _unused_name(self, failure: Failure, traits: set[str]) -> str:
        op, device = self.judge.op, self.judge.device
        telling = [
            *sorted(traits - FAULT_OF_TRAIT.keys()),
            *filter(traits.__contains__, FAULT_OF_TRAIT),
        ]
        cause = telling[0] if telling else failure.problem.symptom
        parts = [op.name] * op.has_siblings + [failure.party, cause] + [device] * (device != "cpu")
        stem = "-".join(parts)
        taken = {each.name for each in op.differences} | {x.name for x in self._extents.values()}
        names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
        return next(name for name in names if name not in taken)

    def _block(self, extent: _Extent, finding: Finding, failure: Failure) -> str:
        op, party, symptom = self.judge.op, failure.party, failure.problem.symptom
        # The shrinker keeps a form or a dtype only if the deviation needs it.
        needs_form, needs_dtype = (
            not x.isdisjoint(finding.traits) for x in (extent.forms, extent.dtypes)
        )
        lists: dict[str, Collection[str]] = {
            "ops": [op.name] * op.has_siblings,
            "devices": [self.judge.device],
            "forms": extent.forms if needs_form else (),
            "dtypes": extent.dtypes if needs_dtype else (),
            "when": extent.traits,
            party: [symptom],
            "ported": extent.outcomes,
        }
        who = {LEGACY: "The legacy code", BUILTIN: "The built-in"}[party]
        lines = [
            f"kind: {'intended-change' if symptom in _CHOICES else f'{party}-bug'}",
            *(f"{key}: [{', '.join(sorted(items))}]" for key, items in lists.items() if items),
            f"reason: {who} {DESCRIPTIONS[symptom]}.  # Say why.",
        ]
        return f"- name: {extent.name}\n" + textwrap.indent("\n".join(lines), "  ")
