"""Writes the functions of atenport.ops from the schemas.

They are compiled from source, so that each has a real signature, costs one Python call, and can be
traced by torch.compile. Where torch's signature does not follow from the schemas, a family's
functions.py has the function.
"""

from collections.abc import Callable, Iterator, Sequence  # noqa: F401 (the functions use it)
from functools import cache, wraps
from pathlib import Path
from typing import Any

import torch

from atenport._ports.calling import split_arguments
from atenport._ports.load import load
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.schema import Parameter, Schema

_ANNOTATIONS = {"Tensor": "torch.Tensor", "Scalar": "complex", "ScalarType": "torch.dtype"}
_FUNCTIONS_FILE = "functions.py"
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
        written = _defined_in(op.family.folder / _FUNCTIONS_FILE)
        for name in dict.fromkeys(schema.function for schema in op.schemas.values()):
            if name in written:
                functions[name] = _loading(op.name, written[name])
                continue
            source = "\n".join(_source(op, [s for s in op.schemas.values() if s.function == name]))
            # Shared globals let torch.compile find the names that the function uses.
            exec(compile(source, f"<atenport.ops.{name}>", "exec"), globals(), functions)
    return functions


@cache
def _defined_in(path: Path) -> dict[str, Any]:
    scope: dict[str, Any] = {}  # It has no name, or torch.compile would try to import that.
    if path.exists():
        exec(compile(path.read_text(), path, "exec"), scope)
    return scope


def _loading(op: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        _ensure_loaded(op)
        return function(*args, **kwargs)

    return call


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
    return variables | {each.name: "out" for schema in schemas for each in schema.outs}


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


def _result_type(schema: Schema) -> str:
    """What torch's own function makes of the results, if anything."""
    if len(schema.results) > 1 and hasattr(torch.return_types, schema.function):
        return f"torch.return_types.{schema.function}"
    return "tuple" * any(each.is_list for each in schema.results)


def _source(op: Op, schemas: list[Schema]) -> Iterator[str]:
    variables, first = _variables(op, schemas), schemas[0]
    types: dict[str, dict[str, None]] = {}
    defaults: dict[str, str | None] = {}
    for parameter in (p for schema in schemas for p in schema.parameters):
        variable = variables[parameter.name]
        is_several = variable == "out" and len(first.results) > 1
        annotation = "Sequence[torch.Tensor]" if is_several else _annotation(parameter)
        types.setdefault(variable, {})[annotation] = None
        if parameter.optional or variable == "out":
            types[variable]["None"] = None
        defaults.setdefault(variable, "None" if variable == "out" else parameter.default)
    declared = {
        variable: f"{variable}: {' | '.join(types[variable])}"
        + (f" = {default}" if default else "")
        for variable, default in defaults.items()
    }
    named = [declared.pop(name) for name in list(declared) if name in (*op.keyword_only, "out")]
    signature = ", ".join([*declared.values(), *(["*", *named] if named else [])])
    is_single = [each.declared for each in first.results] == ["Tensor"]
    returns = "torch.Tensor" if is_single else "Sequence[torch.Tensor]"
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
        values = {p.name: variables[p.name] for p in schema.parameters}
        if len(schema.outs) > 1:
            values |= {each.name: f"out[{place}]" for place, each in enumerate(schema.outs)}
        positional, by_name = split_arguments(schema, values)
        arguments = ", ".join([*positional, *(f"{name}={v}" for name, v in by_name.items())])
        call = f"torch.ops.atenport.{schema.attribute}({arguments})"
        yield f"    if {' and '.join(tests) or True}:"
        if schema.written and not schema.results:
            yield f"        {call}\n        return {variables[schema.written]}"
        else:
            yield f"        return {_result_type(schema)}({call})"
    yield f"    raise TypeError('no overload of {first.function} takes these arguments')"
