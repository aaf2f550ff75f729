"""Shows findings, grouped by severity and then by rule."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from rich.console import Console

from atenport._base.text import printable
from atenport._migration.scan.findings import ScanFinding
from atenport._migration.scan.rules import RULES, SEVERITIES, Example, Severity
from atenport._migration.scan.tree import Tree
from atenport._report.terminal import say

_STYLES = {"build": "bold red", "run": "bold red", "hazard": "bold yellow", "deprecated": "bold"}
_ABRIDGED_LINES = 5


def show_findings(
    console: Console,
    findings: Sequence[ScanFinding],
    examples: bool = True,
    abridged: Collection[Severity] = (),
    whole: str = "",
) -> None:
    """`examples` adds a worked one to each rule that has left something for a person.

    A rule of an `abridged` severity gets a few lines, and `whole` names what lists them all.
    """
    by_rule: dict[str, list[ScanFinding]] = defaultdict(list)
    for finding in findings:
        by_rule[finding.rule].append(finding)
    counts = Counter(finding.severity for finding in findings)
    for severity, heading in SEVERITIES.items():
        if counts[severity]:
            say(console, f"\n{heading} ({counts[severity]})", _STYLES[severity])
        for rule in RULES.values():
            if rule.severity != severity or not (found := by_rule[rule.name]):
                continue
            say(console, f"\n  {rule.name}: {rule.problem}", "bold")
            shown = found[:_ABRIDGED_LINES] if severity in abridged else found
            lines = [f"  Fix: {rule.fix}", *map(_line, shown)]
            if len(shown) < len(found):
                lines.append(f"    and {len(found) - len(shown)} more, which {whole} lists")
            if examples and not all(finding.automatic for finding in found):
                lines += _example(rule.example)
            console.file.write(printable("\n".join(lines)) + "\n")  # rich is slow on so many.


def _line(finding: ScanFinding) -> str:
    by_hand = "" if finding.automatic else "  [by hand]"
    path = finding.file.replace("\n", "\\n")
    return f"    {path}:{finding.line}: {finding.message}{by_hand}"


def _example(example: Example) -> Iterator[str]:
    for heading, code in (("For example, this:", example.before), ("becomes:", example.after)):
        yield f"  {heading}"
        yield textwrap.indent(code.rstrip(), " " * 6)
    if example.note:
        yield textwrap.fill(example.note, 100, initial_indent="  ", subsequent_indent="  ")


def show_skipped(console: Console, tree: Tree) -> None:
    for folder in tree.undone:
        say(console, f"A rewrite of {folder} was interrupted, and has been undone.", "yellow")
    for path, reason in tree.skipped.items():
        say(console, f"skipped {path}: {reason}", "yellow" if path in tree.unread else "dim")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
