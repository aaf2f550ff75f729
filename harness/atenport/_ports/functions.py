"""Writes the functions of atenport.ops from the schemas.

They are compiled from source, so that each has a real signature, costs one Python call, and can be
traced by torch.compile.
"""

from collections.abc import Callable, Iterator, Sequence  # noqa: F401 (the functions use it)
from functools import cache
from typing import Any

import torch  # noqa: F401 (the functions use it)

from atenport._ports.calling import split_arguments
from atenport._ports.load import load
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.schema import Parameter, Schema

_ANNOTATIONS = {"Tensor": "torch.Tensor", "Scalar": "complex", "ScalarType": "torch.dtype"}
_loaded: set[str] = set()


def _ensure_loaded(op: str) -> bool:
    if op not in _loaded:
        load(None, [op], spares=False)
        _loaded.add(op)
    return True


# What torch.compiler.assume_constant_result sets, without the seconds that importing it takes.
_ensure_loaded._dynamo_marked_constant = True  # type: ignore[attr-defined]


@cache
def bundled_functions() -> dict[str, Callable[..., Any]]:
    functions: dict[str, Callable[..., Any]] = {}
    for op in Workspace().ops.values():
        for name in dict.fromkeys(schema.function for schema in op.schemas.values()):
            source = "\n".join(_source(op, [s for s in op.schemas.values() if s.function == name]))
            # Shared globals let torch.compile find the names that the function uses.
            exec(compile(source, f"<atenport.ops.{name}>", "exec"), globals(), functions)
    return functions


def _variables(op: Op, schemas: list[Schema]) -> dict[str, str]:
    """Overloads may name one position differently. The function takes the first one's name."""
    variables = {"self": "input"}
    leading = [p.name for p in schemas[0].parameters if p.name not in op.keyword_only]
    for schema in schemas:
        for position, parameter in enumerate(schema.parameters):
            is_renamed = parameter.name not in (*leading, *op.keyword_only) and position < len(
                leading
            )
            variables.setdefault(
                parameter.name, leading[position] if is_renamed else parameter.name
            )
    return variables


def _annotation(parameter: Parameter) -> str:
    element = _ANNOTATIONS.get(parameter.type, parameter.type)
    return f"Sequence[{element}]" if parameter.is_list else element


def _test(variable: str, parameter: Parameter) -> str:
    """Tells this parameter's type from the others that the variable can have."""
    if parameter.is_list:
        negation = "" if parameter.type == "Tensor" else "not "
        starts = f"({variable} and isinstance({variable}[0], torch.Tensor))"
        return f"isinstance({variable}, (list, tuple)) and {negation}{starts}"
    if parameter.type == "Tensor":
        return f"isinstance({variable}, torch.Tensor)"
    return f"not isinstance({variable}, (torch.Tensor, list, tuple))"


def _source(op: Op, schemas: list[Schema]) -> Iterator[str]:
    variables, first = _variables(op, schemas), schemas[0]
    types: dict[str, dict[str, None]] = {}
    defaults: dict[str, str | None] = {}
    for parameter in (p for schema in schemas for p in schema.parameters):
        variable = variables[parameter.name]
        types.setdefault(variable, {})[_annotation(parameter)] = None
        if parameter.optional or parameter.name == "out":
            types[variable]["None"] = None
        defaults.setdefault(variable, "None" if parameter.name == "out" else parameter.default)
    declared = {
        variable: f"{variable}: {' | '.join(types[variable])}"
        + (f" = {default}" if default else "")
        for variable, default in defaults.items()
    }
    named = [declared.pop(name) for name in list(declared) if name in op.keyword_only]
    signature = ", ".join([*declared.values(), *(["*", *named] if named else [])])
    returns = "Sequence[torch.Tensor]" if first.lists else "torch.Tensor"
    yield f"def {first.function}({signature}) -> {returns}:"
    yield f"    {' or '.join(schema.text for schema in schemas)!r}"
    yield f"    _ensure_loaded({op.name!r})"
    for schema in schemas:
        own = {variables[p.name]: p for p in schema.parameters}
        tests = [_test(v, p) for v, p in own.items() if len(types[v].keys() - {"None"}) > 1]
        tests += ["out is not None"] * ("out" in own)
        tests += [
            f"{variable} {'is' if default == 'None' else '=='} {default}"
            for variable, default in defaults.items()
            if variable not in own
        ]
        positional, by_name = split_arguments(schema, {p.name: v for v, p in own.items()})
        arguments = ", ".join([*positional, *(f"{name}={v}" for name, v in by_name.items())])
        call = f"torch.ops.atenport.{schema.attribute}({arguments})"
        yield f"    if {' and '.join(tests) or True}:"
        if schema.lists and schema.written:
            yield f"        {call}\n        return {variables[schema.written]}"
        else:
            yield f"        return {f'tuple({call})' if schema.lists else call}"
    yield f"    raise TypeError('no overload of {first.function} takes these arguments')"
