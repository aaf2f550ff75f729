"""Chooses the lines of a step's files that are worth reading."""

import difflib
import re
from collections.abc import Iterator

from atenport._ports.tour.model import Tour

_BOILERPLATE = re.compile(
    r"#include|#pragma once|#define AT_PER_|(\}  // )?namespace\b|using at::|$"
)
_LEAST_LIKENESS = 0.4  # Below it, the old file's lines would only be noise.


def listing(tour: Tour, number: int, role: str, full: bool = False) -> list[str]:
    """A heading and code. With `full`, it is the plain diff from the step before."""
    step = tour.steps[number]
    path, old_path = step.files[role], tour.files(number - 1).get(role)
    new, old = _lines(tour, path), _lines(tour, old_path) if old_path else []
    if full:
        diff = difflib.unified_diff(old, new, old_path or "/dev/null", path, lineterm="")
        return list(diff) if number > 1 else [f"+++ {path}", *new]
    if shown := [line for start in step.excerpts.get(role, ()) for line in _definition(new, start)]:
        return [f"+++ {path} ({len(shown)} of its {len(new)} lines)", *_indented(shown)]
    new, old = ([line for line in each if not _BOILERPLATE.match(line)] for each in (new, old))
    if difflib.SequenceMatcher(None, old, new).ratio() < _LEAST_LIKENESS:
        return [f"+++ {path}", *_indented(new)]
    diff = difflib.unified_diff(old, new, old_path or "", path, n=2, lineterm="")
    return ["@@" if line.startswith("@@") else line for line in diff]  # Its numbers would be off.


def new_helpers(tour: Tour, number: int) -> dict[str, str]:
    """Those that this step shows and no earlier one did, each with what it does."""
    earlier = set().union(*(_names(tour, n) for n in range(1, number)))
    names = _names(tour, number) - earlier
    return {name: meaning for name, meaning in tour.helpers.items() if name in names}


def _names(tour: Tour, number: int) -> set[str]:
    lines = (line for role in tour.steps[number].files for line in listing(tour, number, role))
    code = (line.partition("//")[0] for line in lines if not line.startswith(("-", "+++")))
    return set(re.findall(r"\w+", "\n".join(code)))


def _definition(lines: list[str], start: str) -> Iterator[str]:
    """The one whose first line starts so, with the comment above it."""
    first = next((n for n, line in enumerate(lines) if line.startswith(start)), len(lines))
    while 0 < first < len(lines) and lines[first - 1].startswith(("//", "template")):
        first -= 1
    for line in lines[first:]:
        yield line
        if line.startswith("}"):
            return


def _indented(lines: list[str]) -> list[str]:
    """As the unchanged lines of a diff are, with a gap after each definition."""
    spaced = (f" {line}" + "\n" * line.startswith("}") for line in lines)
    return "\n".join(spaced).rstrip().split("\n")


def _lines(tour: Tour, path: str) -> list[str]:
    return (tour.op.family.workspace / path).read_text("utf-8", errors="replace").splitlines()
