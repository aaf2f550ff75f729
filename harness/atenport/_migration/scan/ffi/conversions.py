"""Spells out the conversions between pointers that C makes by itself, and C++ refuses."""

import re
from collections.abc import Iterator

from atenport._migration.scan.cpp.declarations import CType, Scope, declared_at, type_in
from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile
from atenport._migration.scan.cpp.program import Program
from atenport._migration.scan.cpp.tensors import TH_TYPE, th_call

_GIVES_VOID = re.compile(r"malloc|calloc|realloc|alloca|aligned_alloc|mmap|bsearch|TH(A|Rea)lloc")
_ENDS = frozenset({";", ",", ")", "}", "]", "", "#"})
_VOID = CType(("void",), 1)


def cast_pointers(program: Program, file: CppFile) -> None:
    scope = Scope(program, file)
    for target, value in (*_assignments(scope), *_arguments(scope), *_results(scope)):
        source = _type_of(scope, value) if target and value else None
        if target and source and _needs_a_cast(scope, source, target):
            is_whole = file.is_postfix(value) or file.words[value.start] == "&"
            is_whole = is_whole and len(_terms(file, value)) == 1
            file.insert(value.start, f"({target.spelling.strip()}){'' if is_whole else '('}")
            file.append(value.stop - 1, "" if is_whole else ")")


def _assignments(scope: Scope) -> Iterator[tuple[CType | None, range]]:
    file = scope.file
    for equals in file.tokens.where(["="]):
        if file.words[equals - 1] != "]" and not file.words[equals - 1].isidentifier():
            continue  # Such as +=.
        value, first = _expression_from(file, equals + 1), _operand_start(file, equals)
        if file.words[value.start] == "{":
            continue
        if first == equals - 1 and (declared := declared_at(file, first)):
            target: CType | None = declared
        else:
            first -= file.words[first - 1] == "*" and file.starts_statement(first - 1)
            target = _type_of(scope, range(first, equals))
        if target is None and _is_allocation(file, value):  # As in a macro.
            name = "".join(file.words[first:equals])
            file.insert(value.start, f"static_cast<std::decay_t<decltype({name})>>(")
            file.append(value.stop - 1, ")")
        yield target, value


def _arguments(scope: Scope) -> Iterator[tuple[CType | None, range]]:
    file = scope.file
    for opening in file.tokens.where("("):
        name, function = file.words[opening - 1], file.function_at(opening)
        if function and opening in function.body and name.isidentifier():
            given = file.tokens.arguments(opening) or []
            if not file.is_declared(opening - 1) or file.words[opening - 2] == "*":
                yield from zip(scope.parameters_of(name), given, strict=False)


def _results(scope: Scope) -> Iterator[tuple[CType | None, range]]:
    file = scope.file
    for index in file.tokens.where(["return"]):
        if function := file.function_at(index):
            yield declared_at(file, function.at), _expression_from(file, index + 1)


def _expression_from(file: CppFile, start: int) -> range:
    directive = file.tokens.directive_at(start)
    stop = directive.span.stop if directive else len(file.words)
    ends = (index for index in file.tokens.siblings(start, stop) if file.words[index] in _ENDS)
    return range(start, next(ends, stop))


def _operand_start(file: CppFile, after: int) -> int:
    first = after - 1
    while file.words[first] == "]" or file.words[first - 1] in MEMBER_ACCESS:
        first = file.tokens.partner.get(first, first) - 1 if file.words[first] == "]" else first - 2
    return first


def _is_allocation(file: CppFile, value: range) -> bool:
    is_call = file.tokens.partner.get(value.start + 1) == value.stop - 1
    return is_call and bool(_GIVES_VOID.fullmatch(file.words[value.start]))


def _terms(file: CppFile, span: range) -> list[range]:
    signs = [i for i in file.tokens.siblings(span.start, span.stop) if file.words[i] in ("+", "-")]
    bounds = zip([span.start - 1, *signs], [*signs, span.stop], strict=True)
    return [range(left + 1, right) for left, right in bounds]


def _type_of(scope: Scope, span: range) -> CType | None:
    """Of a pointer with any offset added. The difference of two is no pointer."""
    file = scope.file
    outline = [file.words[index] for index in file.tokens.siblings(span.start, span.stop)]
    if "?" in outline:
        inner = [i for i in file.tokens.siblings(span.start, span.stop) if file.words[i] in "?:"]
        if len(inner) != 2:
            return None
        branches = range(inner[0] + 1, inner[1]), range(inner[1] + 1, span.stop)
        return next(filter(None, (_type_of(scope, each) for each in branches)), None)
    kinds = (_term_type(scope, term) for term in _terms(file, span) if term)
    pointers = [kind for kind in kinds if kind and scope.resolved(kind).stars]
    return pointers[0] if len(pointers) == 1 else None


def _term_type(scope: Scope, term: range) -> CType | None:
    file, first = scope.file, scope.file.words[term.start]
    closing = file.tokens.partner.get(term.start, term.start)
    if first in ("&", "*") and len(term) > 1:
        inner = _term_type(scope, term[1:])
        return inner and inner.with_stars(1 if first == "&" else -1)
    if first == "(":
        inside = range(term.start + 1, closing)
        if closing == term.stop - 1:
            return _type_of(scope, inside)
        return type_in(file, inside) if file.words[closing - 1] == "*" else None
    if not file.is_postfix(term):
        return None
    if _is_allocation(file, term):
        return _VOID
    if (call := th_call(file, term.start)) and call.member.endswith("_data"):
        is_indexed = file.words[term.stop - 1] == "]"
        return CType((call.element,), 0 if is_indexed else 1)
    outline = list(file.tokens.siblings(term.start, term.stop))
    name = max((index for index in outline if file.words[index].isidentifier()), default=None)
    kind = scope.type_of(name) if name is not None else None
    subscripts = sum(file.words[index] == "[" for index in outline if index > (name or 0))
    return kind and kind.with_stars(-subscripts)


def _needs_a_cast(scope: Scope, source: CType, target: CType) -> bool:
    given, wanted = scope.resolved(source), scope.resolved(target)
    if wanted.stars < 1 or any(map(TH_TYPE.fullmatch, given.words + wanted.words)):
        return False
    drops_const = "const" in given.words and "const" not in wanted.words
    given_words, wanted_words = ([w for w in k.words if w != "const"] for k in (given, wanted))
    if (wanted_words, wanted.stars) == (["void"], 1):
        return drops_const and given.stars == 1
    adds_inner_const = wanted.stars > 1 and given.words != wanted.words
    differs = (given_words, given.stars) != (wanted_words, wanted.stars)
    return differs or drops_const or adds_inner_const
