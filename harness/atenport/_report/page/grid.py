"""The grid of ops by device and kind of check. What failed comes first."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

from atenport._base.names import DEVICES, Device
from atenport._base.text import counted
from atenport._engine.results import Row, Verdict
from atenport._report.model import Result
from atenport._report.text import NOT_ASKED_FOR

State = Literal["pass", "fail", "partly-run", "not-run", "no-case"]


@dataclass(frozen=True)
class Cell:
    state: State
    label: str  # In words, for a tooltip and a screen reader.
    failed: int = 0


@dataclass(frozen=True)
class Grid:
    device: Device
    counts: Counter[Verdict]  # Of ops.
    kinds: list[str]
    rows: list[tuple[Row, list[Cell]]]
    not_run: dict[str, list[str]]  # The ops that ran in part or not at all, by the reason.


def grids(result: Result) -> list[Grid]:
    fullest_first = sorted(result.results, key=lambda row: -len(row.kinds))
    kinds = list(dict.fromkeys(kind for row in fullest_first for kind in row.kinds))
    found = [_grid(result, device, kinds) for device in DEVICES]
    return sorted(found, key=lambda grid: (not grid.counts["fail"], not grid.rows))


def _grid(result: Result, device: Device, kinds: list[str]) -> Grid:
    ops = dict.fromkeys(row.op for row in result.results)
    own = [row for row in result.results if row.device == device]
    own = own or [Row(op=op, device=device, reason=NOT_ASKED_FOR) for op in ops]
    rows, not_run = [], defaultdict(list)
    for row in sorted(own, key=lambda row: row.verdict != "fail"):
        if row.verdict == "not-run" or row.reason:
            not_run[row.reason].append(row.op)
        if row.verdict != "not-run" or row.cases:
            rows.append((row, [_cell(row, kind) for kind in kinds]))
    return Grid(device, Counter(row.verdict for row in own), kinds, rows, dict(not_run))


def _cell(row: Row, kind: str) -> Cell:
    tally = row.kinds.get(kind)
    if tally is None:
        if row.reason:  # The row was cut short, so it may have had such cases.
            return Cell("not-run", f"{kind}: not run; {row.reason}")
        return Cell("no-case", f"{kind}: {row.op} has no such case here")
    counts = {"failed": tally.failed, "passed": tally.passed, "not run": tally.not_run}
    counts["not covered"] = tally.not_covered
    words = ", ".join(f"{counted(n, 'case')} {what}" for what, n in counts.items() if n)
    label = f"{kind}: {words}" + f"; {row.reason}" * bool(row.reason)
    if tally.failed:
        return Cell("fail", label, tally.failed)
    if not tally.passed:
        return Cell("not-run" if tally.not_run or row.reason else "no-case", label)
    return Cell("partly-run" if tally.not_run or row.reason else "pass", label)
