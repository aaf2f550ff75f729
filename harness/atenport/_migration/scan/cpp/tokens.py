"""Splits C, C++ and CUDA into tokens, and pairs their brackets.

Nothing is preprocessed, since the headers may be gone and every branch has to be rewritten.
"""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain

from atenport._migration.scan.source import LINE_END, ParseError

_SPLICE = r"\\[ \t]*(?:\r\n?|\n)"
_COMMENT = rf"//(?:[^\r\n\\]++|{_SPLICE}|\\)*+|/\*.*?\*/"
_TOKEN = re.compile(
    rf"""([\s\ufeff]*+(?:(?=[/\\])(?>(?:[\s\ufeff]++|{_COMMENT}|{_SPLICE})*)|))
    ( [(),;{{}}\[\]]
    | [A-Za-z_$][\w$]*+(?!")
    | (?:u8|[uUL])?R"[^\s()\\]{{0,16}}\(
    | [A-Za-z_$][\w$]*+
    | \.?\d(?:[eEpP][+-]|'\w|[\w.])*+
    | "(?:[^"\\\r\n]++|\\\r\n|\\.)*+"?
    | '(?:[^'\\\r\n]++|\\\r\n|\\.)*+'?
    | /\*.* | <<< | >>> | :: | -> | && | \|\| | [=!<>]= | \#\# | . | \Z )""",
    re.VERBOSE | re.DOTALL,
)
_RAW_OPENING = re.compile(r'(?:u8|[uUL])?R"([^\s()\\]{0,16})\(')
_NO_LINE_END = re.compile(rf"(?:[^\r\n/\\]++|{_COMMENT}|{_SPLICE})*+", re.DOTALL)
_CLOSED = re.compile(r"""(["'])(?>(?:\\.|(?!\1)[^\\])*)\1""", re.DOTALL)
_INCLUDED = re.compile(r'<([^>\r\n]*)>|"([^"\r\n]*)"')
_CLOSER = {"(": ")", "[": "]", "{": "}"}
_BRACKETS = frozenset("()[]{}")
_PADDING = 8  # Empty words at the end, so that looking ahead, or back from the start, is safe.


@dataclass
class Directive:
    name: str
    span: range
    conditions: tuple[int, ...] = ()  # The #if, #elif or #else of each branch open after it.
    header: str = ""
    quoted: bool = False


@dataclass
class _Conditional:
    """Each branch starts from the same open brackets, and the first says which stay open."""

    before: list[int]
    branches: list[list[int]] = field(default_factory=list)


