"""Compares what the parties did on one case, and sets aside what the manifest declares."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from atenport._base.errors import UsageError
from atenport._base.names import BUILTIN, CANDIDATE, LEGACY, Device, Form
from atenport._engine.cases.model import Case
from atenport._engine.door import Failure, Judgement
from atenport._engine.problems import Observation, Problem
from atenport._engine.symptoms import DESCRIPTIONS, FATAL, Symptom
from atenport._ports.manifest.model import Difference, Op
from atenport._ports.oracle.contract import NotListed, contract_of
from atenport._ports.oracle.members import members_of
from atenport._ports.oracle.traits import known_traits, traits_of


@dataclass(frozen=True)
class Judge:
    op: Op
    device: Device
    subject: str
    torch_series: str

    def __post_init__(self) -> None:
        known = known_traits(self.op)
        for difference in self.op.differences:
            for trait in {*difference.when, *difference.unless} - known:
                raise UsageError(
                    f"{self.op.family.folder}/op.yaml: the difference {difference.name!r} names "
                    f"the unknown trait {trait!r}. {self.op.name} has: {', '.join(sorted(known))}."
                )

    @cached_property
    def builtin_is_surveyed(self) -> bool:
        """Until some torch is surveyed, nothing but this one vouches for the spec."""
        surveyed = (self.op.family.surveyed_torch or {}).get(self.device)
        return not surveyed or self.torch_series in surveyed

    @cached_property
    def differences(self) -> list[Difference]:
        return [
            difference
            for difference in (self.op.differences if self.subject != CANDIDATE else ())
            if self.device in (difference.devices or (self.device,))
            and self.torch_series in (difference.torch or (self.torch_series,))
        ]

    def parties(self, case: Case) -> list[str]:
        is_alone = case.is_chunked or case.backward or case.fake or case.context == "graph"
        if is_alone or self.on_gpu(case) == "asserts":
            return [self.subject]
        if self.subject == CANDIDATE:  # The built-in is only there for notes.
            return (
                [CANDIDATE, BUILTIN]
                if self.op.schemas[case.overload].written is None
                else [CANDIDATE]
            )
        legacy = (
            [LEGACY] if LEGACY in self.op.family.implementations and self.subject != LEGACY else []
        )
        return [self.subject, *legacy, BUILTIN]

    def _is_out_of_scope(self, case: Case) -> bool:
        """A new port need not serve every dtype that torch does. A survey declares even that."""
        refusal = contract_of(self.op, case).refusal
        is_unlisted = isinstance(refusal, NotListed) or not case.dtypes <= set(self.op.dtypes)
        return bool(refusal) and is_unlisted and not self.op.family.surveyed_torch

    def on_gpu(self, case: Case) -> str:
        """What a call that is invalid for its values may do on this device."""
        refusal = contract_of(self.op, case).refusal if self.device == "cuda" else None
        return refusal.on_gpu if refusal else "raises"

    def why_undefined(self, case: Case, symptom: Symptom) -> str:
        """Why this is no fault, if the call has no one right result and the symptom is harmless."""
        if symptom in (*FATAL, "out-of-bounds"):
            return ""
        contract = contract_of(self.op, case)
        return str(contract.refusal) if self.on_gpu(case) == "undefined" else contract.undefined

    def judge(self, case: Case, seen: Mapping[str, Observation]) -> Judgement:
        judgement = Judgement(seen)
        failures = list(self._failures(case, seen))
        if not failures:
            return judgement
        traits = traits_of(self.op, case)
        for failure in failures:
            party, symptom = failure.party, failure.problem.symptom
            what = DESCRIPTIONS[symptom]
            if party != self.subject and (names := self._declared(case, traits, failure, seen)):
                judgement.declared |= names
            elif undefined := self.why_undefined(case, symptom):
                if party == self.subject:
                    judgement.notes.add(
                        f"not judged, since ATen defines no answer where {undefined}"
                    )
            elif self.subject == CANDIDATE and party == BUILTIN:
                if failure.is_relative and symptom.startswith("other-"):
                    judgement.notes.add(f"candidate {what} than the built-in")
            elif party == CANDIDATE and _refuses_as_torch_does(symptom, seen):
                judgement.notes.add("candidate refuses a valid call that the built-in refuses too")
            elif (
                party == CANDIDATE
                and symptom == "accepts"
                and (refusal := contract_of(self.op, case).refusal)
                and not refusal.binding
            ):
                judgement.notes.add("candidate accepts a number or 0-dim operand that ATen refuses")
            elif party == BUILTIN and self._is_out_of_scope(case):
                judgement.notes.add("the built-in takes a dtype that op.yaml does not list")
            elif party == BUILTIN and not self.builtin_is_surveyed:
                judgement.notes.add(
                    f"the built-in {what}; op.yaml has not surveyed torch {self.torch_series} here"
                )
            else:
                judgement.failures.append(failure)
        return judgement

    def _failures(self, case: Case, seen: Mapping[str, Observation]) -> Iterator[Failure]:
        subject = seen[self.subject]
        for party, other in seen.items():
            if party == LEGACY != self.subject and not self._legacy_takes(case, other):
                if other.outcome == "returns":
                    yield Failure(
                        party, Problem("accepts", "op.yaml does not list this dtype for it")
                    )
                yield from (Failure(party, p) for p in other.problems if p.symptom in FATAL)
                continue
            yield from (Failure(party, problem) for problem in other.problems)
            if party != self.subject and not (subject.problems or other.problems):
                for problem in self._disagreements(subject, other, party):
                    yield Failure(party, problem, is_relative=True)

    def _legacy_takes(self, case: Case, legacy: Observation) -> bool:
        """It may read a 0-dim operand as a number, whatever its dtype. Then it has to be right."""
        numbers = {name for name, view in case.tensors.items() if not view.shape}
        typed = set(case.tensors) - numbers - set(case.auxiliary) or set(list(case.tensors)[:1])
        dtypes = {case.storage(name).dtype for name in typed}
        return self.op.legacy_takes(
            self.device, dtypes if legacy.outcome == "returns" else case.dtypes
        )

    def _disagreements(
        self, subject: Observation, other: Observation, party: str
    ) -> Iterator[Problem]:
        name = self.subject
        match subject.outcome, other.outcome:
            case "returns", "raises":
                yield Problem("refuses", f"{name} returns, but {party} raises {other.message}")
            case "raises", "returns":
                yield Problem("accepts", f"{party} returns, but {name} raises {subject.message}")
            case "returns", "returns" if subject.strides != other.strides:
                yield Problem(
                    "other-strides",
                    f"{name} gives strides {subject.strides}, and {party} {other.strides}",
                )
            case "raises", "raises" if (
                party == BUILTIN and subject.error_class != other.error_class
            ):
                yield Problem(
                    "other-error", f"{name} raises {subject.message}, and {party} {other.message}"
                )

    def _declared(
        self,
        case: Case,
        traits: frozenset[str],
        failure: Failure,
        seen: Mapping[str, Observation],
    ) -> set[str]:
        form, problem = self.op.schemas[case.overload].form, failure.problem
        # A wrong element of a list is its own member's doing, whatever dtypes the others have.
        dtypes = (
            members_of(self.op, case)[problem.member].case if problem.element else case
        ).dtypes
        return self.declared(failure, seen[self.subject], form, dtypes, traits)

    def declared(
        self,
        failure: Failure,
        subject: Observation,
        form: Form,
        dtypes: set[str],
        traits: frozenset[str],
    ) -> set[str]:
        """The names of the differences that excuse another party's failure."""
        return {
            difference.name
            for difference in self.differences
            if failure.problem.symptom
            in (difference.legacy if failure.party == LEGACY else difference.builtin)
            # A subject that is wrong has its own finding, whatever its outcome.
            and (subject.outcome in difference.ported or subject.problems)
            and difference.covers(form, dtypes, traits)
        }


def _refuses_as_torch_does(symptom: Symptom, seen: Mapping[str, Observation]) -> bool:
    shown = {problem.symptom for problem in seen[BUILTIN].problems} if BUILTIN in seen else set()
    return symptom in ("refuses", "writes-then-refuses") and {"refuses", symptom} <= shown
