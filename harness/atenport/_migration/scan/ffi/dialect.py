"""Mends what is valid C, and not valid C++."""

from collections import Counter
from collections.abc import Iterator

from atenport._migration.scan.cpp.declarations import statement_start
from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.program import Program, reach

_KEYWORDS = (
    "new delete this class template typename namespace private public protected operator "
    "friend virtual explicit export try catch throw using mutable concept requires "
    "typeid decltype constexpr noexcept"
)
CPP_KEYWORDS = _KEYWORDS.split()
_SPELLINGS = {"restrict": "__restrict__", "_Bool": "bool", "register": ""}
_OPERATORS = ("and", "or", "not", "xor", "bitand", "bitor", "compl")  # Macros, with iso646.h.
_TRUTH = ("bool", "true", "false")  # Macros, with stdbool.h.
_CPP_MACROS = frozenset({"__cplusplus", "__CUDACC__", "__NVCC__", "__CUDA_ARCH__"})


def make_cpp(files: list[CppFile]) -> None:
    taken = {word for file in files for word in file.tokens.vocabulary}
    headers = {directive.header for file in files for directive in file.tokens.directives}
    keywords = {*CPP_KEYWORDS, *(() if "iso646.h" in headers else _OPERATORS)}
    for file in files:
        uses = file.tokens.where(_TRUTH)
        if any(file.words[i] == "bool" and file.words[i + 1] == ";" for i in uses):  # A typedef.
            keywords.update(word for word in _TRUTH if word not in file.tokens.macros)
    suffix = "_"
    while any(word + suffix in taken for word in taken & keywords):
        suffix += "x_"
    for file in files:
        _mend(file, keywords, suffix)


def _mend(file: CppFile, keywords: set[str], suffix: str) -> None:
    """`suffix` makes a free name of each keyword."""
    words, tokens = file.words, file.tokens
    for index in file.uses(_SPELLINGS):
        file.replace(index, index, _SPELLINGS[words[index]])
    for index in tokens.where(keywords) if "__cplusplus" not in tokens.vocabulary else ():
        file.append(index, suffix)


def is_cpp(program: Program, file: CppFile) -> bool:
    """Whether only a C++ compiler takes it. Some owners built their .c files with CC=g++."""

    def included_for_c(includer: CppFile) -> Iterator[CppFile]:
        for directive in includer.tokens.directives:
            included = program.resolve(includer, directive)
            if included and not _depends_on_language(includer, directive.span.start):
                yield included

    return any(map(_has_cpp, reach([file], included_for_c)))


def _has_cpp(file: CppFile) -> bool:
    words = file.words
    for index in file.tokens.where(["::", "template", "namespace", "class", "new", '"C"']):
        after = words[index + 1 : index + 3]
        is_mark = {
            "::": words[index - 1].isidentifier() and after[0].isidentifier(),
            "template": after[0] == "<" and after[1] in ("typename", "class", "int", ">"),
            "namespace": words[index - 1] == "using" or "{" in after,
            "class": after[0].isidentifier() and after[1] == "{",
            "new": words[index - 1] == "=" and after[0].isidentifier(),
            '"C"': words[index - 1] == "extern" and not file.tokens.directive_at(index),
        }[words[index]]
        if is_mark and not _depends_on_language(file, index):
            return True
    return False


def _depends_on_language(file: CppFile, index: int) -> bool:
    tests = filter(None, map(file.tokens.directive_at, file.tokens.conditions_at(index)))
    return any(
        each.name == "else" or not _CPP_MACROS.isdisjoint(file.words[i] for i in each.span)
        for each in tests
        if each.name != "else" or not _CPP_MACROS.isdisjoint(file.tokens.vocabulary)
    )


def keep_inlines_apart(c_files: list[CppFile], members: list[CppFile]) -> None:
    """Each C file had its own `inline` function. C++ would keep one of a name for them all."""
    counts = Counter(function.name for file in members for function in file.functions)
    for file in c_files:
        for function in file.functions:
            first = statement_start(file, function.at)
            before = set(file.words[first : function.at])
            is_inline = before & {"inline", "__inline", "__inline__"}
            if counts[function.name] > 1 and is_inline and not before & {"static", "extern"}:
                declarations = (
                    f for f, o in prototypes(file) if file.words[o - 1] == function.name
                )
                for index in (first, *declarations):
                    file.insert(index, "static ")


def keep_c_linkage(c_files: list[CppFile], kernels: list[CppFile]) -> None:
    """C saw a kernel's `extern "C"` launcher through a plain prototype, and C++ would not."""
    launchers = {
        function.name
        for file in kernels
        for function in file.functions
        if has_c_linkage(file, function.at)
    }
    for file in c_files:
        for first, opening in prototypes(file):
            if first in file.gone or opening - 1 in file.gone:
                continue
            if file.words[opening - 1] in launchers and not has_c_linkage(file, opening - 1):
                if file.words[first] == "extern":
                    file.append(first, ' "C"')
                else:
                    file.insert(first, 'extern "C" ')


def has_c_linkage(file: CppFile, name: int) -> bool:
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
