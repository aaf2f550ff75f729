"""Shows a step in a terminal or a log."""

import difflib
import textwrap
from collections.abc import Iterator

from rich.console import Console

from atenport._ports.tour.judge import AGREES, ALONE, CHANGED, IDENTICAL, MENDED
from atenport._ports.tour.model import Tour
from atenport._ports.tour.run import Visit
from atenport._report.terminal import say
from atenport._report.text import duration, finding_lines, headline

_DIFF_STYLES = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}
_PROSE_WIDTH = 100


def show_step(console: Console, tour: Tour, number: int) -> None:
    step = tour.steps[number]
    say(console, f"\nStep {number} of {len(tour.steps)}: {step.title}", "bold underline")
    _prose(console, step.why)
    old = tour.files(number - 1)
    for role, path in step.files.items():
        say(console, "")
        new_lines = _lines(tour, path)
        if number == 1:
            say(console, path, "bold")
            say(console, "\n".join(new_lines))
            continue
        old_lines = _lines(tour, old[role]) if role in old else []
        source = old.get(role, "/dev/null")
        for line in difflib.unified_diff(old_lines, new_lines, source, path, lineterm=""):
            styles = (style for start, style in _DIFF_STYLES.items() if line.startswith(start))
            say(console, line, next(styles, ""))
    say(console, "")


def show_outcome(console: Console, tour: Tour, number: int, outcome: Visit) -> None:
    row, turn = outcome.row, tour.steps[number].wrong_turn
    if outcome.caught and turn:
        say(console, f"{row.device}: WRONG TURN, caught: {outcome.caught.title}", "bold yellow")
        for line in finding_lines(outcome.caught, None):
            say(console, f"  {line}")
        _prose(console, turn.why, "  ", "yellow")
    for finding in row.findings:
        say(console, headline(row, finding), "bold red")
        for line in finding_lines(finding, None):
            say(console, f"  {line}")
    for surprise in outcome.surprises:
        say(console, f"{row.device}: not as the tour says: {surprise}", "bold red")
    rival = f"step {outcome.before}" if outcome.before else "the reference"
    verdict = "FAIL" if not outcome.as_told else "otherwise a pass" if outcome.caught else "pass"
    say(
        console,
        f"{row.device}: parity against {rival}: {verdict}, "
        f"{row.cases} cases in {' and '.join(tour.dtypes)}",
        "green" if outcome.as_told else "bold red",
    )
    for line in _tallies(outcome):
        say(console, f"  {line}")
    for timing in outcome.timings:
        others = [f"{rival}: {duration(timing.medians[party])}" for party in timing.ratios]
        against = "".join(f" ({other})" for other in others)
        own = duration(timing.medians.get(timing.subject))
        say(console, f"{row.device}: time, {timing.name}: {own}{against}")


def _tallies(outcome: Visit) -> Iterator[str]:
    row, before = outcome.row, outcome.before
    counts = {name: row.notes.get(name, 0) for name in (AGREES, IDENTICAL, CHANGED, MENDED, ALONE)}
    met = ", ".join(f"{each.name} ({each.cases})" for each in row.differences if each.cases)
    if before is None:
        if met:
            yield f"wrong or refused, as op.yaml declares: {met}"
    else:
        yield f"{counts[AGREES]} agree with step {before}, {counts[IDENTICAL]} of them bit for bit"
        if counts[CHANGED]:
            yield f"{counts[CHANGED]} changed on purpose: {met}"
        if counts[MENDED]:
            yield f"mended: a case that step {before} fails now passes"
        if counts[ALONE]:
            yield f"{counts[ALONE]} judged by the reference alone"
    yield from (f"{count} not run: {reason}" for reason, count in row.not_run.items())
    yield from (f"{count} not covered: {reason}" for reason, count in row.not_covered.items())


def _lines(tour: Tour, path: str) -> list[str]:
    return (tour.op.family.workspace / path).read_text("utf-8", errors="replace").splitlines()


def _prose(console: Console, text: str, indent: str = "", style: str = "") -> None:
    width = min(console.width, _PROSE_WIDTH)
    say(console, textwrap.fill(text, width, initial_indent=indent, subsequent_indent=indent), style)
