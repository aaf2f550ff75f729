"""The tables in names.toml."""

import tomllib
from pathlib import Path

_TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def _spread(table: str) -> dict[str, str]:
    pairs = _TABLES[table].items()
    return {name: new.replace("*", name) for names, new in pairs for name in names.split()}


NAMES, MACROS, MEMBERS = map(_spread, ("names", "macros", "members"))
OPERATORS: dict[str, str] = _TABLES["operators"]
WRAPPED: dict[str, list[int]] = _TABLES["wrapped"]
STANDARD_HEADERS: dict[str, list[str]] = {k: v.split() for k, v in _TABLES["headers"].items()}
ATEN_NAMESPACES = ("at", "torch", "c10")
