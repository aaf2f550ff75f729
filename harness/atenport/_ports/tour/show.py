"""Shows a step in a terminal or a log."""

import textwrap
from collections.abc import Iterator

from rich.console import Console

from atenport._ports.tour.checker import Visit
from atenport._ports.tour.judge import AGREES, ALONE, CHANGED, IDENTICAL, MENDED
from atenport._ports.tour.listing import listing, new_helpers
from atenport._ports.tour.model import Tour
from atenport._report.terminal import say
from atenport._report.text import duration, finding_lines, headline

_DIFF_STYLES = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}
_PROSE_WIDTH = 100


def show_step(console: Console, tour: Tour, number: int, full: bool) -> None:
    step = tour.steps[number]
    say(console, f"\nStep {number} of {len(tour.steps)}: {step.title}", "bold underline")
    _prose(console, step.why)
    for role in step.files:
        say(console, "")
        for line in listing(tour, number, role, full):
            styles = (style for start, style in _DIFF_STYLES.items() if line.startswith(start))
            say(console, line, next(styles, ""))
    if helpers := new_helpers(tour, number):
        say(console, "\nNew names:", "bold")
    for name, meaning in helpers.items():
        _prose(console, f"{name} {meaning}.", "  ")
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
    cases = f"{row.cases} cases in {' and '.join(tour.dtypes)}"
    if not outcome.as_told:
        verdict, style = f"FAIL, {cases}", "bold red"
    elif outcome.caught:
        verdict, style = f"no other fault in {cases}", "yellow"
    else:
        verdict, style = f"pass, {cases}", "green"
    say(console, f"{row.device}: parity against {rival}: {verdict}", style)
    for line in _tallies(outcome):
        say(console, f"  {line}")
    _show_differences(console, tour, outcome)
    for timing in outcome.timings:
        others = [f"{rival}: {duration(timing.medians[party])}" for party in timing.ratios]
        against = "".join(f" ({other})" for other in others)
        own = duration(timing.medians.get(timing.subject))
        say(console, f"{row.device}: time, {timing.name}: {own}{against}")


def _tallies(outcome: Visit) -> Iterator[str]:
    row, before = outcome.row, outcome.before
    counts = {name: row.notes.get(name, 0) for name in (AGREES, IDENTICAL, MENDED, ALONE)}
    if before is not None:
        yield f"{counts[AGREES]} agree with step {before}, {counts[IDENTICAL]} of them bit for bit"
        if counts[MENDED]:
            yield f"mended: a case that step {before} fails now passes"
        if counts[ALONE]:
            yield f"{counts[ALONE]} judged by the reference alone"
    yield from (f"{count} not run: {reason}" for reason, count in row.not_run.items())
    yield from (f"{count} not covered: {reason}" for reason, count in row.not_covered.items())


def _show_differences(console: Console, tour: Tour, outcome: Visit) -> None:
    reasons = {each.name: each.reason for each in tour.op.differences}
    met = [each for each in outcome.row.differences if each.cases]
    if met and outcome.before:
        say(console, f"  {outcome.row.notes.get(CHANGED, 0)} changed on purpose:")
    elif met:
        say(console, "  Some are wrong or refused, in ways that op.yaml declares:")
    for each in met:
        cases = f"{each.cases} case" + "s" * (each.cases != 1)
        _prose(console, f"{each.name}, in {cases}: {reasons[each.name]}", "    ")


def _prose(console: Console, text: str, indent: str = "", style: str = "") -> None:
    width = min(console.width, _PROSE_WIDTH)
    say(console, textwrap.fill(text, width, initial_indent=indent, subsequent_indent=indent), style)
