"""The table in rules.toml, which drives scan, rewrite and docs/rules.md."""

from pathlib import Path
from typing import Literal

import msgspec

Severity = Literal["build", "run", "hazard", "deprecated"]
SEVERITIES: dict[Severity, str] = {
    "build": "Breaks the build",
    "run": "Breaks when run",
    "hazard": "Hazard",
    "deprecated": "Merely deprecated",
}


class Group(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    summary: str


class Example(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    file: str
    before: str
    after: str
    note: str = ""
    beside: dict[str, str] = {}  # Other files that its tree needs.


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    severity: Severity
    problem: str
    fix: str
    example: Example
    group: str | None = None  # None if it always needs a person.
    mend: str | None = None  # For a hazard that is mended only on request.
    calls: dict[str, str] = {}  # Old name to its replacement; rules.toml explains the notation.
    header: str | None = None  # What those replacements need.
    names: str | None = None  # A pattern for the identifiers that the rule reports.


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    group: list[Group]
    mend: list[Group]
    rule: list[Rule]


_TABLE = msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=_Table)
GROUPS = {group.name: group for group in _TABLE.group}
MENDS = {mend.name: mend for mend in _TABLE.mend}
RULES = {rule.name: rule for rule in _TABLE.rule}
