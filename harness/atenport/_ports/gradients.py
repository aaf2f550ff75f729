"""Judges gradients: by the built-in's in float64, or else by differences of the spec."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from msgspec.structs import replace

from atenport._base.errors import first_line
from atenport._base.names import BUILTIN
from atenport._engine.cases.edits import with_storage
from atenport._engine.cases.model import Case, parameter_of
from atenport._engine.coverage import GRADIENTS
from atenport._engine.problems import NotRun, Problem, wrong_values
from atenport._engine.recordings.portable import GRADIENT_OF, distance, widened
from atenport._engine.workers.comparing import worst_element
from atenport._engine.workers.parties import Outcome
from atenport._kernels import derivatives
from atenport._kernels.derivatives import Expected, Tensors
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.specs import spec_of
from atenport._ports.oracle.inputs import call_info
from atenport._ports.oracle.members import members_of, tensors_of
from atenport._ports.oracle.reference import Reference

if TYPE_CHECKING:
    from atenport._ports.parties import PortParties

_MAX_DIFFERENCED = 128  # Elements.


def wrong_gradients(
    parties: "PortParties", case: Case, inputs: Tensors, outcome: Outcome
) -> Iterator[Problem]:
    """`inputs` are the tensors as they were before the call."""
    for name, (values, bounds) in _expected(parties, case, inputs, outcome).items():
        found = outcome.gradients[name]
        found = torch.zeros_like(inputs[name]) if found is None else found
        found = found.detach().to_dense().cpu()
        apart = distance(widened(found), values)
        errors = torch.where((apart > 0) & bounds.isfinite(), apart / bounds, 0)
        errors.masked_fill_(~(values.abs() < torch.finfo(found.dtype).max), 0)
        if (errors > 1).any():
            of = GRADIENT_OF + name
            yield wrong_values(
                of, worst_element(of, found, values, errors, bounds), "wrong-gradient"
            )
            return


def _expected(
    parties: "PortParties", case: Case, inputs: Tensors, outcome: Outcome
) -> dict[str, Expected]:
    wanted = list(outcome.gradients)

    functional = parties.op.functional(parties.op.schemas[case.overload])

    def builtin(tensors: Tensors) -> Any:
        overload = functional.name if functional else case.overload
        returned = parties.bind(BUILTIN, replace(case, overload=overload), tensors).call()
        first = parameter_of(next(iter(tensors)))  # In place, an op on lists returns nothing.
        return (
            [t for n, t in tensors.items() if parameter_of(n) == first]
            if returned is None
            else returned
        )

    try:
        return derivatives.by_autograd(builtin, inputs, wanted, outcome.incoming)
    except Exception as error:
        why = "it has no such overload" if isinstance(error, NotRun) else first_line(error)
    is_real = not any(each.is_complex() for each in (*inputs.values(), *outcome.incoming.values()))
    if not (is_real and case.numel <= _MAX_DIFFERENCED):
        raise NotRun(f"large or complex calls need the built-in's: {why}", lacks=GRADIENTS)
    return _by_the_spec(parties.op, case, inputs, wanted, outcome.incoming)


def _by_the_spec(
    op: Op, case: Case, inputs: Tensors, wanted: list[str], incoming: Tensors
) -> dict[str, Expected]:
    """Member by member. A tensor that members share gets the sum of their gradients."""
    # The spec may round as the case's dtype would, and differences would then be noise.
    for name in (name for name, each in inputs.items() if each.is_floating_point()):
        case = with_storage(case, name, dtype="float64")
    schema, expected = op.schemas[case.overload], dict[str, Expected]()
    for index, member in enumerate(members_of(op, case)):
        spec = Reference(op, member.case, spec_of(op).result(call_info(schema, member.case)))
        own = tensors_of(member, inputs, index)
        own = {name: each.reshape(member.case.tensors[name].shape) for name, each in own.items()}
        names = [name for name in own if member.names[name] in wanted]
        weights = {"result": incoming[f"result[{index}]" if schema.lists else "result"]}
        found = derivatives.by_differences(partial(_evaluated, spec), own, names, weights)
        for name, (values, bounds) in found.items():
            before = expected.get(member.names[name], (0, 0))
            expected[member.names[name]] = Expected(before[0] + values, before[1] + bounds)
    return expected


def _evaluated(spec: Reference, tensors: Tensors) -> torch.Tensor:
    floats = {name: each.numpy() for name, each in tensors.items() if each.is_floating_point()}
    return torch.from_numpy(spec.of(floats))
