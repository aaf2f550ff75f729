"""The door for one overload of an op with no spec. The reference judges its implementations."""

from collections.abc import Iterator

from msgspec.structs import replace

from atenport._base.names import BUILTIN, CANDIDATE, LEGACY, Form
from atenport._engine.cases.model import Case
from atenport._engine.door import Failure, Judgement
from atenport._engine.problems import Observation, Problem
from atenport._engine.results import Finding
from atenport._engine.workers.protocol import Check
from atenport._engine.workers.session import Session
from atenport._kernels.door import KernelDoor
from atenport._kernels.examples import stored_example
from atenport._ports.declarations import Drafts, undeclared
from atenport._ports.libraries import loading_lines
from atenport._ports.overloads import Variants
from atenport._ports.referenced.calls import expression_for, schema_for
from atenport._ports.referenced.messages import INVALID, Refusal
from atenport._report.model import Arguments


class ReferencedDoor(KernelDoor):
    def __init__(
        self,
        session: Session,
        variants: Variants,
        drafts: Drafts,
        arguments: Arguments,
        is_builtin: bool,
    ) -> None:
        # A few lines of PyTorch serve many a call by accident, but a port stands in for a built-in.
        strict = arguments.strict or is_builtin
        super().__init__(session, session.setup.sources.pair, strict, arguments.timeout)
        self.variants, self.arguments, self.is_builtin = variants, arguments, is_builtin
        self.drafts, self.judge = drafts, drafts.judge
        self.subject = self.judge.subject

    def invalid_calls(self) -> Iterator[Case]:
        """The built-in refused these for their shapes or numbers, so a port must too."""
        for case in self.refused_by_the_reference().values() if self.is_builtin else ():
            example = stored_example(case.recording)
            # On a GPU, a bad index may rightly end the process.
            is_safe = self.device == "cpu" or not example.integers
            if is_safe and case.dtypes == example.given.dtypes and case.overload == "functional":
                yield replace(case, kind=INVALID, calls=1)

    def rivals_in(self, case: Case) -> tuple[str, ...]:
        libraries = self.session.setup.sources.loadable.libraries
        has_legacy = LEGACY in libraries and self.subject not in (LEGACY, CANDIDATE)
        dtypes = {stored_example(case.recording).dtype_in(case)}
        takes = has_legacy and self.judge.op.legacy_takes(self.device, dtypes)
        return (LEGACY,) if takes and not case.backward else ()

    def attempt(self, case: Case, seconds: float) -> Judgement:
        if case.kind == INVALID:
            return self._attempt_invalid(case, seconds)
        judgement = super().attempt(case, seconds)
        subject, sight = judgement.seen[self.subject], self.sight(case)
        is_alone = case.is_chunked or case.fake or case.context == "graph"
        if not (sight and subject.is_right) or is_alone or self.arguments.command == "bench":
            return judgement
        for party in self.rivals_in(case):
            seen = self.session.check(Check(case, (party,), known=sight.habits), seconds)[party]
            if seen.shows("out-of-bounds"):
                self.retire()
            judgement.seen = {**judgement.seen, party: seen}
            for problem in seen.problems:
                self._add(judgement, Failure(party, problem), case)
        return judgement

    def _attempt_invalid(self, case: Case, seconds: float) -> Judgement:
        theirs = self.measured(case).seen
        if theirs.outcome != "raises":  # The shrinker has made it valid.
            return Judgement({self.subject: Observation("not-covered", message="a valid call")})
        refusal = Refusal(theirs.message, self.habits[case.recording].written)
        seen = self.session.check(Check(case, (self.subject,), known=refusal), seconds)
        judgement = Judgement(seen, is_compared=False)
        for problem in seen[self.subject].problems:
            as_builtins = Failure(BUILTIN, Problem("refuses", theirs.message))
            if problem.symptom == "accepts" and (
                names := self._declared(judgement, as_builtins, case)
            ):
                judgement.declared |= names
            else:
                judgement.failures.append(Failure(self.subject, problem))
        return judgement

    def _add(self, judgement: Judgement, failure: Failure, case: Case) -> None:
        names = self._declared(judgement, failure, case)
        judgement.declared |= names
        judgement.failures += [] if names else [failure]

    def _declared(self, judgement: Judgement, failure: Failure, case: Case) -> set[str]:
        subject = judgement.seen[self.subject]
        return self.judge.declared(
            failure, subject, self.form(case), case.dtypes, self.traits(case)
        )

    def traits(self, case: Case) -> frozenset[str]:
        return super().traits(case) | ({"invalid"} if case.kind == INVALID else set())

    def form(self, case: Case) -> Form:
        return schema_for(self.variants, case).form

    def title(self, failure: Failure) -> str:
        lead = self.variants.lead
        which = f" in {lead.name}" * (lead.name != self.judge.op.name)
        return super().title(failure) + which + undeclared(failure, self.subject)

    def advise(self, finding: Finding, failure: Failure, case: Case, judgement: Judgement) -> None:
        self.drafts.add(finding, failure, judgement, self.form(case), case, self.traits(case))

    def loading(self, case: Case, party: str) -> Iterator[str]:
        if party == CANDIDATE:
            yield from super().loading(case, party)
        else:
            yield loading_lines(self.arguments.workspace, self.judge.op.name)
            yield f"kernel = {expression_for(party, self.variants, case)}"
