"""ATen calls that still compile, but no longer mean what they did."""

import re

from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile, Function
from atenport._migration.scan.era import LIKE, Era

_INTEGERS = frozenset({"kLong", "kInt", "kShort", "kInt64", "kInt32", "kInt16", "Long", "Int"})
_TAKES_A_DTYPE = re.compile(r"to|toType|zeros|ones|empty|full|arange|randperm|\w+_like")


def keep_cpp_meaning(file: CppFile, era: Era, defined: set[str]) -> None:
    """`defined` names the tree's own functions."""
    if era.makes_contiguous:
        has_opencv = any("opencv" in each.header for each in file.tokens.directives)
        _results_are_contiguous(file, era, file.matching(LIKE) - defined - {"clone" * has_opencv})
    if era.truncates_division:
        _full_gives_floats(file, era)
        _integers_divide(file, era)


def _is_atens(file: CppFile, index: int) -> bool:
    return file.words[index - 1] == "::" and file.words[index - 2] in ("at", "torch")


def _results_are_contiguous(file: CppFile, era: Era, names: set[str]) -> None:
    words = file.words
    for index in file.tokens.where(names):
        if words[index + 1] != "(" or not (closing := file.tokens.partner.get(index + 1)):
            continue
        if words[index] == "clone" and not _is_atens(file, index):
            is_torchs = words[index - 1] == "." and closing == index + 2
        else:
            is_torchs = _is_atens(file, index) or words[index - 1] not in (*MEMBER_ACCESS, "::")
        is_said = file.tokens.reads(closing + 1, ".", "contiguous") or any(
            "memoryformat" in word.lower().replace("_", "") for word in words[index:closing]
        )
        if is_torchs and not is_said and file.mend("old-default", index, era.of(words[index])):
            file.append(closing, ".contiguous()")


def _full_gives_floats(file: CppFile, era: Era) -> None:
    for index in file.tokens.where(["full"]):
        arguments = file.call_arguments(index + 1) or []
        if _is_atens(file, index) and len(arguments) == 2:
            is_whole = re.fullmatch(r"-?(?:0|[1-9]\d*)", file.tokens.spelling(arguments[1]))
            if is_whole and file.mend("old-default", index, era.of("full")):
                file.append(arguments[1].stop - 1, ".0")


def _integer_tensors(file: CppFile) -> set[tuple[Function | None, str]]:
    """The variables that are set once, by a call that is given an integer dtype."""
    words, tokens = file.words, file.tokens
    found: set[tuple[Function | None, str]] = set()
    for index in tokens.where(_INTEGERS):
        opening, function = index, file.function_at(index)
        while (outer := tokens.enclosing(opening)) is not None and words[outer] == "(":
            opening = outer
        is_last = words[tokens.partner.get(opening, opening) + 1] == ";"
        if not (function and is_last and _TAKES_A_DTYPE.fullmatch(words[opening - 1])):
            continue
        while words[index] not in ("=", ";", "{", ""):
            index = min(index, tokens.partner.get(index, index)) - 1
        stores = (i for i in tokens.where([words[index - 1]]) if words[i + 1] == "=")
        if [i for i in stores if i in function.body] == [index - 1]:
            found.add((function, words[index - 1]))
    return found


def _integers_divide(file: CppFile, era: Era) -> None:
    words, integers = file.words, _integer_tensors(file)
    for index in file.tokens.where({name for _, name in integers}):
        is_dividend = words[index + 1] == "/" and words[index - 1] not in (*MEMBER_ACCESS, *"*/%")
        if not is_dividend or (file.function_at(index), words[index]) not in integers:
            continue
        is_in_place = words[index + 2] == "="
        first = index + 2 + is_in_place
        last = _operand_end(file, first)
        is_whole = words[last + 1] == ";" if is_in_place else words[last + 1] in ");,+-*/%"
        if is_whole and file.mend("integer-division", index, era.of(f"{words[index]} /")):
            call = f".div{'_' * is_in_place}("
            file.edit(file.tokens.ends[index], file.tokens.starts[first], call)
            file.append(last, ', "trunc")')


def _operand_end(file: CppFile, last: int) -> int:
    """The last token of `n`, `-2`, `(a + b)` or `x.size(1)`."""
    last += file.words[last] == "-"
    while True:
        last = max(last, file.tokens.partner.get(last, last))
        if file.words[last + 1] in (*MEMBER_ACCESS, "::"):
            last += 2
        elif file.words[last + 1] in ("(", "["):
            last += 1
        else:
            return last
