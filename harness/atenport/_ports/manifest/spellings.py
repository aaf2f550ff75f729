"""The other ways in which YAML allows, and people type, the same value."""

import re
from contextlib import suppress
from typing import Any

from msgspec import inspect

MERGE_KEY = "<<"
_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_SEPARATION = re.compile(r"(?<=[:,\[{-])[ \t]+|(?<![ \t])[ \t]+(?=[#\]}\r\n]|\Z)")


def without_separating_tabs(text: str) -> str:
    """YAML forbids a tab only as indentation, but its Python parsers refuse the others too."""
    return _SEPARATION.sub(lambda found: " " * len(found[0]), text) if "\t" in text else text


def merged(mapping: dict[str, Any]) -> dict[str, Any]:
    """Its own keys count over those that `<<` brings, and an earlier mapping's over a later's."""
    own = dict(mapping)
    brought = own.pop(MERGE_KEY, [])
    for other in brought if isinstance(brought, list) else [brought]:
        if not isinstance(other, dict):
            raise ValueError(f"{MERGE_KEY} takes a mapping, or a list of them")
        own |= {key: value for key, value in other.items() if key not in own}
    return own


def respelt(value: Any, kind: inspect.Type) -> Any:
    """As msgspec reads it. The type decides, so a name that looks like a number stays as it is."""
    match kind, value:
        case inspect.IntType(), str():
            with suppress(ValueError):
                return int(value, 0)
        case inspect.BoolType(), str():
            return _BOOLEANS.get(value.lower(), value)
        case inspect.LiteralType(), str() if value.lower() in kind.values:
            return value.lower()
        case inspect.UnionType(), _:
            for member in kind.types:
                value = respelt(value, member)
        case inspect.CollectionType(), list():
            return [respelt(item, kind.item_type) for item in value]
        case inspect.DictType(), dict():
            items = value.items()
            result = {respelt(k, kind.key_type): respelt(v, kind.value_type) for k, v in items}
            return result if len(result) == len(value) else value  # Two spellings of one key.
        case inspect.StructType(), dict():
            types = {field.name: field.type for field in kind.fields}
            return {k: respelt(v, types.get(k, inspect.AnyType())) for k, v in value.items()}
    return value
