"""How a call's arguments are passed: by position up to the schema's `*`, and the rest by name."""

from collections.abc import Collection, Mapping
from itertools import count, takewhile
from typing import Any, TypeVar

from atenport._ports.schema import Schema

T = TypeVar("T")


def gathered(schema: Schema, values: Mapping[str, Any]) -> dict[str, Any]:
    """Collects `self[0]`, `self[1]` and so on into `self`. A lone member becomes a list of one."""
    arguments = {p.name: values[p.name] for p in schema.parameters if p.name in values}
    for name in schema.lists:
        keys = takewhile(values.__contains__, (f"{name}[{index}]" for index in count()))
        arguments[name] = [values[name]] if name in values else [values[key] for key in keys]
    return arguments


def split_arguments(
    schema: Schema, values: Mapping[str, T], by_name: Collection[str] = ()
) -> tuple[list[T], dict[str, T]]:
    positional: list[T] = []
    named: dict[str, T] = {}
    in_order = True
    for parameter in schema.parameters:
        name = parameter.name
        in_order &= name in values and not parameter.keyword_only and name not in by_name
        if in_order:
            positional.append(values[name])
        elif name in values:
            named[name] = values[name]
    return positional, named
