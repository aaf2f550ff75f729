"""Gathers each declared difference from all the rows that declare it."""

from dataclasses import dataclass, field

from atenport._engine.results import Row
from atenport._report.model import Result

# In the order in which a reviewer needs them.
KINDS = {
    "intended-change": "Intended changes",
    "legacy-bug": "Legacy bugs that the port mends",
    "builtin-bug": "Bugs of the built-in",
    "undefined": "Undefined behaviour",
}


@dataclass
class Gathered:
    name: str
    reason: str
    rows: list[tuple[Row, int]] = field(default_factory=list)  # With the cases that met it there.

    @property
    def ops(self) -> list[str]:
        return list(dict.fromkeys(row.op for row, _ in self.rows))

    @property
    def cases(self) -> int:
        return sum(cases for _, cases in self.rows)


def by_heading(result: Result) -> dict[str, list[Gathered]]:
    kinds: dict[str, dict[tuple[str, str], Gathered]] = {kind: {} for kind in KINDS}
    for row in result.results:
        for each in row.differences:
            key = each.name, " ".join(each.reason.split())
            gathered = kinds.setdefault(each.kind, {}).setdefault(key, Gathered(*key))
            gathered.rows.append((row, each.cases))
    kept = {"legacy-bug": "Faults of the original that are kept"}
    headings = kept if result.arguments.is_migration else KINDS
    return {
        headings.get(kind, kind): list(found.values()) for kind, found in kinds.items() if found
    }
