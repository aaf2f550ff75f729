"""Shows a migration's diffs, builds, checks and history."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from atenport._base.names import ORIGINAL
from atenport._base.text import counted, printable
from atenport._engine.recordings.header import Recording
from atenport._engine.results import Finding, Timing
from atenport._migration.extension.model import Build
from atenport._migration.results import FAULTS, Checked, EntryFault, Gap, Summary
from atenport._migration.stable.terminal import show_proof
from atenport._migration.workspace import Step
from atenport._report import text
from atenport._report.terminal import say, show_coverage

_VERDICTS = {
    "pass": Text("pass", "green"),
    "fail": Text("FAIL", "bold red"),
    "not-run": Text("NOT RUN", "yellow"),
    "agrees": Text("agrees", "green"),
    "differs": Text("DIFFERS", "bold red"),
    "no-build": Text("DOES NOT BUILD", "bold red"),
    "unchecked": Text("NOT CHECKED", "yellow"),
}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def show_diff(console: Console, diff: str) -> None:
    for line in diff.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        say(console, line, _DIFF_STYLES.get(line[:1], ""))


def first_few(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + ", ..." * (len(names) > 5)


def show_builds(console: Console, checked: Checked, patch_of: str) -> None:
    """Once they are over, since a progress bar has the terminal until then."""
    builds = checked.builds
    for name, build in builds.items():
        _show_build(console, name, build, with_patch=name == patch_of)
    if len(builds) < 2 or not any(build.cuda_sources for build in builds.values()):
        return
    if not all(build.cuda for build in builds.values()):
        say(console, "The CUDA sources were NOT BUILT, so no change to them is checked.", "yellow")
    elif not all(build.has_gpu for build in builds.values()):
        say(console, "The CUDA sources were compiled, and NOT RUN: there is no GPU.", "yellow")


def _show_build(console: Console, name: str, build: Build, with_patch: bool) -> None:
    for skipped in build.skipped:
        what = "SET ASIDE, as it does not build" if skipped.failed else "Not built"
        say(console, f"{what} in {name}: {skipped.name}: {skipped.reason}", "yellow")
    if not with_patch:
        return
    for note in build.notes:
        say(console, f"Building {name}: {note}", "dim")
    if build.patch:
        say(console, f"To build {name} with today's torch, a copy of it was patched:", "bold")
        show_diff(console, build.patch)


def _table(*headings: str, numbers: Sequence[str] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        table.add_column(
            heading, justify="right" if heading in numbers else "left", overflow="fold"
        )
    return table


def show_recordings(console: Console, calls: Sequence[Recording]) -> None:
    table = _table("entry point", "kind", "device", "calls", numbers=["calls"])
    counts = Counter((call.header.entry, call.header.kind, call.header.device) for call in calls)
    for (entry, kind, device), count in sorted(counts.items()):
        table.add_row(printable(entry), kind, device, str(count))
    console.print(table)


def show_steps(console: Console, steps: Sequence[Step]) -> None:
    table = _table("step", "change", "built with", "parity", numbers=["step"])
    for number, step in enumerate(steps, 1):
        built = "" if step.verdict == "unchecked" else "plain torch" if step.plain else "TH headers"
        table.add_row(str(number), printable(step.title), built, _VERDICTS[step.verdict])
    console.print(table)


def _show_fault(
    console: Console, fault: EntryFault, other: str, findings: list[Finding], result_file: Path
) -> None:
    is_shared = fault.standing == "shared"
    what = f"{'the ORIGINAL' if is_shared else other} {FAULTS[fault.fault]}"
    title = f"{fault.entry} on {fault.device}: {what} ({counted(fault.cases, 'case')})"
    say(console, f"\n{title}", "bold yellow" if is_shared else "bold red")
    say(console, f"  {fault.recording}, {fault.variant}")
    if all(finding.detail != fault.detail for finding in findings):
        for line in fault.detail.splitlines()[:6]:
            say(console, f"  {line}")
    for finding in findings:
        say(console, f"  Smallest case in which {finding.title}:")
        for line in text.finding_lines(finding, result_file):
            say(console, f"    {line}")
    if is_shared:
        say(console, f"  So does {other}. The fault's id is {fault.id}")


def _times(timing: Timing | None) -> list[str]:
    if timing is None:
        return ["-"] * 3
    ratio = timing.ratios.get(ORIGINAL)
    times = [text.duration(timing.medians.get(party)) for party in (ORIGINAL, timing.subject)]
    return [*times, f"about {ratio.value:.1f}x" if ratio else "-"]


def _show_rows(console: Console, result: Summary, timings: Sequence[Timing]) -> None:
    numbers = ["calls", "cases", "noise", "error"]
    times = [ORIGINAL, printable(result.other), "speed-up"] if timings else []
    table = _table("entry point", "device", *numbers, "verdict", *times, numbers=numbers + times)
    timed = {(timing.op, timing.device): timing for timing in timings}
    for row in result.results:
        figures = [f"{row.noise:.1e}" if row.noise else "0", f"{row.error:.2g}"]
        cells = [str(row.calls), str(row.cases), *(figures if row.compared else "--")]
        speed = _times(timed.get((row.entry, row.device))) if timings else []
        table.add_row(printable(row.entry), row.device, *cells, _VERDICTS[row.verdict], *speed)
    console.print(table)


def show_result(
    result: Summary, kept: Mapping[str, str], console: Console, result_file: Path
) -> None:
    run = result.run
    assert run
    undeclared, unshown = result.undeclared(kept), {each.id: each for each in run.findings}
    for fault in (*undeclared, *(f for f in result.findings if f.standing == "differs")):
        findings = [unshown.pop(name) for name in fault.findings if name in unshown]
        _show_fault(console, fault, result.other, findings, result_file)
    _show_rows(console, result, run.timings)
    for row in result.results:
        for note in row.notes:
            say(console, f"{row.entry} on {row.device}: {note}", "yellow")
    for label, line in text.remarks(run):
        if label not in ("note", "not run"):  # Those are told above and below.
            say(console, f"{label}: {line}", "dim")
    for name in sorted({f.id for f in result.findings if f.standing == "shared"} & set(kept)):
        say(console, f"kept: {name}: {kept[name]}", "dim")
    show_unrecorded(console, result)
    for call in result.missed:
        say(console, f"NOT COMPARED: {call}", "yellow")
    show_coverage(console, run)
    say(console, summary(result), "bold green" if result.passes else "bold red")
    if result.proof:
        show_proof(console, result.proof, result.torch)
    if undeclared:
        advice = "Mend them, or run: atenport migrate keep ID --reason TEXT"
        say(console, f"It shares {len(undeclared)} fault(s) with the original. {advice}", "yellow")


def show_unrecorded(console: Console, result: Summary) -> None:
    if result.unrecorded:
        say(
            console, f"NOT CHECKED, with no recorded call: {', '.join(result.unrecorded)}", "yellow"
        )


def show_mended(console: Console, result: Summary, before: Summary | None) -> None:
    """What a mend is proven by."""
    if names := sorted(result.mended - (before.mended if before else set())):
        say(console, f"Mended, as the check shows: {', '.join(names)}", "bold green")
    else:
        say(
            console,
            "No fault that the check can see went away, so the mend is NOT PROVEN.",
            "yellow",
        )


def show_gaps(
    console: Console, gaps: Sequence[Gap], stopping: Sequence[Gap], patterns: Sequence[str]
) -> None:
    if accepted := [gap.name + " (CUDA)" * gap.needs_gpu for gap in gaps if gap not in stopping]:
        say(console, f"Accepted, and NOT RUN: {', '.join(accepted)}", "yellow")
    if not stopping:
        return
    say(console, "\nThe patch changes code that nothing ran:", "bold red")
    for gap in stopping:
        lines = ", ".join(map(str, gap.lines[:8])) + ", ..." * (len(gap.lines) > 8)
        place = f", line{'s' * (len(gap.lines) > 1)} {lines}" if lines else ""
        say(console, f"  {gap.name}{place}\n    {gap.why}")
    names = dict.fromkeys([*patterns, *(gap.shortest_name for gap in stopping)])
    options = shlex.join(word for name in names for word in ("--accept", name))
    say(console, f"Record more calls, or accept it unchecked with these options:\n  {options}")


def summary(result: Summary) -> str:
    cases = counted(sum(row.cases for row in result.results), "case")
    absent = sum(row.verdict == "not-run" for row in result.results)
    rest = f" {absent} of {len(result.results)} rows were NOT RUN." if absent else ""
    if result.differs:
        count = sum(finding.standing == "differs" for finding in result.findings)
        return f"FAIL: {result.other} differs from the original in {count} way(s).{rest}"
    if result.missed:
        advice = "Mend the cause, or delete them from recordings/ and record others."
        return f"NO VERDICT: {len(result.missed)} recorded call(s) were not compared. {advice}"
    if result.agrees:
        return f"PASS: {result.other} agrees with the original in {cases}.{rest}"
    return f"NO VERDICT: no values were compared.{rest}"
