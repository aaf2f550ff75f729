"""The door for a workspace's op: its parties share one worker, and its manifest judges them."""

from collections.abc import Iterator

from msgspec import Struct

from atenport._base.names import BUILTIN, CANDIDATE, LEGACY, Device, Form, party_name
from atenport._engine import coverage
from atenport._engine.cases.model import Case
from atenport._engine.checker import Checker
from atenport._engine.door import Door, Failure, Judgement
from atenport._engine.problems import Observation
from atenport._engine.results import Declared, Finding, Row
from atenport._engine.script import Staging, loading, variable
from atenport._engine.workers.protocol import Check, Setup
from atenport._engine.workers.session import Session
from atenport._ports.calling import gathered, split_arguments
from atenport._ports.declarations import Drafts, undeclared
from atenport._ports.generators.factory import primary_dtype
from atenport._ports.generators.simpler import simpler
from atenport._ports.judge import Judge
from atenport._ports.libraries import loading_lines, namespace_of
from atenport._ports.manifest.model import Op
from atenport._ports.oracle.contract import contract_of
from atenport._ports.oracle.rules import rules_of
from atenport._ports.oracle.traits import traits_of
from atenport._report.model import Arguments

WORKER = "atenport._ports.parties"


class Loadable(Struct, frozen=True):
    manifest: str  # The op's own, since a worker that read them all would be slow to replace.
    libraries: dict[str, str]  # By implementation.


def setup_of(
    op: Op, device: Device, libraries: dict[str, str], candidate: str | None = None
) -> Setup:
    sources = Loadable(str(op.family.manifest), libraries)
    return Setup(WORKER, op.name, device, sources, candidate=candidate)


def checker_of(judge: Judge, session: Session, arguments: Arguments, row: Row) -> Checker:
    """Also enters in the row what its cases are to meet."""
    # Differences are declared for the usual cases. Fewer or other ones may not meet them all.
    narrowed = (
        bool(arguments.dtypes or arguments.narrowing)
        or arguments.sanitize
        or arguments.command != "parity"
    )
    expect(judge, row, must_meet_differences=not narrowed and arguments.seed == 0)
    door = PortDoor(judge, session, arguments)
    return Checker(door, row, arguments.timeout, shrinks=arguments.command != "replay")


def expect(judge: Judge, row: Row, must_meet_differences: bool) -> None:
    op = judge.op
    row.differences = [
        Declared(
            name=each.name,
            kind=each.kind,
            party=LEGACY if each.legacy else BUILTIN,
            reason=each.reason,
            required=must_meet_differences
            and not each.intermittent
            and (judge.builtin_is_surveyed or not each.builtin),
        )
        for each in judge.differences
    ]
    row.coverage = coverage.Coverage(
        dtypes=dict.fromkeys(op.dtypes, False),
        forms=dict.fromkeys((schema.form for schema in op.schemas.values()), False),
        layouts=dict.fromkeys(coverage.LAYOUTS, False),
        checks={coverage.GRADIENTS: False, coverage.FAKE_KERNELS: False},
    )


class PortDoor(Door):
    def __init__(self, judge: Judge, session: Session, arguments: Arguments) -> None:
        self.judge, self.session, self.arguments = judge, session, arguments
        self.op, self.subject, self.device = judge.op, judge.subject, judge.device
        self.dtype = primary_dtype(self.op.dtypes_among(arguments.dtypes))
        self._drafts = Drafts(judge)
        self._has_derivative = arguments.command == "replay"

    def attempt(self, case: Case, seconds: float) -> Judgement:
        if (form := self.form(case)) not in self.session.ready.forms:
            lack = Observation("not-covered", message=f"the candidate has no {form} form")
            return Judgement({self.subject: lack})
        sanitize = self.arguments.sanitize
        parties = (self.subject,) if sanitize else tuple(self.judge.parties(case))
        may_assert = sanitize and self.judge.on_gpu(case) == "asserts"
        seen = self.session.check(Check(case, parties), seconds, may_assert)
        subject = seen[self.subject]
        if not subject.ran and self.arguments.where:
            return Judgement({self.subject: subject})
        if case.backward and self.subject == CANDIDATE:
            self._has_derivative |= subject.outcome == "returns"
            # A backward that never works is none. In place, autograd refuses most compositions.
            if subject.in_backward and (form == "in-place" or not self._has_derivative):
                why = f"the backward of the {form} form raises"
                return Judgement(
                    {
                        self.subject: Observation(
                            "not-covered", message=why, lacks=coverage.GRADIENTS
                        )
                    }
                )
        # The built-in's own answer may excuse a refusal.
        if subject.shows("refuses") and (self.subject == CANDIDATE or subject.lacks_memory):
            if BUILTIN not in seen:
                seen |= self.session.check(Check(case, (BUILTIN,)), seconds)
            if subject.lacks_memory and seen[BUILTIN].outcome != "returns" and case.is_chunked:
                why = "not enough memory, for the kernel or for the built-in"
                seen = {self.subject: Observation("not-run", message=why)}
        return self.judge.judge(case, seen)

    def retire(self) -> None:
        self.session.retire()

    def traits(self, case: Case) -> frozenset[str]:
        return traits_of(self.op, case)

    def simpler(self, case: Case) -> Iterator[Case]:
        return simpler(self.op, case, self.dtype)

    def form(self, case: Case) -> Form:
        return self.op.schemas[case.overload].form

    def title(self, failure: Failure) -> str:
        title = super().title(failure)
        if failure.is_relative:
            title = f"{party_name(self.subject)} and {party_name(failure.party)} differ"
        return title + undeclared(failure, self.subject)

    def advise(self, finding: Finding, failure: Failure, case: Case, judgement: Judgement) -> None:
        form, traits = self.form(case), self.traits(case)
        self._drafts.add(finding, failure, judgement, form, case, traits)

    def blamed(self, failure: Failure) -> str:
        return self.subject if failure.is_relative and failure.party == BUILTIN else failure.party

    def staging(self, case: Case, party: str) -> Staging:
        schema = self.op.schemas[case.overload]
        given = gathered(schema, case.numbers | {name: variable(name) for name in case.tensors})
        texts = {n: f"[{', '.join(v)}]" if isinstance(v, list) else v for n, v in given.items()}
        by_name = self.op.keyword_only if party == CANDIDATE else ()
        positional, named = split_arguments(schema, texts, by_name)
        listed = ", ".join([*positional, *(f"{name}={text}" for name, text in named.items())])
        rules = rules_of(self.op, case, contract_of(self.op, case))
        kernel = list(self._loading(case, party))
        return Staging(
            self.device, rules, kernel, f"kernel({listed})", sanitized=self.arguments.sanitize
        )

    def _loading(self, case: Case, party: str) -> Iterator[str]:
        schema = self.op.schemas[case.overload]
        if party == CANDIDATE:
            yield from loading((self.arguments.candidate or "") + "_" * (schema.form == "in-place"))
        elif party == BUILTIN:
            yield f"kernel = torch.ops.aten.{'_' * bool(schema.lists)}{schema.attribute}"
        else:
            yield loading_lines(self.arguments.workspace, self.op.name)
            yield f"kernel = torch.ops.{namespace_of(party)}.{schema.attribute}"
