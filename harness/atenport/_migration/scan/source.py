"""One file's text, with the findings and edits that rules make on it."""

import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from atenport._migration.scan.findings import ScanFinding
from atenport._migration.scan.rules import RULES

LINE_END = re.compile(r"\r\n?|\n")
_REST_OF_LINE = re.compile(r"[ \t]*(\r\n?|\n|\Z)?")
_BLOCK = 512  # Characters. Edits are filed by block, so that a stretch finds its own quickly.


class ParseError(Exception):
    def __init__(self, offset: int, problem: str) -> None:
        super().__init__(problem)
        self.offset = offset


class Citation(NamedTuple):
    """A reason that ends by naming another place, which a rewrite may move."""

    text: str
    source: "Source"
    offset: int


Reason = str | Citation
_Edit = tuple[int, int, str]


def _decode(data: bytes) -> tuple[str, str]:
    """Any codec that gives the bytes back will do, if it keeps two-byte characters whole.

    In GBK and Shift JIS the second byte can be a backslash, which would escape a closing quote.
    """
    for encoding in ("utf-8", "gbk", "cp932"):
        with suppress(UnicodeError):
            text = data.decode(encoding)
            if text.encode(encoding) == data:
                return text, encoding
    return data.decode("latin-1"), "latin-1"


