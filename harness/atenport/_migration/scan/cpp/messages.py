"""Turns a printf format and its arguments into the arguments that TORCH_CHECK streams."""

import re
from collections.abc import Callable

from atenport._migration.scan.cpp.declarations import declared_at
from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.helpers.files import need_helpers

_CONVERSION = re.compile(r"%(?:%|[-+ #0]*\d*(?:\.\d*)?(?:hh?|ll?|[Lzjt]|I64)?([diufFeEgGscp]))?")
_AS_A_STREAM_PRINTS = re.compile(r"%(?:%|(?:ll?|[zjt])?[di]|(?:ll?|z)u|[gsc])")
_INTEGER_MACRO = re.compile(r"PRI[diu]\w+")
_JOINT = '" "'  # Keeps literals apart, since an escape must not run on into the next.
_BYTES = frozenset({"char", "int8_t", "uint8_t", "real", "scalar_t"})


def streamed(file: CppFile, text: range, values: list[range]) -> Callable[[], int] | str:
    """Why it cannot be done, or the edit, which returns the first token that it keeps."""
    words = file.words[text.start : text.stop]

    def format_first() -> int:
        file.insert(text.start, "old_th::format(")
        file.append([text, *values][-1].stop - 1, ")")
        need_helpers(file, "old_th::format", text.start)
        return text.start

    if any(file.words[each.stop - 1] == "__VA_ARGS__" for each in (text, *values)):
        return format_first
    if not values and not any("%" in word for word in words if word[0] == '"'):
        return lambda: text.start
    if not all(word[0] == '"' or _INTEGER_MACRO.fullmatch(word) for word in words):
        return format_first
    whole = "".join(f"{word[1:-1]}\0" if word[0] == '"' else "d" for word in words)
    whole = re.sub(r"(%[-+ #0\d.]*)\0", r"\1", whole)
    pieces, kinds, at = [""], [], 0
    for found in _CONVERSION.finditer(whole):
        pieces[-1] += whole[at : found.start()]
        at = found.end()
        if not _AS_A_STREAM_PRINTS.fullmatch(found[0]):
            return format_first
        if found[1]:
            kinds.append(found[1])
            pieces.append("")
        else:
            pieces[-1] += "%"
    pieces[-1] += whole[at:]
    values, ignored = values[: len(kinds)], values[len(kinds) :]
    if any(len(value) > 1 for value in ignored):
        values += ignored
        return format_first
    if len(values) < len(kinds):
        return f"its format takes {len(kinds)} values, and is given {len(values + ignored)}"
    bodies = [piece.strip("\0").replace("\0", _JOINT) for piece in pieces]

    def edit() -> int:
        if ignored:
            file.replace(ignored[0].start - 1, ignored[-1].stop - 1, "")
        for value, kind, body in zip(values, kinds, bodies[1:], strict=True):
            is_byte = kind in "di" and _may_be_a_byte(file, value)
            cast = "char" if kind == "c" else "int64_t" * is_byte
            if cast:
                file.insert(value.start, f"static_cast<{cast}>(")
            file.append(value.stop - 1, ")" * bool(cast) + (f', "{body}"' if body else ""))
        if values and not bodies[0]:
            return values[0].start
        file.replace(text.start, text.stop - 1, f'"{bodies[0]}"')
        return text.start

    return edit


def _may_be_a_byte(file: CppFile, value: range) -> bool:
    """A stream would print it as a character."""
    names = [file.words[index] for index in file.tokens.siblings(value.start, value.stop)]
    uses = file.tokens.where(list(filter(str.isidentifier, names)))
    kinds = filter(None, (declared_at(file, index) for index in uses))
    from_tensor = any("ByteTensor" in name or "CharTensor" in name for name in names)
    return from_tensor or any(not _BYTES.isdisjoint(kind.words) for kind in kinds)
