"""Prints docs/rules.md from the table of rules."""

import textwrap
from collections.abc import Iterator

from atenport._migration.scan.rules import GROUPS, MENDS, RULES, SEVERITIES, Rule
from atenport._migration.scan.tree import language_of

_OPENING = """\
<!-- Made from rules.toml by: python -m atenport._migration.scan.catalogue > docs/rules.md -->

# Rules

What [`atenport scan` reports and `atenport rewrite` mends](rewriting.md). A rule with a group
is rewritten, except where the finding says why it cannot be. The others need a person.
"""


def page() -> str:
    return "\n".join([_OPENING, *_overview(), *_sections()])


def _overview() -> Iterator[str]:
    yield "| Group, in order | Does | Rules |\n|---|---|---|"
    for group in GROUPS.values():
        yield f"| `{group.name}` | {group.summary} | {_links(group.name)} |"
    yield f"| | Left for a person | {_links(None)} |\n"
    yield "| [Mend](rewriting.md#mending), on request | Does | Rules |\n|---|---|---|"
    for mend in MENDS.values():
        yield f"| `{mend.name}` | {mend.summary} | {_links(mend.name)} |"
    yield ""


def _links(group: str | None) -> str:
    names = (name for name, rule in RULES.items() if (rule.group or rule.mend) == group)
    return ", ".join(f"[{name}](#{name})" for name in names)


def _sections() -> Iterator[str]:
    for severity, heading in SEVERITIES.items():
        yield f"## {heading}\n\nIn a scan file, the severity is `{severity}`.\n"
        for rule in RULES.values():
            if rule.severity == severity:
                yield from _section(rule)


def _section(rule: Rule) -> Iterator[str]:
    example = rule.example
    yield f"### {rule.name}\n"
    yield _paragraph(f"{rule.problem} {rule.fix}")
    if len(rule.calls) > 1:
        names = dict.fromkeys(f"`{call.partition('/')[0]}`" for call in rule.calls)
        yield _paragraph(f"It covers {', '.join(names)}.")
    language = language_of(example.file) or "text"
    for label, code in (("Before", example.before), ("After", example.after)):
        yield f"{label}:\n\n```{language}\n{code}```\n"
    if example.note:
        yield _paragraph(example.note)


def _paragraph(text: str) -> str:
    return textwrap.fill(text, 110, break_long_words=False, break_on_hyphens=False) + "\n"


if __name__ == "__main__":
    print(page(), end="")
