"""Mends what is valid C, and not valid C++."""

from collections.abc import Iterator

from atenport._migration.scan.cpp.file import CppFile

_KEYWORDS = (
    "new delete this class template typename namespace private public protected operator "
    "friend virtual explicit export try catch throw using mutable concept requires"
)
CPP_KEYWORDS = _KEYWORDS.split()
_SPELLINGS = {"restrict": "__restrict__", "_Bool": "bool", "register": ""}
_ALLOCATORS = ("malloc", "calloc", "realloc", "alloca")


def make_cpp(files: list[CppFile]) -> None:
    taken = {word for file in files for word in file.tokens.vocabulary}
    suffix = "_"
    while any(word + suffix in taken for word in taken.intersection(CPP_KEYWORDS)):
        suffix += "x_"
    for file in files:
        _mend(file, suffix)


def _mend(file: CppFile, suffix: str) -> None:
    """`suffix` makes a free name of each keyword."""
    words, tokens = file.words, file.tokens
    for index in file.uses(_SPELLINGS):
        file.replace(index, index, _SPELLINGS[words[index]])
    for index in tokens.where(CPP_KEYWORDS) if "__cplusplus" not in tokens.vocabulary else ():
        file.append(index, suffix)
    for index in tokens.where(_ALLOCATORS):
        closing = tokens.partner.get(index + 1)
        if words[index - 1] == "=" and closing and (target := _assigned(file, index - 1)):
            plain = "[" not in target and target[0] != "*"
            kind = f"decltype({target})" if plain else f"std::decay_t<decltype({target})>"
            file.insert(index, f"static_cast<{kind}>(")
            file.append(closing, ")")


def _assigned(file: CppFile, equals: int) -> str:
    first = equals - 1
    while file.words[first] == "]" or file.words[first - 1] in (".", "->"):
        first = file.tokens.partner.get(first, first) - 1 if file.words[first] == "]" else first - 2
    if file.words[first - 1] == "*" and file.starts_statement(first - 1):
        first -= 1
    return "".join(file.words[first:equals])


def keep_c_linkage(c_files: list[CppFile], kernels: list[CppFile]) -> None:
    """C saw a kernel's `extern "C"` launcher through a plain prototype, and C++ would not."""
    launchers = {
        function.name
        for file in kernels
        for function in file.functions
        if _has_c_linkage(file, function.at)
    }
    for file in c_files:
        for first, opening in prototypes(file):
            if file.words[opening - 1] in launchers and not _has_c_linkage(file, opening - 1):
                if file.words[first] == "extern":
                    file.append(first, ' "C"')
                else:
                    file.insert(first, 'extern "C" ')


def _has_c_linkage(file: CppFile, name: int) -> bool:
    bracket = file.tokens.enclosing(name)
    while file.words[name] not in ("", ";", "{", "}", '"C"'):
        name -= 1
    return file.words[name] == '"C"' or (bracket is not None and file.words[bracket - 1] == '"C"')


def prototypes(file: CppFile) -> Iterator[tuple[int, int]]:
    """The first token and the opening parenthesis of each function declared at the top level."""
    words, tokens = file.words, file.tokens
    for opening in tokens.where("("):
        closing, bracket = tokens.partner.get(opening, opening), tokens.enclosing(opening)
        at_top = bracket is None or words[bracket - 1] == '"C"'
        if at_top and words[closing + 1] == ";" and not tokens.directive_at(opening):
            first = opening - 1
            while words[first - 1] not in ("", ";", "{", "}") and not tokens.directive_at(
                first - 1
            ):
                first -= 1
            if file.is_declared(opening - 1) and words[first] not in ("typedef", "static"):
                yield first, opening
