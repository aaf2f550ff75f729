"""A function's words with the project's macros expanded, as far as that can be done by name."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.program import Program, nearest

_MOST_WORDS = 100_000  # Macros that use each other twice grow exponentially.
_DEPTH_CHANGE = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class Lexeme(NamedTuple):
    text: str
    place: int  # Its index in the file. The words of a macro have that of its use.


def items_at(words: Sequence[Lexeme], opening: int) -> tuple[list[Sequence[Lexeme]], int]:
    """The items in the bracket at `opening`, and the position after it."""
    items, start, depth = [], opening + 1, 0
    for at in range(opening, len(words)):
        depth += _DEPTH_CHANGE.get(words[at].text, 0)
        if depth == 0 or (depth == 1 and words[at].text == ","):
            items.append(words[start:at])
            start = at + 1
        if depth == 0:
            return items, start
    return items, len(words)


class Macros:
    def __init__(self, program: Program) -> None:
        self._definers: dict[str, dict[str, CppFile]] = {}
        for file in program:
            for name in file.tokens.macros:
                self._definers.setdefault(name, {})[file.path] = file

    def expand(self, file: CppFile, span: range) -> list[Lexeme]:
        code = (i for i in span if file.words[i] and not file.tokens.directive_at(i))
        words = self._expanded([Lexeme(file.words[i], i) for i in code], file, frozenset())
        return [word for word, _ in zip(words, range(_MOST_WORDS), strict=False)]

    def _expanded(
        self, words: Sequence[Lexeme], file: CppFile, inside: frozenset[str]
    ) -> Iterator[Lexeme]:
        at = 0
        while at < len(words):
            word, at = words[at], at + 1
            if word.text not in self._definers or word.text in inside:
                yield word
                continue
            parameters, body = self._definition(word.text, file)
            given: dict[str, list[Lexeme]] = {}
            if parameters is not None:
                if at == len(words) or words[at].text != "(":
                    yield word
                    continue
                items, at = items_at(words, at)
                given = {name: list(item) for name, item in zip(parameters, items, strict=False)}
                rest = items[len(parameters) - 1 :]
                given["__VA_ARGS__"] = [w for i in rest for w in (Lexeme(",", word.place), *i)][1:]
            replaced = [w for text in body for w in given.get(text, [Lexeme(text, word.place)])]
            yield from self._expanded(replaced, file, inside | {word.text})

    def _definition(self, name: str, user: CppFile) -> tuple[list[str] | None, list[str]]:
        definers = self._definers[name]
        file = definers[nearest(definers, user.path)[0]]
        tokens, span = file.tokens, file.tokens.macros[name].span
        start = span.start + 3
        if file.words[start] != "(" or tokens.gaps[start] or start not in tokens.partner:
            return None, file.words[start : span.stop]
        closing = tokens.partner[start]
        parameters = [file.words[each.start] for each in tokens.split(start + 1, closing)]
        return parameters, _without_wrapping(file.words[closing + 1 : span.stop], parameters)


def _without_wrapping(body: list[str], parameters: list[str]) -> list[str]:
    """`(t).data()` becomes `t.data()`, and `f(t)` stays."""
    words = [""]
    for word in body:
        is_wrapped = word == ")" and len(words) > 2 and words[-2] == "(" and words[-1] in parameters
        if is_wrapped and not (words[-3].isidentifier() or words[-3] in (">", ")")):
            del words[-2]
        else:
            words.append(word)
    return words[1:]
