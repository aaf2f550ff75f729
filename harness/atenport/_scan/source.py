"""One file's text, with the findings and edits that rules make on it."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from atenport._scan.findings import Finding
from atenport._scan.rules import RULES

LINE_END = re.compile(r"\r\n?|\n")
_REST_OF_LINE = re.compile(r"[ \t]*(\r\n?|\n|\Z)?")
_BLOCK = 512  # Characters. Edits are filed by block, so that a stretch finds its own quickly.


class ParseError(Exception):
    def __init__(self, offset: int, problem: str) -> None:
        super().__init__(problem)
        self.offset = offset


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
        self._found: list[tuple[int, str, str, bool]] = []
        self._edits: dict[int, list[tuple[int, int, str]]] = defaultdict(list)  # By block.

    @cached_property
    def line_starts(self) -> list[int]:
        first = int(self.text.startswith("\ufeff"))
        return [first, *(found.end() for found in LINE_END.finditer(self.text))]

    @cached_property
    def newline(self) -> str:
        found = LINE_END.search(self.text)
        return found[0] if found else "\n"

    def line_of(self, offset: int) -> int:
        return max(1, bisect_right(self.line_starts, offset))

    def line_start(self, offset: int) -> int:
        return self.line_starts[self.line_of(offset) - 1]

    def next_line_start(self, offset: int) -> int:
        line = self.line_of(offset)
        return self.line_starts[line] if line < len(self.line_starts) else len(self.text)

    def mends(self, rule: str, offset: int, subject: str) -> bool:
        """Records a finding that has a mechanical fix. The caller makes it if this is true."""
        message = f"{subject}: its file has to become C++ first" if self.frozen else subject
        self._found.append((offset, rule, message, not self.frozen))
        return rule in self.enabled and not self.frozen

    def leaves(self, rule: str, offset: int, subject: str, why: str = "") -> None:
        """Records a finding for a person."""
        self._found.append((offset, rule, f"{subject}: {why}" if why else subject, False))

    def findings(self) -> Iterator[Finding]:
        for offset, name, message, automatic in sorted(set(self._found)):
            rule, line = RULES[name], self.line_of(offset)
            column = max(0, offset - self.line_starts[line - 1]) + 1
            yield Finding(
                self.path, line, column, name, rule.severity, message, rule.fix, automatic
            )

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
        """A stretch of the text, with the edits in it. An edit inside a wider one is lost."""
        pieces, at = [], start
        blocks = (self._edits[block] for block in range(start // _BLOCK, end // _BLOCK + 1))
        inside = [edit for block in blocks for edit in block if start <= edit[0] and edit[1] <= end]
        for first, last, text in sorted(inside, key=lambda e: (e[0], e[1] > e[0], -e[1])):
            if first >= at:
                pieces += [self.text[at:first], text]
            at = max(at, last)
        return "".join(pieces) + self.text[at:end]

    def result(self) -> bytes:
        return self.edited(0, len(self.text)).encode(self._encoding)


def mends_all(rule: str, places: Iterable[tuple[Source, int]], subject: str) -> bool:
    """For a fix that has to be made in every place, or in none."""
    answers = [file.mends(rule, offset, subject) for file, offset in places]
    return all(answers)
