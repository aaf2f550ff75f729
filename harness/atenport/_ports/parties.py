"""The implementations that a worker can call, behind one way of calling them."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from atenport._base.errors import UsageError
from atenport._engine.workers import candidates
from atenport._engine.workers.large import filled_tensors
from atenport._engine.workers.protocol import Setup
from atenport._ports.calling import gathered, split_arguments
from atenport._ports.generators.levels import default_cases
from atenport._ports.load import register
from atenport._ports.manifest.model import BUILTIN, CANDIDATE
from atenport._ports.manifest.reader import read_ops
from atenport._ports.manifest.specs import spec_of
from atenport._ports.schema import DtypeName, Form, Schema, parse_number
from atenport._toolchain.plan import namespace_of
from atenport.spec import Call, Spec


class Parties:
    def __init__(self, setup: Setup) -> None:
        family = read_ops(Path(setup.manifest))
        self.setup = setup
        self.op = {op.name: op for op in family}[setup.op]
        self.device = (
            torch.device("cpu") if setup.device == "cpu" else torch.device("cuda", setup.gpu)
        )
        for name, path in setup.libraries.items():
            register(family, name, Path(path))
        if setup.candidate:
            self._candidate, self._candidate_in_place = candidates.find(setup.candidate)

    @cached_property
    def forms(self) -> tuple[Form, ...]:
        forms = dict.fromkeys(schema.form for schema in self.op.schemas.values())
        if self.setup.candidate:
            if self._candidate_in_place is None:
                forms.pop("in-place", None)
            if "out" in forms and not self._candidate_takes_out():
                del forms["out"]
            if not forms:
                raise UsageError(f"{self.setup.candidate} has none of the forms of {self.op.name}.")
        return tuple(forms)

    def bind(
        self, party: str, schema: Schema, arguments: Mapping[str, Any]
    ) -> Callable[[], Any] | None:
        """The call, ready to make. None if the party has no such overload."""
        spec, values = spec_of(self.op), gathered(schema, arguments)
        values |= {n: getattr(torch, v) for n, v in values.items() if isinstance(v, DtypeName)}
        if party == BUILTIN and type(spec).builtin is not Spec.builtin:
            defaults = {p.name: parse_number(p.default) for p in schema.parameters if p.default}
            call = Call(**defaults | dict(values))
            return partial(spec.builtin, call, values.get(schema.written or ""))
        if party == CANDIDATE:
            function = self._candidate_in_place if schema.form == "in-place" else self._candidate
            positional, named = split_arguments(schema, values, self.op.keyword_only)
        else:
            namespace = getattr(torch.ops, "aten" if party == BUILTIN else namespace_of(party))
            packet = getattr(namespace, schema.function, None)
            if packet is None and party == BUILTIN:  # ATen starts some names with an underscore.
                packet = getattr(namespace, f"_{schema.function}", None)
            function = getattr(packet, schema.overload or "default", None)
            positional, named = split_arguments(schema, values)
        return None if function is None else partial(function, *positional, **named)

    def _candidate_takes_out(self) -> bool:
        stated = candidates.takes_out(self._candidate)
        if stated is not None:
            return stated
        # Compiled code with no signature. Its argument parser raises TypeError for any `out`.
        cases = default_cases(self.op, self.setup.device, (), 0)
        case = next(case for case in cases if self.op.schemas[case.overload].form == "out")
        values = case.arguments | filled_tensors(self.op, case, self.device)
        for out in (None, values["out"]):
            call = self.bind(CANDIDATE, self.op.schemas[case.overload], values | {"out": out})
            assert call
            try:
                call()
            except TypeError:
                continue
            except Exception:  # It is for the cases to report.
                pass
            return True
        return False
