"""Renders a result for a terminal or a log."""

import statistics
from collections import defaultdict
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from atenport._manifest.model import BUILTIN, CANDIDATE, LEGACY
from atenport._results.model import Ratio, Result, Timing
from atenport._results.text import duration, finding_lines, headline, printable, summary

_VERDICTS = {
    "pass": Text("pass", "green"),
    "fail": Text("FAIL", "bold red"),
    "not-run": Text("NOT RUN", "yellow"),
}
_MAX_FINDINGS = 40


def new_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    return console


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text), style), soft_wrap=True)


def show(console: Console, result: Result, result_file: Path | None) -> None:
    environment = result.environment
    hardware = f"{environment.cpu} ({environment.cpu_capability}, {environment.threads} threads)"
    say(console, "; ".join([f"torch {environment.torch}", hardware, *environment.gpus]), "dim")
    findings = [(row, finding) for row in result.results for finding in row.findings]
    for row, finding in findings[:_MAX_FINDINGS]:
        say(console, f"\n{headline(row, finding)}", "bold red")
        for line in finding_lines(finding, result_file):
            say(console, f"  {line}")
    if len(findings) > _MAX_FINDINGS:
        say(console, f"\n{len(findings) - _MAX_FINDINGS} more findings are in the result file.")
    if result.arguments.command == "bench":
        _show_benchmarks(console, result)
    else:
        console.print(_parity_table(result))
    for line in _footnotes(result):
        say(console, line, "yellow" if line.startswith("not run") else "")
    say(console, summary(result), "bold green" if result.exit_status == 0 else "bold red")


def _table(left: list[str], right: list[str]) -> Table:
    table = Table(*left, box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in right:
        table.add_column(heading, justify="right")
    for column in table.columns:
        column.overflow = "fold"
    return table


def _parity_table(result: Result) -> Table:
    subject = CANDIDATE if result.arguments.candidate else result.arguments.implementation
    table = _table(["op", "device"], ["cases", "verdict", "legacy", printable(subject), "built-in"])
    medians = {(timing.op, timing.device): timing.medians for timing in result.timings}
    for row in result.results:
        times = (
            duration(medians.get((row.op, row.device), {}).get(party))
            for party in (LEGACY, subject, BUILTIN)
        )
        table.add_row(printable(row.op), row.device, str(row.cases), _VERDICTS[row.verdict], *times)
    return table


def _footnotes(result: Result) -> list[str]:
    """One line for each remark, naming all the rows that it is about."""
    remarks: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for row in result.results:
        if row.verdict == "not-run":
            remarks["not run", row.device, row.reason].append(row.op)
        for label, counts in (("not run", row.not_run), ("note", row.notes)):
            for text, count in counts.items():
                remarks[label, row.device, text].append(f"{row.op} ({count} cases)")
    for timing in result.timings:
        for party, problem in timing.problems.items():
            label = "timed, but wrong" if party in timing.medians else "not timed"
            remarks[label, timing.device, f"{party} {problem}"].append(
                f"{timing.op} ({timing.name})"
            )
    lines = [
        f"{label}: {', '.join(ops)} on {device}: {text}"
        for (label, device, text), ops in remarks.items()
    ]
    met = {
        declared.name for row in result.results for declared in row.differences if declared.cases
    }
    if met:
        lines.append(f"{len(met)} declared differences occurred; the result file lists them.")
    arguments = result.arguments
    if len(arguments.shards) < arguments.shard_count:
        held = ", ".join(map(str, arguments.shards)) or "none"
        lines.append(f"This holds shard {held} of {arguments.shard_count}.")
    return lines


def _ratio(ratio: Ratio | None) -> Text:
    if ratio is None:
        return Text("-")
    style = {"faster": "green", "slower": "red"}.get(ratio.verdict, "")
    return Text(f"{ratio.value:.2f}x [{ratio.low:.2f}, {ratio.high:.2f}] {ratio.verdict}", style)


def _show_benchmarks(console: Console, result: Result) -> None:
    for device in dict.fromkeys(timing.device for timing in result.timings):
        timings = [timing for timing in result.timings if timing.device == device]
        subject = timings[0].subject
        others = list(dict.fromkeys(party for timing in timings for party in timing.ratios))
        headings = [
            subject,
            *(heading for party in others for heading in (party, "speed-up")),
            "GB/s",
            "of limit",
        ]
        table = _table(
            [device, "row", "form", "dtype"],
            [*map(printable, headings), *(["host"] * (device == "cuda"))],
        )
        for timing in timings:
            table.add_row(
                *map(printable, (timing.op, timing.name, timing.form, timing.dtype)),
                *_figures(timing, others),
            )
        console.print(table)
        for party in others:
            if large := [
                t.ratios[party].value for t in timings if t.size == "large" and party in t.ratios
            ]:
                mean = statistics.geometric_mean(large)
                say(
                    console,
                    f"{device}, {len(large)} large rows against {party}: "
                    f"geometric mean {mean:.2f}x, lowest {min(large):.2f}x",
                )


def _figures(timing: Timing, others: list[str]) -> list[str | Text]:
    cells: list[str | Text] = [duration(timing.medians.get(timing.subject))]
    for party in others:
        cells += [duration(timing.medians.get(party)), _ratio(timing.ratios.get(party))]
    cells.append(
        f"{timing.gb_per_second:.0f}" if timing.gb_per_second and timing.size != "tiny" else "-"
    )
    cells.append(f"{timing.share_of_limit:.0%}" if timing.share_of_limit else "-")
    if timing.device == "cuda":
        cells.append(duration(timing.host_seconds.get(timing.subject)))
    return cells
