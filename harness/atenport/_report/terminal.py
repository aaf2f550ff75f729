"""Renders a result for a terminal or a log."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from atenport._base.names import party_name
from atenport._base.text import counted, printable
from atenport._engine.results import Timing
from atenport._engine.statistics import Ratio
from atenport._report import speed, text
from atenport._report.coverage import coverage_lines
from atenport._report.model import Result
from atenport._report.text import duration

_STYLES = {"pass": "green", "fail": "bold red", "not-run": "yellow"}
_MAX_FINDINGS = 40


def new_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    return console


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text), style), soft_wrap=True)


def show(console: Console, result: Result, result_file: Path) -> None:
    for line in dict.fromkeys(text.machine(part.environment) for part in result.parts):
        say(console, line, "dim")
    findings = [(row, finding) for row in result.results for finding in row.findings]
    for row, finding in findings[:_MAX_FINDINGS]:
        say(console, f"\n{text.headline(row, finding)}", "bold red")
        for line in text.finding_lines(finding, result_file):
            say(console, f"  {line}")
    if (rest := len(findings) - _MAX_FINDINGS) > 0:
        say(console, f"\nThe result file has {counted(rest, 'more finding')}.")
    if speed.has_benchmarks(result):
        for device, timings in speed.by_device(result.timings).items():
            _show_benchmarks(console, device, speed.subject_of(result, timings), timings)
    if result.arguments.command != "bench":
        console.print(_parity_table(result))
    for label, line in text.remarks(result):
        say(console, f"{label}: {line}", "yellow" if label == "not run" else "")
    if met := {each.name for row in result.results for each in row.differences if each.cases}:
        say(console, f"{counted(len(met), 'declared difference')} occurred, as op.yaml expects.")
    for comparison in result.comparisons:
        for line in comparison.details:
            say(console, line)
        if comparison.verdict == "pass":  # Or else the verdict gives it.
            say(console, comparison.conclusion, "green")
    show_coverage(console, result)
    verdict = f"{text.verdict_word(result)}: {text.verdict_reason(result)}"
    say(console, verdict, "bold green" if result.verdict == "pass" else "bold red")


def show_coverage(console: Console, result: Result) -> None:
    for label, line in coverage_lines(result):
        say(console, f"{label}: {line}.")


def _table(left: list[str], right: list[str]) -> Table:
    table = Table(*left, box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in right:
        table.add_column(printable(heading), justify="right")
    for column in table.columns:
        column.overflow = "fold"
    return table


def _parity_table(result: Result) -> Table:
    subject, timings = speed.subject_of(result, result.timings), speed.by_row(result.timings)
    before, *beside = speed.baselines(result)
    parties = [before, subject, *map(party_name, beside)]
    table = _table(["op", "device"], ["cases", "verdict", *parties])
    for row in result.results:
        times = ["-"] * len(parties)
        for first in timings.get((row.op, row.device), [])[:1]:
            times = [duration(first.medians.get(p)) for p in (before, first.subject, *beside)]
        verdict = Text(text.VERDICTS[row.verdict], _STYLES[row.verdict])
        table.add_row(printable(row.op), row.device, str(row.cases), verdict, *times)
    return table


def _show_benchmarks(console: Console, device: str, subject: str, timings: list[Timing]) -> None:
    rivals = speed.rivals(timings)
    compared = (heading for party in rivals for heading in (party_name(party), "speed-up"))
    table = _table(
        [device, "row", "form", "dtype"],
        [subject, *compared, "GB/s", "of limit", *["host"] * (device == "cuda")],
    )
    for timing in timings:
        names = map(printable, (timing.op, timing.name, timing.form, timing.dtype))
        table.add_row(*names, *_figures(timing, rivals))
    console.print(table)
    for line in speed.summary(device, timings):
        say(console, line)


def _figures(timing: Timing, rivals: list[str]) -> list[str | Text]:
    cells: list[str | Text] = [duration(timing.medians.get(timing.subject))]
    for party in rivals:
        cells += [duration(timing.medians.get(party)), _speed_up(timing.ratios.get(party))]
    cells.append(
        f"{timing.gb_per_second:.0f}" if timing.gb_per_second and timing.size != "tiny" else "-"
    )
    cells.append(f"{timing.share_of_limit:.0%}" if timing.share_of_limit else "-")
    if timing.device == "cuda":
        cells.append(duration(timing.host_seconds.get(timing.subject)))
    return cells


def _speed_up(ratio: Ratio | None) -> Text:
    style = {"faster": "green", "slower": "red"}.get(ratio.verdict, "") if ratio else ""
    return Text(text.speed_up(ratio), style)