class Source:
    def __init__(self, path: str, data: bytes, enabled: Collection[str]) -> None:
        self.path = path
        self.new_path: str | None = path  # None once deleted.
        self.text, self._encoding = _decode(data)
        self.enabled = enabled
        self.frozen = False  # For C that stays C.
        self.found: list[tuple[int, str, str, Reason, bool]] = []
        self._edits: dict[int, list[_Edit]] = defaultdict(list)  # By block.

    @cached_property
    def line_starts(self) -> list[int]:
        first = int(self.text.startswith("\ufeff"))
        return [first, *(found.end() for found in LINE_END.finditer(self.text))]

    @cached_property
    def newline(self) -> str:
        found = LINE_END.search(self.text)
        return found[0] if found else "\n"

    def renamed(self, name: str) -> str:
        """What becomes of a path that leads to this file. Its ending changes as the file's does."""
        stem, suffix = posixpath.splitext(self.path)
        if not self.new_path or not name.endswith(suffix):
            return name
        return name.removesuffix(suffix) + self.new_path.removeprefix(stem)

    def line_of(self, offset: int) -> int:
        return max(1, bisect_right(self.line_starts, offset))

    def line_start(self, offset: int) -> int:
        return self.line_starts[self.line_of(offset) - 1]

    def next_line_start(self, offset: int) -> int:
        line = self.line_of(offset)
        return self.line_starts[line] if line < len(self.line_starts) else len(self.text)

    def mends(self, rule: str, offset: int, subject: str) -> bool:
        """Records a finding that has a mechanical fix. The caller makes it if this is true."""
        why = "its file has to become C++ first" if self.frozen else ""
        self.found.append((offset, rule, subject, why, not self.frozen))
        return rule in self.enabled and not self.frozen

    def leaves(self, rule: str, offset: int, subject: str, why: Reason = "") -> None:
        """Records a finding for a person."""
        self.found.append((offset, rule, subject, why, False))

    def withdraw_what_breaks(self) -> tuple[int, str] | None:
        """Of the findings for a person. Gives the place and the subject of the first."""
        breaking = [f for f in self.found if not f[4] and RULES[f[1]].severity == "build"]
        self.found = [each for each in self.found if each not in breaking]
        return min(((offset, subject) for offset, _, subject, *_ in breaking), default=None)

    def findings(self, after_edits: bool = False) -> Iterator[ScanFinding]:
        """After the edits, only those for a person are left, and they may have moved."""
        found = set()
        for offset, name, subject, why, automatic in self.found:
            if not (after_edits and automatic):
                if isinstance(why, Citation):
                    path, line, _ = why.source.place(why.offset, after_edits)
                    why = f"{why.text} at {path}:{line}"
                found.add((offset, name, f"{subject}: {why}" if why else subject, automatic))
        for offset, name, message, automatic in sorted(found):
            rule, place = RULES[name], self.place(offset, after_edits)
            yield ScanFinding(*place, name, rule.severity, message, rule.fix, automatic)

    def place(self, offset: int, after_edits: bool = False) -> tuple[str, int, int]:
        """The path, the line and the column."""
        if after_edits and self.new_path:
            return self._successor.place(self._moved(offset))
        line = self.line_of(offset)
        return self.path, line, max(0, offset - self.line_starts[line - 1]) + 1

    def edit(self, start: int, end: int, text: str) -> None:
        self._edits[start // _BLOCK].append((start, end, text))

    def insert_lines(self, offset: int, lines: str) -> None:
        """`offset` is the start of a line, or the end of the file."""
        unended = offset > self.line_starts[-1]
        self.edit(offset, offset, LINE_END.sub(self.newline, "\n" * unended + lines))

    def erase(self, start: int, end: int) -> None:
        """Removes text with the space that set it apart, or its lines if it had them to itself."""
        line_start = self.line_start(start)
        rest = _REST_OF_LINE.match(self.text, end)
        assert rest
        if rest[1] is None:
            end = rest.end()
        else:
            while start > line_start and self.text[start - 1] in " \t":
                start -= 1
            if start == line_start:
                end = rest.end()
        self.edit(start, end, "")

    def erase_word(self, start: int, end: int) -> None:
        """Removes one of the words in a command or a string, with a space beside it."""
        if self.text[start - 1] == " " and self.text[self.line_start(start) : start].strip():
            self.edit(start - 1, end, "")
        else:
            self.erase(start, end)

    def edited(self, start: int, end: int) -> str:
        """A stretch of the text, with the edits in it."""
        return self._spliced(start, end, self._edits_within(start, end))

    def _spliced(self, start: int, end: int, edits: list[_Edit]) -> str:
        pieces: list[str] = []
        for first, last, text in edits:
            pieces += (self.text[start:first], text)
            start = last
        return "".join(pieces) + self.text[start:end]

    def _edits_within(self, start: int, end: int) -> list[_Edit]:
        """In order, and apart. An edit that starts inside a wider one loses its text."""
        blocks = (self._edits[block] for block in range(start // _BLOCK, end // _BLOCK + 1))
        inside = [edit for block in blocks for edit in block if start <= edit[0] and edit[1] <= end]
        edits, at = [], start
        # Of what is inserted at one place, a directive has to start the line.
        for edit in sorted(inside, key=lambda e: (e[0], e[1] > e[0], -e[1], e[2][:1] != "#")):
            if edit[1] > at or edit[0] >= at:
                edits.append(edit if edit[0] >= at else (at, edit[1], ""))
                at = edit[1]
        return edits

    # Once all edits are made

    @cached_property
    def all_edits(self) -> list[_Edit]:
        return self._edits_within(0, len(self.text))

    @cached_property
    def result(self) -> bytes:
        return self._spliced(0, len(self.text), self.all_edits).encode(self._encoding)

    @cached_property
    def _successor(self) -> "Source":
        return Source(self.new_path or self.path, self.result, ())

    @cached_property
    def _shifts(self) -> list[int]:
        """How far the text has moved before each edit, and after the last."""
        return [0, *accumulate(len(text) - (end - start) for start, end, text in self.all_edits)]

    def _moved(self, offset: int) -> int:
        """What an edit replaces is found at the start of its new text."""
        edits = self.all_edits
        done = bisect_right(edits, offset, key=lambda edit: edit[1])
        return (min(offset, edits[done][0]) if done < len(edits) else offset) + self._shifts[done]


def mends_all(rule: str, places: Iterable[tuple[Source, int]], subject: str) -> bool:
    """For a fix that has to be made in every place, or in none."""
    answers = [file.mends(rule, offset, subject) for file, offset in places]
    return all(answers)
