"""Keeps the meaning of C that also compiles as C++, and would then do something else."""

import re
from collections.abc import Iterator

from atenport._migration.scan.cpp.declarations import declared_at
from atenport._migration.scan.cpp.file import CppFile, Function
from atenport._migration.scan.cpp.libm import PARAMETERS
from atenport._migration.scan.cpp.program import Program
from atenport._migration.scan.ffi.conversions import cast_pointers
from atenport._migration.scan.ffi.dialect import is_cpp
from atenport._migration.scan.ffi.enums import doubtful_enums, make_integers
from atenport._migration.scan.ffi.extension import Extension, NeedsAPerson
from atenport._migration.scan.ffi.jumps import blocks_needed
from atenport._migration.scan.ffi.pasting import name_macros

_LITERALS = {
    "int": re.compile(r"\d{1,9}"),
    "double": re.compile(r"(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?"),
}
_LANGUAGE_MACROS = frozenset({"__cplusplus", "__STDC_VERSION__"})
_LINKAGE = frozenset({"", "extern", '"C"', "{", "}", "restrict", "inline"})
_BETWEEN_WIDTHS = range(33, 64)
_NARROW = frozenset({"unsigned", "signed", "int", "short", "char", "_Bool", "uint32_t", "int32_t"})
_INT_IN_C = frozenset({"<", ">", "<=", ">=", "==", "!=", "!", "&&", "||", "?", ","})


def require_one_meaning(program: Program, extension: Extension) -> None:
    """Refuses what no edit can keep. Once the file was C++, no later scan could tell."""
    c_files = compiled_as_c(program, [extension])
    shared = _shared_with_cpp(program, [extension])
    for file in c_files:
        doubts = [*_doubtful_math(program, file, file in shared), *_doubtful_syntax(file)]
        doubts += doubtful_enums(program, file, c_files, file in shared)
        for index, problem in sorted(doubts):
            if _is_seen_by_c(file, index):
                line = file.line_of(file.tokens.starts[index])
                raise NeedsAPerson(f"{problem}, at {file.path}:{line}")


def keep_meaning(program: Program, extensions: list[Extension], c_files: list[CppFile]) -> None:
    shared = _shared_with_cpp(program, extensions)
    for file in c_files:
        if file not in shared:
            make_integers(program, file, c_files)
            cast_pointers(program, file)
        for stretch, _ in blocks_needed(file):
            file.insert(stretch.start, "{ ")
            file.append(stretch.stop - 1, " }")
        for index in _math_names(program, file):
            for argument, kind in _conversions(file, index) or ():
                file.insert(argument.start, f"static_cast<{kind}>(")
                file.append(argument.stop - 1, ")")
        for index in file.uses({"isinf"} - _own_functions(program, file)):
            call = range(index, file.tokens.partner.get(index + 1, index) + 1)
            if len(call) > 1 and not file.is_tested(call):  # C gave -1 for minus infinity.
                file.replace(index, index, "__builtin_isinf_sign")
        for function in file.functions:
            if _is_seen_by_c(file, function.at) and _may_lack_a_return(program, file, function):
                _add_return(file, function)


def compiled_as_c(program: Program, extensions: list[Extension]) -> list[CppFile]:
    """One compiler built all the .c files of an extension, so if one is C++, all are."""
    plain: set[CppFile] = set()
    for extension in extensions:
        sources = [file for file in extension.files if file.path.endswith((".c", ".h"))]
        if not any(is_cpp(program, file) for file in sources if file.path.endswith(".c")):
            plain |= program.included_by(sources)
    return sorted(plain, key=lambda file: file.path)


def _shared_with_cpp(program: Program, extensions: list[Extension]) -> set[CppFile]:
    files = (file for extension in extensions for file in extension.files)
    return program.included_by(file for file in files if not file.path.endswith((".c", ".h")))


def _is_seen_by_c(file: CppFile, index: int) -> bool:
    conditions = filter(None, map(file.tokens.directive_at, file.tokens.conditions_at(index)))
    tests = (file.tokens.spelling(each.span) for each in conditions if index not in each.span)
    only_cpp = r"# ?if(?:def| defined)?[ (]+(?:__cplusplus|__CUDACC__)[ )]*"
    return not any(re.fullmatch(only_cpp, test) for test in tests)


# Overloads


def _own_functions(program: Program, file: CppFile) -> set[str]:
    unit = program.compiled_with([file])
    macros = {name for each in unit for name in each.tokens.macros}
    return macros | {function.name for each in unit for function in each.functions}


def _math_names(program: Program, file: CppFile) -> Iterator[int]:
    names = PARAMETERS.keys() - _own_functions(program, file)
    headers = {d.header for each in program.compiled_with([file]) for d in each.tokens.directives}
    if "tgmath.h" in headers:  # It chose by the argument's type, as C++ does.
        names &= {"abs", "div"}
    pasting = name_macros(program.compiled_with([file])) if file.tokens.where(names) else {}
    for index in file.uses(names):
        if file.words[index - 1] == "(" and file.words[index - 2] in pasting:
            continue  # As in THTensor_(exp).
        function = file.function_at(index)
        in_code = file.tokens.directive_at(index) or (function and index in function.body)
        if in_code and _is_seen_by_c(file, index):
            yield index


def _conversions(file: CppFile, index: int) -> list[tuple[range, str]] | None:
    """The arguments that C converted, and to what. None if this is not a plain call."""
    arguments, kinds = file.tokens.arguments(index + 1), PARAMETERS[file.words[index]]
    if not arguments or not all(arguments) or len(arguments) != len(kinds):
        return None
    pairs = zip(arguments, kinds, strict=True)
    return [(each, kind) for each, kind in pairs if kind and not _needs_no_cast(file, each, kind)]


