"""The functions, variables and type aliases that a tree declares."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile
from atenport._migration.stable.cpp import syntax

_QUALIFIERS = re.compile(
    r"const|volatile|static|inline|extern|constexpr|struct|typename|\"C\"|__\w+__|__restrict"
    r"|[A-Z]\w*_(API|EXPORT|INLINE|DEVICE)"
)
_BUILT_IN = re.compile(r"(un)?signed|char|short|int|long|float|double|bool|void|auto")
_AFTER_A_DECLARED_NAME = ("=", ";", ",", ")", "(", "{", ":", "[")


@dataclass(frozen=True)
class CppParameter:
    type: tuple[str, ...]
    name: str  # Empty if it has none.

    @property
    def points_to_const(self) -> bool:
        return "*" in self.type and "const" in self.type[: self.type.index("*")]


@dataclass(frozen=True, eq=False)
class CppFunction:
    """Of a function. A prototype has an empty body."""

    file: CppFile
    result: tuple[str, ...]
    parameters: tuple[CppParameter, ...]
    body: range
    is_method: bool = False


@dataclass(frozen=True)
class Variable:
    type: tuple[str, ...]
    at: int


class Declarations:
    def __init__(self, files: Iterable[CppFile]) -> None:
        self.files = list(files)
        self.functions: dict[str, list[CppFunction]] = defaultdict(list)
        self.aliases: dict[str, tuple[str, ...]] = {}
        self.names: set[str] = set()  # Of its own functions, types and macros.
        self.type_parameters: set[str] = set()
        self.methods: set[str] = set()
        for file in self.files:
            for name, declaration in _functions(file):
                self.functions[name].append(declaration)
                self.methods |= {name} if declaration.is_method else set()
            self._read_types(file)
            self.names.update(file.tokens.macros)
        self.names.update(self.functions)

    def _read_types(self, file: CppFile) -> None:
        words = file.words
        for at in file.tokens.where({"using", "typedef", "struct", "class", "typename", "enum"}):
            end = next(i for i in range(at, len(words)) if words[i] in (";", "{", ""))
            if words[at] == "using" and words[at + 2] == "=":
                self.aliases[words[at + 1]] = tuple(words[at + 3 : end])
            elif words[at] == "typedef" and words[end] == ";":
                self.aliases[words[end - 1]] = tuple(words[at + 1 : end - 1])
            elif words[at - 1] in ("<", ",") and words[at + 2] in (",", ">", "=", "."):
                self.type_parameters.add(words[at + 1])
            elif words[at] != "using" and words[at + 2] in ("{", ":"):
                self.names.add(words[at + 1])
        self.names.update(self.aliases)
        for name, macro in file.tokens.macros.items():
            body = words[macro.span.start + 3 : macro.span.stop]
            if body and body[0].isidentifier() and "(" not in body:
                self.aliases.setdefault(name, tuple(body))

    def spelt(self, kind: Iterable[str], depth: int = 0) -> str:
        """A type with its aliases undone, and with no namespace, qualifier or reference."""
        words, parts = list(kind), []
        for word, after in zip(words, [*words[1:], ""], strict=True):
            if after == "::" or word in ("::", "&", "&&") or _QUALIFIERS.fullmatch(word):
                continue
            is_alias = word in self.aliases and word not in self.aliases[word] and depth < 8
            parts.append(self.spelt(self.aliases[word], depth + 1) if is_alias else word)
        return re.sub(r" ?([<>,*]) ?", r"\1", " ".join(parts))

    def called(self, name: str, file: CppFile, count: int | None = None) -> list[CppFunction]:
        """What a name may mean there. Definitions come first."""
        found = self.functions.get(name, [])
        found = [each for each in found if count is None or len(each.parameters) >= count]
        own = [each for each in found if each.file is file and each.body]
        return own or sorted(found, key=lambda each: not each.body)


def parameters(file: CppFile, opening: int) -> tuple[CppParameter, ...]:
    found = []
    for item in syntax.items(file, opening, are_declarations=True):
        words = [word for word in file.words[item.start : item.stop] if word]
        words = words[: words.index("=")] if "=" in words else words
        array = ["*"] if "[" in words else []
        words = words[: words.index("[")] if array else words
        before = [word for word in words[:-1] if not _QUALIFIERS.fullmatch(word)]
        is_named = before and before[-1] != "::" and words[-1].isidentifier()
        if is_named and not (_BUILT_IN.fullmatch(words[-1]) or _QUALIFIERS.fullmatch(words[-1])):
            found.append(CppParameter((*words[:-1], *array), words[-1]))
        elif words != ["void"]:
            found.append(CppParameter((*words, *array), ""))
    return tuple(found)


def _functions(file: CppFile) -> Iterator[tuple[str, CppFunction]]:
    words, partner = file.words, file.tokens.partner
    for opening in file.tokens.where("("):
        name = syntax.name_before(file, opening)
        if name is None or opening not in partner or file.tokens.directive_at(opening):
            continue
        if (around := file.function_at(name)) and name in around.body:
            continue
        start = name
        while words[start - 1] == "::" and words[start - 2].isidentifier():
            start -= 2
        result, after = tuple(words[_type_start(file, start) : start]), partner[opening] + 1
        while words[after] in ("const", "noexcept", "override"):
            after += 1
        if words[after] == "->":
            end = next(i for i in range(after, len(words)) if words[i] in (";", "{", ""))
            result, after = tuple(words[after + 1 : end]), end
        if result and words[after] in (";", "{"):
            body = range(after, partner.get(after, after))
            listed = parameters(file, opening)
            yield words[name], CppFunction(file, result, listed, body, _is_in_class(file, name))


def _is_in_class(file: CppFile, index: int) -> bool:
    bracket = file.tokens.enclosing(index)
    head = takewhile(
        lambda word: word not in (";", "{", "}", ""), file.words[(bracket or 1) - 1 :: -1]
    )
    return bracket is not None and not {"struct", "class", "union"}.isdisjoint(head)


def _type_start(file: CppFile, name: int) -> int:
    """Of the type before a name, or `name` if there is none."""
    words, at = file.words, name - 1
    while words[at] in ("*", "&", "&&") or _QUALIFIERS.fullmatch(words[at]):
        at -= 1
    while True:
        if words[at] in (">", ">>>"):
            at = file.angle_partner(at, -1) - 1
        if not syntax.is_name(words[at]) or words[at] == "template":
            return name
        if file.tokens.directive_at(at) is not file.tokens.directive_at(name):
            return name
        if words[at - 1] != "::" or not (syntax.is_name(words[at - 2]) or words[at - 2] == ">"):
            break
        at -= 2
    at -= words[at - 1] == "::"
    while _QUALIFIERS.fullmatch(words[at - 1]) or _BUILT_IN.fullmatch(words[at - 1]):
        at -= 1
    return at


def declared_at(file: CppFile, index: int) -> Variable | None:
    """The variable, if this is where it is declared."""
    words, bracket = file.words, file.tokens.enclosing(index)
    if bracket is not None and words[bracket] == "[" and "auto" in words[bracket - 2 : bracket]:
        return Variable(("auto", "["), file.tokens.partner.get(bracket, index))
    if words[index + 1] not in _AFTER_A_DECLARED_NAME or words[index - 1] in MEMBER_ACCESS:
        return None
    in_list = bracket is not None and words[bracket] in "(["
    start = _type_start(file, index)
    if start == index:
        stars = index - 1 - (words[index - 1] in ("*", "&"))
        return (
            _later_declarator(file, index, stars) if words[stars] == "," and not in_list else None
        )
    # In `f(a * b)` and `x = a & b;` nothing is declared.
    if in_list and bracket is not None:
        after = words[file.tokens.partner.get(bracket, bracket) + 1]
        is_head = (
            after in ("{", "->", "const", "noexcept", "mutable") and words[bracket - 1] != "if"
        )
        fits = words[start - 1] in ("(", ",") and (is_head or words[bracket - 1] == "for")
    else:
        fits = file.starts_statement(start)
    return Variable(tuple(words[start:index]), index) if fits else None


def _later_declarator(file: CppFile, index: int, comma: int) -> Variable | None:
    """The `b` of `at::Tensor a, b;`."""
    words, at = file.words, comma - 1
    while words[at] not in (";", "{", ""):
        if words[at] in (")", "]", "}"):
            at = file.tokens.partner.get(at, at)
        elif (
            syntax.is_name(words[at]) and words[at - 1] != "," and (first := declared_at(file, at))
        ):
            base = tuple(word for word in first.type if word not in ("*", "&"))
            return Variable((*base, *words[comma + 1 : index]), index)
        at -= 1
    return None


def variable(file: CppFile, index: int) -> Variable | None:
    """The nearest declaration of a name before its use, in its function or outside any."""
    function = file.function_at(index)
    for at in reversed(file.tokens.where([file.words[index]])):
        if at > index or file.function_at(at) not in (function, None):
            continue
        bracket = file.tokens.enclosing(at)
        is_closed = bracket is not None and file.tokens.partner.get(bracket, index) < index
        if is_closed and (file.words[bracket or 0] == "{" or not file.function_at(at)):
            continue
        if found := declared_at(file, at):
            return found
    return None
