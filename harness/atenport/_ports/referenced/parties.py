"""In a worker: an op's implementations, and the reference that they are judged by."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec
import torch

from atenport._base.names import BUILTIN, CANDIDATE, REFERENCE, Form
from atenport._engine.cases.model import Case
from atenport._engine.problems import NotRun, Observation
from atenport._engine.workers.callables import Function
from atenport._engine.workers.fakes import has_fake_kernel
from atenport._engine.workers.parties import Bound, Outcome, Tensors, Truth
from atenport._engine.workers.protocol import Check, Time, Timed
from atenport._kernels.calling import Callables
from atenport._kernels.guarding import rules_of
from atenport._kernels.messages import Offer, Pair
from atenport._kernels.parties import KernelParties
from atenport._ports.libraries import namespace_of
from atenport._ports.load import register
from atenport._ports.lookup import builtin_of
from atenport._ports.manifest.reader import read_ops
from atenport._ports.overloads import Variants, variants_of
from atenport._ports.referenced.calls import expression_for, expression_of, schema_for
from atenport._ports.referenced.made import MadeCall
from atenport._ports.referenced.messages import INVALID, Cast, Making, Refusal

_KEYS = ("CompositeImplicitAutograd", "CompositeExplicitAutograd")


@cache
def _function(expression: str) -> Function:
    function: Function = eval(expression, {"torch": torch})
    return function


class _Implementations(Callables):
    def __init__(self, pair: Pair, device: torch.device, variants: Variants) -> None:
        super().__init__(pair, device)
        self.variants = variants

    def function(self, party: str, case: Case) -> Function:
        if party == REFERENCE:
            return super().function(party, case)
        schema = schema_for(self.variants, case)
        if party == BUILTIN:
            if (builtin := builtin_of(schema)) is None:
                raise NotRun(f"ATen has no {schema.name}")
            return _function(expression_of(f"torch.ops.{builtin}", schema, case))
        name = schema.name
        has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
        keys = self.device.type.upper(), *_KEYS
        if not any(has_kernel(f"{namespace_of(party)}::{name}", key) for key in keys):
            raise NotRun(f"{party} has no kernel for {name}", planned=True)
        return _function(expression_for(party, self.variants, case))


class _MustRefuse(Truth):
    def __init__(self, case: Case, refusal: Refusal) -> None:
        why = f"the built-in raises {refusal.message}"
        self.rules = replace(rules_of(case, refusal.written), must_refuse=why)

    def judge(self, party: str, outcome: Outcome) -> Observation:
        raise AssertionError("A call that must be refused has no values to judge.")


class ReferencedParties(KernelParties):
    def load(self) -> Offer:
        sources = msgspec.convert(self.setup.sources, Cast)
        if self.setup.candidate:
            return self.load_callables(sources.pair)
        family = read_ops(Path(sources.loadable.manifest))
        for name, path in sources.loadable.libraries.items():
            register(family, name, Path(path))
        [op] = (op for op in family if op.name == sources.op)
        [variants] = (v for v in variants_of(op.schemas.values()) if v.lead.name == self.setup.name)
        self.pair = sources.pair
        self.callables = _Implementations(self.pair, self.device, variants)
        in_place = variants.others.get("in-place")
        has_fake = has_fake_kernel(self.callables.functions[CANDIDATE])
        return Offer(in_place.name if in_place else None, "out" in variants.others, has_fake)

    def bind(self, party: str, case: Case, tensors: Tensors) -> Bound:
        if case.recording:
            return super().bind(party, case, tensors)
        return Bound(self._made.bound(party))

    def time(self, request: Time) -> Timed:
        return (
            super().time(request) if request.case.recording else self._make(request).time(request)
        )

    def _make(self, request: Check | Time) -> MadeCall:
        def function_of(party: str, form: Form) -> Function:
            if party in (BUILTIN, REFERENCE):
                if form == "functional":
                    return self.callables.functions[REFERENCE]
                party = BUILTIN  # A reference has no other form.
            if party == CANDIDATE:
                return self.callables.functions[CANDIDATE]
            return self.callables.function(party, msgspec.structs.replace(case, overload=form))

        case = request.case
        return MadeCall(msgspec.convert(request.known, Making), self.device, function_of)

    def truth_of(self, request: Check) -> Truth:
        if not request.case.recording:
            self._made = self._make(request)
            return self._made
        if request.case.kind == INVALID:
            return _MustRefuse(request.case, msgspec.convert(request.known, Refusal))
        return super().truth_of(request)


load = ReferencedParties
