"""Renders a result as the text of a porting pull request, in GitHub's Markdown."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from atenport._base.names import LEGACY, party_name
from atenport._base.text import counted, printable
from atenport._engine.results import Row, Timing
from atenport._report import differences, speed, text
from atenport._report.coverage import coverage_lines
from atenport._report.model import Result
from atenport._report.text import duration, speed_up

_MAX_CHARACTERS = 60_000  # GitHub takes 65,536 in a pull request's text, and its author needs some.
_MAX_LISTED = 20
_MAX_LINE = 600
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
# GitHub would make a mention, a reference, a link or an emoji of these, unless they are code.
_LIVE = re.compile(r"@|#\d|GH-\d|://|www\.|:[\w+-]+:", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d*)([-+=.)])")


def markdown(result: Result) -> str:
    """The folded sections are left out if they would not fit."""
    page = _blocks(_opening(result))
    for title, body in _folded(result):
        section = _blocks([f"<details><summary>{title}</summary>", *body, "</details>"])
        fits = len(page) + len(section) < _MAX_CHARACTERS
        page += section if fits else _blocks([f"{title}: too long for here. See the HTML report."])
    return page.removesuffix("\n")


def _escaped(words: str) -> str:
    line = printable(words).replace("\n", r"\n").replace("\t", r"\t").strip()
    line = line if len(line) <= _MAX_LINE else line[:_MAX_LINE] + "…"
    safe = _BLOCK_START.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", html.escape(line, quote=False)))
    if _LIVE.search(line):
        return "<code>" + re.sub(r"(?<!\\)[:.]", r"\\\g<0>", safe) + "</code>"
    return safe


def _blocks(blocks: Iterable[str]) -> str:
    return "".join(f"{block}\n\n" for block in blocks if block)


def _list(items: Sequence[str]) -> str:
    rest = [f"and {len(items) - _MAX_LISTED} more"] * (len(items) > _MAX_LISTED)
    return "\n".join(f"- {_escaped(item)}" for item in (*items[:_MAX_LISTED], *rest))


def _table(left: Sequence[str], right: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Its cells are Markdown already."""
    rule = ["---"] * len(left) + ["--:"] * len(right)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in ([*left, *right], rule, *rows))


def _opening(result: Result) -> Iterator[str]:
    yield f"**{text.verdict_word(result)}:** {_escaped(text.verdict_reason(result))}"
    timed = speed.by_row(result.timings)
    if shown := [r for r in result.results if r.cases or r.findings or (r.op, r.device) in timed]:
        yield _before_and_after(result, shown)
    if result.timings and result.arguments.is_migration:
        yield "Times are medians of a few rounds of each entry point's largest recorded call."
    elif result.timings:
        yield "Times are medians of each op's first benchmark. " + (
            "Brackets hold 99% intervals. Means are geometric, over the op's large rows."
            if speed.has_benchmarks(result)
            else "They are brief. `atenport bench` times carefully, and gives intervals."
        )
    findings = [
        f"{text.headline(row, finding)}: {finding.detail}"
        for row in result.results
        for finding in row.findings
    ]
    remarks = list(text.remarks(result))
    not_run = [f"{device}: {text.NOT_ASKED_FOR}" for device in text.devices_left_out(result)]
    sections = {
        "Findings": findings,
        "Speed": [
            line
            for device, timings in speed.by_device(result.timings).items()
            if speed.gain_over_torch(timings)
            for line in speed.summary(device, timings)
        ],
        "Not run": not_run + [line for label, line in remarks if label == "not run"],
        "Remarks": [f"{label}: {line}" for label, line in remarks if label != "not run"],
        "Compared with an earlier run": [
            line for each in result.comparisons for line in (each.conclusion, *each.details)
        ],
        "Coverage": [f"{label}: {line}." for label, line in coverage_lines(result)],
        "Runs": [f"{text.scope(part)}: {text.machine(part.environment)}" for part in result.parts],
    }
    for title, items in sections.items():
        if items:
            yield f"**{title}**\n\n{_list(items)}"


def _before_and_after(result: Result, rows: list[Row]) -> str:
    timings = speed.by_row(result.timings)
    rivals = _rivals(result)
    means = rivals if speed.has_benchmarks(result) else []

    def cells(row: Row) -> list[str]:
        own = timings.get((row.op, row.device), [])
        gains = speed.gains(own)
        return [
            _escaped(row.op),
            row.device,
            _parity(result, row),
            *(_timed(own[0], rivals) if own else ["-"] * (2 + 2 * len(rivals))),
            *(f"{gains[party].mean:.2f}x" if party in gains else "-" for party in means),
        ]

    right = [*_headings(result), *(f"Mean vs {party_name(party)}" for party in means)]
    return _table(["Op", "Device", "Parity", "Benchmark"], right, map(cells, rows))


def _parity(result: Result, row: Row) -> str:
    if row.verdict != "pass":
        return f"**{text.VERDICTS[row.verdict]}**"
    if result.arguments.command == "bench":
        return "not checked"
    skipped = sum(row.not_run.values()) + sum(row.not_covered.values())
    return f"pass, {counted(row.cases, 'case')}" + f", {skipped} not run" * bool(skipped)


def _rivals(result: Result) -> list[str]:
    """The first is what came before: legacy, or the built-in where there is none."""
    has_legacy = any(LEGACY in timing.ratios for timing in result.timings)
    return [party for party in speed.baselines(result) if has_legacy or party != LEGACY]


def _headings(result: Result) -> list[str]:
    before, *others = map(party_name, _rivals(result))
    after = _escaped(speed.subject_of(result, result.timings))
    beside = (heading for name in others for heading in (name.capitalize(), f"vs {name}"))
    return [f"Before ({before})", f"After ({after})", "Speed-up", *beside]


def _timed(timing: Timing, rivals: list[str]) -> list[str]:
    cells = [_escaped(f"{timing.name}, {timing.form}, {timing.dtype}")]
    for party in rivals:
        ratio = timing.ratios.get(party)
        gain = f"**{speed_up(ratio)}**" if ratio and ratio.verdict == "slower" else speed_up(ratio)
        if ratio and speed.is_brief(timing):
            gain = f"about {ratio.value:.1f}x"
        cells += [duration(timing.medians.get(party)), gain]
    cells.insert(2, duration(timing.medians.get(timing.subject)))
    return cells


def _folded(result: Result) -> Iterator[tuple[str, list[str]]]:
    tables = []
    for heading, declared in differences.by_heading(result).items():
        rows = [
            [*map(_escaped, (each.name, ", ".join(each.ops), each.reason)), str(each.cases)]
            for each in declared
        ]
        tables.append(_table([_escaped(heading), "Ops", "Reason"], ["Cases"], rows))
    if tables:
        yield "Declared differences", tables
    if speed.has_benchmarks(result):
        rivals = _rivals(result)
        for device, timings in speed.by_device(result.timings).items():
            rows = [[_escaped(timing.op), *_timed(timing, rivals)] for timing in timings]
            table = _table(["Op", "Benchmark"], _headings(result), rows)
            yield f"{counted(len(rows), 'benchmark row')} on {device}", [table]
