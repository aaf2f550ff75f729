"""Judges gradients: by the built-in's in float64, or else by differences of the spec."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import torch
from msgspec.structs import replace

from atenport._base.errors import first_line
from atenport._base.names import BUILTIN
from atenport._engine.cases.edits import with_storage
from atenport._engine.cases.model import Case, parameter_of
from atenport._engine.problems import NotRun, Problem, wrong_values
from atenport._engine.recordings.portable import GRADIENT_OF, distance, widened
from atenport._engine.workers.comparing import worst_element
from atenport._engine.workers.parties import Outcome
from atenport._kernels import derivatives
from atenport._kernels.derivatives import Expected, Tensors
from atenport._ports.manifest.specs import spec_of
from atenport._ports.oracle.inputs import call_info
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
        why = "there is no built-in" if isinstance(error, NotRun) else first_line(error)
    is_real = not any(each.is_complex() for each in (*inputs.values(), *outcome.incoming.values()))
    if parties.op.schemas[case.overload].lists or not (is_real and case.numel <= _MAX_DIFFERENCED):
        raise NotRun(f"gradients of large or complex calls, or of lists: {why}", planned=False)

    # The spec may round as the case's dtype would, and differences would then be noise.
    for name in (name for name, each in inputs.items() if each.is_floating_point()):
        case = with_storage(case, name, dtype="float64")
    result = spec_of(parties.op).result(call_info(parties.op.schemas[case.overload], case))
    spec = Reference(parties.op, case, result)

    def reference(tensors: Tensors) -> torch.Tensor:
        floats = {name: each.numpy() for name, each in tensors.items() if each.is_floating_point()}
        return torch.from_numpy(spec.of(floats))

    return derivatives.by_differences(reference, inputs, wanted, outcome.incoming)
