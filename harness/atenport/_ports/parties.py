"""In a worker: an op's implementations, behind one way of calling them."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import torch

from atenport._base.errors import UsageError
from atenport._base.names import BUILTIN, CANDIDATE, Form
from atenport._base.numbers import DtypeName, parse_number
from atenport._engine.cases.model import Case
from atenport._engine.problems import NotRun
from atenport._engine.workers import callables
from atenport._engine.workers.large import filled_tensors
from atenport._engine.workers.parties import Bound, Parties, Tensors
from atenport._engine.workers.protocol import Check, Ready, Setup, Time, Timed
from atenport._ports.bench.worker import time_parties
from atenport._ports.calling import gathered, split_arguments
from atenport._ports.door import Loadable
from atenport._ports.generators.levels import default_cases
from atenport._ports.libraries import namespace_of
from atenport._ports.load import register
from atenport._ports.lookup import builtin_of, overload_in
from atenport._ports.manifest.reader import read_ops
from atenport._ports.manifest.specs import blame_spec, spec_of
from atenport._ports.oracle.contract import contract_of
from atenport._ports.oracle.rules import rules_of
from atenport._ports.schema import Schema
from atenport._ports.truth import SpecTruth
from atenport.spec import Call, Spec


class PortParties(Parties):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        sources = msgspec.convert(setup.sources, Loadable)
        family = read_ops(Path(sources.manifest))
        self.op = {op.name: op for op in family}[setup.name]
        for name, path in sources.libraries.items():
            register(family, name, Path(path))
        if setup.candidate:
            self._candidate, self._candidate_in_place = callables.find(setup.candidate)
        self.ready = Ready(self._forms())

    def bind(self, party: str, case: Case, tensors: Tensors) -> Bound:
        schema, arguments = self.op.schemas[case.overload], {**case.arguments, **tensors}
        if self.setup.where:
            values = gathered(schema, {n: v for n, v in arguments.items() if n != "out"})
            positional, named = split_arguments(schema, values, self.op.keyword_only)
            self.require_wanted(*positional, **named)
        call = self.call_of(party, schema, arguments)
        if call is None:
            raise NotRun(f"{party} has no such overload", planned=True)
        return Bound(call, op=call.func)

    def truth_of(self, request: Check) -> SpecTruth:
        return SpecTruth(self, request.case)

    def time(self, request: Time) -> Timed:
        return time_parties(self, request)

    def blame(self, error: Exception) -> Exception | None:
        return blame_spec(error)

    def call_of(
        self, party: str, schema: Schema, arguments: Mapping[str, Any]
    ) -> partial[Any] | None:
        """None if the party has no such overload."""
        spec, values = spec_of(self.op), gathered(schema, arguments)
        values |= {n: getattr(torch, v) for n, v in values.items() if isinstance(v, DtypeName)}
        if party == BUILTIN and type(spec).builtin is not Spec.builtin:
            defaults = {p.name: parse_number(p.default) for p in schema.parameters if p.default}
            call = Call(**defaults | dict(values))
            return partial(spec.builtin, call, values.get(schema.written or ""))
        function: Callable[..., Any] | None
        if party == CANDIDATE:
            function = self._candidate_in_place if schema.form == "in-place" else self._candidate
            positional, named = split_arguments(schema, values, self.op.keyword_only)
        else:
            function = (
                builtin_of(schema)
                if party == BUILTIN
                else overload_in(namespace_of(party), schema.function, schema)
            )
            positional, named = split_arguments(schema, values)
        return None if function is None else partial(function, *positional, **named)

    def _forms(self) -> tuple[Form, ...]:
        forms = dict.fromkeys(schema.form for schema in self.op.schemas.values())
        if self.setup.candidate:
            if self._candidate_in_place is None:
                forms.pop("in-place", None)
            if "out" in forms and not self._candidate_takes_out():
                del forms["out"]
            if not forms:
                raise UsageError(f"{self.setup.candidate} has none of the forms of {self.op.name}.")
        return tuple(forms)

    def _candidate_takes_out(self) -> bool:
        stated = callables.takes_out(self._candidate)
        if stated is not None:
            return stated
        # Compiled code with no signature. Its argument parser raises TypeError for any `out`.
        cases = default_cases(self.op, self.setup.device, (), 0)
        case = next(case for case in cases if self.op.schemas[case.overload].form == "out")
        rules = rules_of(self.op, case, contract_of(self.op, case))
        tensors = filled_tensors(case, rules, self.device)
        for out in (None, tensors["out"]):
            try:
                self.bind(CANDIDATE, case, tensors | {"out": out}).call()
            except TypeError:
                continue
            except Exception:  # It is for the cases to report.
                pass
            return True
        return False


load = PortParties
