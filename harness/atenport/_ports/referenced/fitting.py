"""In a worker: whether a call is one of an overload's."""

import itertools
from functools import cache
from typing import Any

import torch

from atenport._base.errors import UsageError
from atenport._kernels.call import ExampleCall
from atenport._ports.schema import Parameter, Schema

_LIBRARY = torch.library.Library("atenport_fitting", "FRAGMENT")
_NUMBERS = itertools.count()


def fitted(schema: Schema, call: ExampleCall) -> ExampleCall | None:
    """The call with all that it can pass by place so passed, or None if it does not fit."""
    values = dict(zip((each.name for each in schema.parameters), call.args, strict=False))
    values |= call.kwargs
    if not all(_is_of_its_kind(p, values[p.name]) for p in schema.parameters if p.name in values):
        return None
    try:
        _with_no_kernel(schema)(*call.args, **call.kwargs)
    except NotImplementedError:  # So torch's parser took the arguments.
        pass
    except (RuntimeError, TypeError, ValueError):
        return None
    positional = (each.name for each in schema.parameters if not each.keyword_only)
    args = tuple(
        values.pop(name) for name in list(itertools.takewhile(values.__contains__, positional))
    )
    return ExampleCall(args, values)


def _is_of_its_kind(parameter: Parameter, value: Any) -> bool:
    """The parser would also take a tensor for a number, and a number for a flag."""
    if value is None:
        return parameter.optional
    members = value if isinstance(value, list | tuple) else [value]
    if parameter.type == "Tensor":
        return all(
            each.layout == torch.strided for each in members if isinstance(each, torch.Tensor)
        )
    is_flag = parameter.type in ("bool", "SymBool")
    return not any(
        isinstance(each, torch.Tensor)
        or (isinstance(each, bool) != is_flag and parameter.type != "Scalar")
        for each in members
    )


@cache
def _with_no_kernel(schema: Schema) -> Any:
    name = f"op{next(_NUMBERS)}"
    try:
        _LIBRARY.define(name + schema.text[schema.text.index("(") :])
    except RuntimeError as error:
        raise UsageError(f"torch refuses the schema {schema.text}: {error}") from None
    return getattr(torch.ops.atenport_fitting, name).default
