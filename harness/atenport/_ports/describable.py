"""Which schemas a spec.py can describe. An op with any other is checked against a reference."""

import re

from atenport._base.numbers import parse_number
from atenport._ports.schema import Schema

_TYPES = re.compile(r"(Tensor|Scalar)(\[])?|(Scalar|ScalarType|SymInt|int|float|bool)\??")
_OF_A_SPECS_CALL = ("info", "raw", "written_dtype")


def require_describable(schema: Schema) -> None:
    """Raises ValueError, with the reason, if no spec can."""
    text = schema.text
    for parameter in schema.parameters:
        name = parameter.name
        if not _TYPES.fullmatch(parameter.declared):
            raise ValueError(
                f"a spec cannot take the parameter '{parameter.declared} {name}': its types are "
                "Tensor, Tensor[], Scalar[], and Scalar, int, SymInt, float, bool and ScalarType "
                "with or without '?'"
            )
        if parameter.alias and not parameter.written:
            raise ValueError(f"a spec cannot describe a view, as of {name} in {text!r}")
        if name in _OF_A_SPECS_CALL:
            raise ValueError(f"a parameter cannot be named {name}, since a spec's call has its own")
        if parameter.default is not None:
            parse_number(parameter.default)
    if sum(parameter.written for parameter in schema.parameters) > 1:
        raise ValueError(f"with a spec only one tensor may be written, unlike in {text!r}")
    if not schema.inputs:
        raise ValueError(f"a spec needs a tensor input, and {text!r} has none")
    if schema.outs and schema.written != "out":
        raise ValueError(f"a spec needs {schema.written} to be named out, in {text!r}")
    results = [result.declared for result in schema.results]
    if schema.lists:
        wanted = {"functional": ["Tensor[]"], "in-place": []}.get(schema.form)
        first = schema.lists[0]
        if first != schema.tensors[0] or schema.written not in (None, first) or results != wanted:
            raise ValueError(
                "with a spec, an op on lists starts with a Tensor[], and returns Tensor[], or () "
                f"if it works in place; {text!r} does not"
            )
    elif results != ["Tensor"]:
        raise ValueError(f"a spec describes one Tensor as the result, unlike that of {text!r}")
