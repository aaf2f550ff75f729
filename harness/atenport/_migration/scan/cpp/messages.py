"""Turns a printf format and its arguments into the arguments that TORCH_CHECK streams."""

import re
from collections.abc import Callable

from atenport._migration.scan.cpp.file import CppFile

_CONVERSION = re.compile(r"%(?:%|[-+ #0]*\d*(?:\.\d*)?(?:hh?|ll?|[Lzjt]|I64)?([diufFeEgGscp]))?")
_INTEGER_MACRO = re.compile(r"PRI[diu]\w+")
_JOINT = '" "'  # Keeps literals apart, since an escape must not run on into the next.


def streamed(file: CppFile, text: range, values: list[range]) -> Callable[[], int] | str:
    """Why it cannot be done, or the edit, which returns the first token that it keeps."""
    words = file.words[text.start : text.stop]
    if "__VA_ARGS__" in words:
        return "its format is a macro's argument"
    if not values and not any("%" in word for word in words if word[0] == '"'):
        return lambda: text.start
    if not all(word[0] == '"' or _INTEGER_MACRO.fullmatch(word) for word in words):
        return "its format is not a plain string"
    whole = "".join(f"{word[1:-1]}\0" if word[0] == '"' else "d" for word in words)
    whole = re.sub(r"(%[-+ #0\d.]*)\0", r"\1", whole)
    pieces, kinds, at = [""], [], 0
    for found in _CONVERSION.finditer(whole):
        pieces[-1] += whole[at : found.start()]
        at = found.end()
        if found[0] == "%":
            return "its format has a conversion that streams cannot express"
        if found[1]:
            kinds.append(found[1])
            pieces.append("")
        else:
            pieces[-1] += "%"
    pieces[-1] += whole[at:]
    if any(file.words[value.stop - 1] == "__VA_ARGS__" for value in values):
        return "its values are a macro's arguments"
    values, ignored = values[: len(kinds)], values[len(kinds) :]
    if len(values) < len(kinds) or any(len(value) > 1 for value in ignored):
        return f"its format takes {len(kinds)} values, and is given {len(values + ignored)}"
    bodies = [piece.strip("\0").replace("\0", _JOINT) for piece in pieces]

    def edit() -> int:
        if ignored:
            file.replace(ignored[0].start - 1, ignored[-1].stop - 1, "")
        for value, kind, body in zip(values, kinds, bodies[1:], strict=True):
            if kind == "c":
                file.insert(value.start, "static_cast<char>(")
            file.append(value.stop - 1, ")" * (kind == "c") + (f', "{body}"' if body else ""))
        if values and not bodies[0]:
            return values[0].start
        file.replace(text.start, text.stop - 1, f'"{bodies[0]}"')
        return text.start

    return edit
