"""The types of C's variables and pointer expressions, as far as tokens tell."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile
from atenport._migration.scan.cpp.program import Program

_NO_TYPE = frozenset({"return", "else", "do", "case", "goto", "sizeof", "default", "break"})
_IGNORED = frozenset({"static", "extern", "inline", "register", "typedef", "TH_API", '"C"'})
_AFTER_STAR = frozenset({"*", "const", "volatile", "restrict", "__restrict", "__restrict__"})
_FIXED_WIDTH = {
    "int8_t": "signed char",
    "uint8_t": "unsigned char",
    "int16_t": "short",
    "uint16_t": "unsigned short",
    "int32_t": "int",
    "uint32_t": "unsigned",
    **dict.fromkeys(("int64_t", "ptrdiff_t", "ssize_t"), "long"),
    **dict.fromkeys(("uint64_t", "size_t"), "unsigned long"),
}
_NAME = re.compile(r"[A-Za-z_]\w*")


class CType(NamedTuple):
    words: tuple[str, ...]  # As in ("const", "float").
    stars: int

    @property
    def spelling(self) -> str:
        return f"{' '.join(self.words)} {'*' * self.stars}"

    def with_stars(self, more: int) -> "CType":
        return CType(self.words, self.stars + more)


def statement_start(file: CppFile, index: int) -> int:
    """The first token of the statement, or of the list in parentheses, that holds a token."""
    words, tokens = file.words, file.tokens
    directive = tokens.directive_at(index)
    while words[index - 1] not in ("", ";", "{", "(", ":") and index > 0:
        before = tokens.partner.get(index - 1, index - 1)
        if tokens.directive_at(before) is not directive:
            break
        if words[before] == "{" and words[before - 1] != "=":
            break
        index = min(before, index - 1)
    return index


def type_in(file: CppFile, span: range) -> CType | None:
    """Of a parameter or a cast, whose name may be missing."""
    words = [file.words[index] for index in file.tokens.siblings(span.start, span.stop)]
    stars = words.count("*") + words.count("[")
    end = next((n for n, word in enumerate(words) if word in ("*", "[")), len(words))
    is_named = "*" not in words and end > 1
    leading = tuple(word for word in words[: end - is_named] if word not in _IGNORED)
    is_plain = leading and all(map(_NAME.fullmatch, leading)) and "(" not in words
    return CType(leading, stars) if is_plain and words.count("[") < 2 else None


def declared_at(file: CppFile, name: int) -> CType | None:
    """What a token declares, if it does. For a function, that is its result."""
    words, tokens = file.words, file.tokens
    if words[name + 1] not in ("=", ",", ";", ")", "[", "(", ":"):
        return None
    first = name
    while words[first - 1] in _AFTER_STAR:
        first -= 1
    start, bracket = statement_start(file, name), tokens.enclosing(name)
    if bracket is not None and words[bracket] != "{" and words[bracket - 1] != "for":
        function = file.function_at(name)
        if not function or name not in function.parameters:
            return None
        listed = tokens.split(function.parameters.start, function.parameters.stop)
        return type_in(file, next(each for each in listed if name in each))
    end = start
    while _NAME.fullmatch(words[end]) or words[end] == '"C"':
        end += 1
    end -= words[end] != "*"
    leading = tuple(word for word in words[start:end] if word not in _IGNORED)
    if not leading or leading[0] in _NO_TYPE or not (first <= end or words[first - 1] == ","):
        return None
    if words[name + 1] == "[" and words[tokens.partner.get(name + 1, name) + 1] == "[":
        return None
    return CType(leading, words[first:name].count("*") + (words[name + 1] == "["))


class Scope:
    """What one file can see."""

    def __init__(self, program: Program, file: CppFile) -> None:
        self.file = file
        self.unit = sorted(program.compiled_with([file]), key=lambda f: (f is not file, f.path))
        self._outside: dict[str, list[tuple[CppFile, int]]] = {}

    def outside_functions(self, name: str) -> list[tuple[CppFile, int]]:
        """The declarations of globals, fields, types and functions."""
        if name not in self._outside:
            self._outside[name] = [
                (file, index)
                for file in self.unit
                for index in file.tokens.where([name])
                if not file.function_at(index) and not file.tokens.directive_at(index)
                if declared_at(file, index)
            ]
        return self._outside[name]

    def type_of(self, index: int) -> CType | None:
        """Of the variable, field or function's result that a token names."""
        file, name = self.file, self.file.words[index]
        function = file.function_at(index)
        if function and file.words[index - 1] not in MEMBER_ACCESS:
            for use in reversed(file.tokens.where([name])):
                if use < function.span.start:
                    break
                if use <= index and self._reaches(use, index) and (kind := declared_at(file, use)):
                    return kind
        kinds = {declared_at(*place) for place in self.outside_functions(name)}
        return kinds.pop() if len(kinds) == 1 else None

    def _reaches(self, declaration: int, use: int) -> bool:
        block = self.file.tokens.enclosing(declaration)
        is_block = block is not None and self.file.words[block] == "{"
        return not is_block or use < self.file.tokens.partner.get(block or 0, use + 1)

    def parameters_of(self, name: str) -> list[CType | None]:
        for file, index in self.outside_functions(name):
            if listed := file.tokens.arguments(index + 1):
                return [type_in(file, each) for each in listed]
        return []

    def resolved(self, kind: CType) -> CType:
        """One spelling for each type, with typedefs and macros followed."""
        words, stars = list(kind.words), kind.stars
        for _ in range(8):  # Macros may form a loop.
            for word in [word for word in words if word in self._aliases]:
                words.remove(word)
                words += self._aliases[word].words
                stars += self._aliases[word].stars
        if "char" not in words and "signed" in words:
            words = ["int" if word == "signed" else word for word in words]
        if {"short", "long", "unsigned"}.intersection(words):
            words = [word for word in words if word != "int"]
        return CType(tuple(sorted(set(words) if "long" not in words else words)), stars)

    @cached_property
    def _aliases(self) -> dict[str, CType]:
        aliases = {name: CType(tuple(text.split()), 0) for name, text in _FIXED_WIDTH.items()}
        for file in self.unit:
            aliases |= dict(_type_names(file))
        return aliases


def _type_names(file: CppFile) -> Iterator[tuple[str, CType]]:
    words = file.words
    for name, macro in file.tokens.macros.items():
        body = words[macro.span.start + 3 : macro.span.stop]
        if body and all(map(_NAME.fullmatch, body)):
            yield name, CType(tuple(body), 0)
    for index in file.tokens.where(["typedef"]):
        end = next(i for i in range(index, len(words)) if words[i] in (";", "{", "(", "["))
        if words[end] == ";" and (kind := type_in(file, range(index, end))):
            yield words[end - 1], kind