class Tokens:
    """`words` holds the tokens. Those that are not code, as under `#if 0`, are empty."""

    def __init__(self, text: str) -> None:
        self.text = text
        parts = _split(text)
        parts += ["", ""] * _PADDING
        offsets = array("i", list(accumulate(map(len, parts))))
        self.gaps, self.words = parts[0::2], parts[1::2]
        self.starts, self.ends = offsets[0::2], offsets[1::2]
        self.directives = list(self._find_directives())
        self._blank_what_is_not_code()
        self._directive_starts = [directive.span.start for directive in self.directives]
        self._directive_of = {index: each for each in self.directives for index in each.span}
        self._places = _places_of(self.words)
        self.vocabulary = self._places.keys() - {""}
        self._check_literals()
        self.partner: dict[int, int] = {}
        self._brackets: list[int] = []
        self._open_after: list[int | None] = []
        self._pair_brackets()

    def where(self, words: Collection[str]) -> list[int]:
        found = [self._places[word] for word in self.vocabulary.intersection(words)]
        return found[0] if len(found) == 1 else sorted(chain.from_iterable(found))

    def reads(self, index: int, *words: str) -> bool:
        is_near = index >= 0 and self.words[index] == words[0]
        return is_near and tuple(self.words[index : index + len(words)]) == words

    def spelling(self, span: range) -> str:
        """The span on one line, with no comments."""
        return "".join((" " if self.gaps[i] else "") + self.words[i] for i in span).strip()

    def directive_at(self, index: int) -> Directive | None:
        return self._directive_of.get(index)

    def conditions_at(self, index: int) -> tuple[int, ...]:
        directive = self._directive_before(index)
        return directive.conditions if directive else ()

    def _directive_before(self, index: int) -> Directive | None:
        position = bisect_right(self._directive_starts, index)
        return self.directives[position - 1] if position else None

    def enclosing(self, index: int) -> int | None:
        """The innermost bracket that is open at a token."""
        position = bisect_left(self._brackets, index)
        return self._open_after[position - 1] if position else None

    def siblings(self, start: int, stop: int) -> Iterator[int]:
        """The tokens of a stretch, without what is inside its brackets."""
        partner = self.partner.get
        while start < stop:
            yield start
            closing = partner(start, 0)
            start = closing + 1 if closing > start else start + 1

    def split(self, start: int, stop: int) -> list[range]:
        """A list's items."""
        if start >= stop:
            return []
        words, items, at = self.words, [], start
        while at < stop:  # As `siblings` does, at half the cost.
            if words[at] == ",":
                items.append(range(start, at))
                start = at + 1
            elif words[at] in _CLOSER:
                at = self.partner.get(at, at)
            at += 1
        return [*items, range(start, stop)]

    def arguments(self, opening: int) -> list[range] | None:
        """None unless `opening` is a parenthesis whose items are the same in every branch."""
        closing = self.partner.get(opening)
        if self.words[opening] != "(" or closing is None:
            return None
        if self._directive_before(opening) is not self._directive_before(closing):
            return None
        return self.split(opening + 1, closing)

    def line_after(self, index: int) -> int:
        """The offset of the next line, for a token that is the last on its own."""
        rest = _NO_LINE_END.match(self.text, self.ends[index])
        assert rest
        ending = LINE_END.match(self.text, rest.end())
        return (ending or rest).end()

    @cached_property
    def macros(self) -> dict[str, Directive]:
        return {self.words[d.span.start + 2]: d for d in self.directives if d.name == "define"}

    def _starts_line(self, index: int) -> bool:
        gap = self.gaps[index]
        return len(gap) > 0 and gap != " " and not _NO_LINE_END.fullmatch(gap)

    def _find_directives(self) -> Iterator[Directive]:
        last = len(self.words) - _PADDING
        start = -1
        for _ in range(self.words.count("#")):
            start = self.words.index("#", start + 1)
            if start == 0 or self._starts_line(start):
                stop = start + 1
                while stop < last and self.words[stop] and not self._starts_line(stop):
                    stop += 1
                name = self.words[start + 1] if stop > start + 1 else ""
                yield Directive(name, range(start, stop))

    def _blank_what_is_not_code(self) -> None:
        branches: list[int] = []
        dead: tuple[int, int] | None = None  # The depth and the first token of an `#if 0`.
        live = []
        for directive in self.directives:
            name, span = directive.name, directive.span
            if name.startswith(("el", "endif")):
                if not branches:
                    raise ParseError(self.starts[span.start], f"#{name} has no #if")
                if dead and dead[0] == len(branches):
                    self._blank(range(dead[1], span.start))
                    dead = None
                branches.pop()
            if name.startswith(("if", "el")):
                branches.append(span.start)
            directive.conditions = tuple(branches)
            if dead:
                continue
            live.append(directive)
            if self.words[span.start + 1 : span.stop] == ["if", "0"]:
                dead = len(branches), span.stop
            elif name == "include" and (
                found := _INCLUDED.match(self.text, self.starts[span.start + 2])
            ):
                directive.header, directive.quoted = found[1] or found[2] or "", bool(found[2])
            if name != "define" and not name.startswith(("if", "elif")):
                self._blank(span[1:])
        if branches:
            raise ParseError(self.starts[branches[-1]], "#if has no #endif")
        self.directives = live

    def _blank(self, span: range) -> None:
        self.words[span.start : span.stop] = [""] * len(span)

    def _check_literals(self) -> None:
        unclosed = [
            word
            for word in self.vocabulary
            if word.startswith(("/*", '"', "'")) and not _CLOSED.fullmatch(word)
        ]
        for index in self.where(unclosed):
            kind = "comment" if self.words[index][0] == "/" else "quote"
            if kind == "comment" or not self.directive_at(index):
                raise ParseError(self.starts[index], f"a {kind} is never closed")

    def _pair_brackets(self) -> None:
        words, partner = self.words, self.partner
        directives = {directive.span.start: directive for directive in self.directives}
        conditionals: list[_Conditional] = []
        twins: list[tuple[int, int]] = []  # Brackets of two branches that one bracket closes.
        code: list[int] = []
        stack, directive_end = code, 0
        for index in self.where(_BRACKETS | {"#"}):
            if stack is not code and index >= directive_end:
                stack = code
                self._brackets.append(directive_end - 1)
                self._open_after.append(code[-1] if code else None)
            word = words[index]
            if word in _CLOSER:
                stack.append(index)
            elif word != "#":
                if stack and _CLOSER[words[stack[-1]]] == word:
                    partner[index] = stack.pop()
                    partner.setdefault(partner[index], index)
                elif stack is code:  # A macro may be unbalanced.
                    raise ParseError(self.starts[index], f"{word} closes nothing")
            elif directive := directives.get(index):
                code = _after_directive(directive.name, code, conditionals, twins)
                stack, directive_end = [], directive.span.stop
            self._brackets.append(index)
            self._open_after.append(stack[-1] if stack else None)
        if code:
            raise ParseError(self.starts[code[-1]], f"{words[code[-1]]} is never closed")
        if stack is not code:
            self._brackets.append(directive_end - 1)
            self._open_after.append(None)
        for first, other in reversed(twins):
            if first in partner:
                partner.setdefault(other, partner[first])


