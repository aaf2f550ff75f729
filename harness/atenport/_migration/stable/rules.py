"""The table in rules.toml, and the findings that a step makes by it."""

from pathlib import Path

import msgspec

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.findings import ScanFinding
from atenport._migration.scan.rules import Group, Rule
from atenport._migration.scan.source import Source


class _StableTable(msgspec.Struct, forbid_unknown_fields=True):
    group: list[Group]
    rule: list[Rule]


_TABLE = msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=_StableTable)
STABLE_GROUPS = {group.name: group for group in _TABLE.group}
STABLE_RULES = {rule.name: rule for rule in _TABLE.rule}


class Remarks:
    """What one step finds, at places in the tree as it was before that step."""

    def __init__(self) -> None:
        self.findings: list[ScanFinding] = []

    def add(self, file: Source, offset: int, name: str, message: str, automatic: bool) -> None:
        rule = STABLE_RULES[name]
        self.findings.append(
            ScanFinding(*file.place(offset), name, rule.severity, message, rule.fix, automatic)
        )

    def mend(self, file: CppFile, index: int, rule: str, message: str = "") -> None:
        self.add(file, file.tokens.starts[index], rule, message or file.words[index], True)

    def leave(self, file: CppFile, index: int, rule: str, message: str = "") -> None:
        self.add(file, file.tokens.starts[index], rule, message or file.words[index], False)