def _needs_no_cast(file: CppFile, argument: range, kind: str) -> bool:
    if len(argument) == 1:  # C++ too makes a double of a whole number.
        return any(_LITERALS[each].fullmatch(file.words[argument.start]) for each in (kind, "int"))
    return file.tokens.reads(argument.start, "(", kind, ")") and file.is_postfix(argument[3:])


def _doubtful_math(program: Program, file: CppFile, is_shared: bool) -> Iterator[tuple[int, str]]:
    for index in _math_names(program, file):
        name, conversions = file.words[index], _conversions(file, index)
        if conversions and is_shared:
            kind = conversions[0][1]
            yield index, f"C and C++ share a call of {name}; cast its arguments to {kind}"
        elif conversions is None and _may_be_called(program, file, index):
            yield index, f"C++ may pick another {name} than C did; call it by its name"


def _may_be_called(program: Program, file: CppFile, index: int) -> bool:
    """For a name that a macro may go on to call. Many of them are also the names of variables."""
    words, tokens, name = file.words, file.tokens, file.words[index]
    if words[index + 1] == "(" or tokens.reads(index - 1, "(", name, ")", "("):
        return True
    unit = program.compiled_with([file])
    if any(
        each.is_declared(use) and each.words[use + 1] != "("
        for each in unit
        for use in each.tokens.where([name])
    ):
        return False
    if macro := tokens.directive_at(index):
        opening = macro.span.start + 3
        takes_arguments = words[opening] == "(" and not tokens.gaps[opening]
        return not takes_arguments or name not in words[opening : tokens.partner.get(opening)]
    callee = words[(tokens.enclosing(index) or 0) - 1]
    return any(callee in each.tokens.macros for each in unit)


# Syntax


def _doubtful_syntax(file: CppFile) -> Iterator[tuple[int, str]]:
    words, tokens = file.words, file.tokens
    for index in file.uses(["auto"]):
        yield index, "auto names no type in C; write the type alone"
    for index in file.uses(["sizeof"]):
        closing = tokens.partner.get(index + 1, index + 2)
        start = index + 1 + (words[index + 1] == "(")
        operand = [words[each] for each in tokens.siblings(start, closing)]
        is_character = len(operand) == 1 and operand[0].startswith("'")
        if is_character or _INT_IN_C.intersection(operand) or _is_only_a_tag(file, operand):
            yield index, "this sizeof may differ in C++; give it a type"
    for index in tokens.where([":"]):
        bracket, kind = tokens.enclosing(index), declared_at(file, index - 1)
        is_field = kind and bracket and {"struct", "union"} & {*words[bracket - 2 : bracket]}
        width = int(words[index + 1]) if words[index + 1].isdigit() else _BETWEEN_WIDTHS[0]
        if is_field and kind and width in _BETWEEN_WIDTHS and not _NARROW.issuperset(kind.words):
            yield index, "C computes in this bit-field's width and C++ in 64 bits; mask its uses"
    for _, name in blocks_needed(file):
        if name is not None:
            yield name, f"a jump passes over the declaration of {words[name]}; move that up"
    for index in _only_for_c(file):
        yield index, "C++ would compile another branch here than C did; keep one"


def _is_only_a_tag(file: CppFile, operand: list[str]) -> bool:
    """In C++ a struct's tag is a type by itself, and hides a variable of that name."""
    uses = file.tokens.where(operand) if len(operand) == 1 else []
    tags = [use for use in uses if file.tokens.reads(use - 1, "struct", operand[0], "{")]
    return bool(tags) and all(file.words[use - 2] != "typedef" for use in tags)


def _only_for_c(file: CppFile) -> Iterator[int]:
    """The branches that C alone compiled, unless they only include headers or spell linkage."""
    words, directives = file.words, file.tokens.directives
    about_language: list[bool] = []
    for position, directive in enumerate(directives[:-1]):
        tests_it = not _LANGUAGE_MACROS.isdisjoint(
            words[directive.span.start : directive.span.stop]
        )
        if directive.name.startswith("if"):
            about_language.append(tests_it)
        elif directive.name == "endif":
            about_language.pop()
        elif directive.name == "elif":
            about_language[-1] |= tests_it
        start = directive.span.start + 3 if directive.name == "define" else directive.span.stop
        for index in range(start, directives[position + 1].span.start):
            if any(about_language) and words[index] not in _LINKAGE:
                yield index
                break


def _may_lack_a_return(program: Program, file: CppFile, function: Function) -> bool:
    """C may run off the end if nobody uses the value. In C++ it crashes, once optimised."""
    words, first = file.words, function.at
    while words[first - 1] not in ("", ";", "}") and not file.tokens.directive_at(first - 1):
        first -= 1
    result = words[first : function.at]
    for each in program.compiled_with([file]):
        for macro in filter(None, map(each.tokens.macros.get, words[first : function.at])):
            result += each.words[macro.span.start : macro.span.stop]
    if not result or ("void" in result and "*" not in result):
        return False
    outline = [words[i] for i in file.tokens.siblings(function.body.start + 1, function.body.stop)]
    ends = [position for position, word in enumerate(outline[:-1]) if word in (";", "{")]
    last_statement = outline[ends[-1] + 1 :] if ends else outline
    return last_statement[:1] != ["return"] or last_statement[-1] != ";"


def _add_return(file: CppFile, function: Function) -> None:
    closing = file.tokens.starts[function.body.stop]
    line = file.line_start(closing)
    if file.text[line:closing].strip():
        file.insert(function.body.stop, "return {}; ")
    else:
        indent = re.split(r"[\r\n]", file.tokens.gaps[function.body.start + 1])[-1]
        file.insert_lines(line, f"{indent if indent.isspace() else '  '}return {{}};\n")