def code_of(text: str) -> str:
    """The text at the same length, with comments and literals blanked."""
    try:
        parts = _split(text)
    except ParseError:  # The compiler will say what is wrong.
        return text
    for index, part in enumerate(parts):
        is_gap = index % 2 == 0
        if ("/" in part) if is_gap else (part.endswith('"') or part.startswith(('"', "'", "/*"))):
            parts[index] = re.sub(r"[^\n]", " ", part)
    return "".join(parts)


def _places_of(words: list[str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for index, word in enumerate(words):
        places[word].append(index)
    return places


def _after_directive(
    name: str, stack: list[int], conditionals: list[_Conditional], twins: list[tuple[int, int]]
) -> list[int]:
    if name.startswith("if"):
        conditionals.append(_Conditional(stack.copy()))
    elif name.startswith("el"):
        conditionals[-1].branches.append(stack)
        return conditionals[-1].before.copy()
    elif name.startswith("endif"):
        conditional = conditionals.pop()
        branches = [*conditional.branches, stack]
        first = next((each for each in branches if each != conditional.before), stack)
        twins += [pair for each in branches for pair in zip(first, each, strict=False)]
        return first
    return stack


def _split(text: str) -> list[str]:
    """Gaps and tokens in turn."""
    if 'R"' not in text or not _RAW_OPENING.search(text):  # The usual case, with no loop in Python.
        parts = _TOKEN.split(text)
        del parts[::3]
        return parts
    parts, at = [], 0
    while at < len(text):
        found = _TOKEN.match(text, at)
        assert found
        at = found.end()
        if raw := _RAW_OPENING.fullmatch(found[2]):
            closing = text.find(f'){raw[1]}"', at)
            if closing < 0:
                raise ParseError(found.start(2), "a raw string is never closed")
            at = closing + len(raw[1]) + 2
        parts += [found[1], text[found.start(2) : at]]
    return parts
