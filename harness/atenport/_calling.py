"""How a call's arguments are passed: by position up to the schema's `*`, and the rest by name."""

from collections.abc import Collection, Mapping
from typing import TypeVar

from atenport._schema import Schema

T = TypeVar("T")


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
