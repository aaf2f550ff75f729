"""Writes the functions of atenport.ops from the schemas.

They are compiled from source, so that each has a real signature, costs one Python call, and can be
traced by torch.compile.
"""

from collections.abc import Callable, Iterator
from functools import cache

import torch

from atenport._calling import split_arguments
from atenport._load import load
from atenport._manifest.model import Op
from atenport._manifest.workspace import Workspace
from atenport._schema import Schema

_ANNOTATIONS = {"Tensor": "torch.Tensor", "Scalar": "complex"}
_loaded: set[str] = set()


def _ensure_loaded(op: str) -> bool:
    if op not in _loaded:
        load(None, [op])
        _loaded.add(op)
    return True


# What torch.compiler.assume_constant_result sets, without the seconds that importing it takes.
_ensure_loaded._dynamo_marked_constant = True  # type: ignore[attr-defined]


@cache
def bundled_functions() -> dict[str, Callable[..., torch.Tensor]]:
    functions: dict[str, Callable[..., torch.Tensor]] = {}
    for op in Workspace().ops.values():
        for name in dict.fromkeys(schema.function for schema in op.schemas.values()):
            source = "\n".join(_source(op, [s for s in op.schemas.values() if s.function == name]))
            # Shared globals let torch.compile find the names that the function uses.
            exec(compile(source, f"<atenport.ops.{name}>", "exec"), globals(), functions)
    return functions


def _variable(parameter: str) -> str:
    return "input" if parameter == "self" else parameter


def _source(op: Op, schemas: list[Schema]) -> Iterator[str]:
    types: dict[str, dict[str, None]] = {}
    defaults: dict[str, str | None] = {}
    for parameter in (p for schema in schemas for p in schema.parameters):
        annotations = types.setdefault(parameter.name, {})
        annotations[_ANNOTATIONS.get(parameter.type, parameter.type)] = None
        if parameter.optional or parameter.name == "out":
            annotations["None"] = None
        defaults[parameter.name] = "None" if parameter.name == "out" else parameter.default
    declared = {
        name: f"{_variable(name)}: {' | '.join(types[name])}" + (f" = {default}" if default else "")
        for name, default in defaults.items()
    }
    named = [declared.pop(name) for name in list(declared) if name in op.keyword_only]
    signature = ", ".join([*declared.values(), *(["*", *named] if named else [])])
    yield f"def {schemas[0].function}({signature}) -> torch.Tensor:"
    yield f"    {' or '.join(schema.text for schema in schemas)!r}"
    yield f"    _ensure_loaded({op.name!r})"
    either = [name for name, kinds in types.items() if len(kinds.keys() - {"None"}) > 1]
    for schema in schemas:
        tests = [
            f"{'' if n in schema.tensors else 'not '}isinstance({_variable(n)}, torch.Tensor)"
            for n in either
        ]
        tests += [f"out is {'not ' * (schema.form == 'out')}None"] if "out" in types else []
        positional, by_name = split_arguments(
            schema, {p.name: _variable(p.name) for p in schema.parameters}
        )
        arguments = ", ".join(
            [*positional, *(f"{name}={value}" for name, value in by_name.items())]
        )
        yield f"    if {' and '.join(tests) or True}:"
        yield f"        return torch.ops.atenport.{schema.attribute}({arguments})"
    yield f"    raise TypeError('no overload of {schemas[0].function} takes these arguments')"
