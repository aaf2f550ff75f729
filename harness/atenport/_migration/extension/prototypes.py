"""Reads the headers of an ffi extension, and writes the C that calls each function in them.

cffi parsed these headers too, so they hold plain declarations with no macros.
"""

from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from atenport._base.errors import UsageError
from atenport._migration.extension.model import Prototype
from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.ffi.dialect import prototypes as declarations
from atenport._migration.scan.source import ParseError

FLOATING_TYPES = ("float", "double", "long double")
_QUALIFIERS = {"const", "volatile", "extern", "struct", "restrict", "__restrict__", "TH_API"}
_TYPE_WORDS = {"signed", "unsigned", "char", "short", "int", "long", "float", "double"}


def read_prototypes(header: Path) -> list[Prototype]:
    try:
        file = CppFile(header.name, header.read_bytes(), ())
    except ParseError as error:
        raise UsageError(f"{header}: {error}") from None
    prototypes = []
    for first, opening in declarations(file):
        closing = file.tokens.partner[opening]
        if not {"(", "."}.isdisjoint(file.words[first:opening] + file.words[opening + 1 : closing]):
            declared = file.tokens.spelling(range(first, closing + 1))
            raise UsageError(f"{header}: cannot bind `{declared[:200]}`")
        listed = [file.words[r.start : r.stop] for r in file.tokens.split(opening + 1, closing)]
        parameters = [_type_and_name(words) for words in listed if words != ["void"]]
        types, names = tuple(p[0] for p in parameters), tuple(p[1] for p in parameters)
        result, name = _type_and_name(file.words[first:opening])
        prototypes.append(Prototype(name, result, types, names if all(names) else None))
    return prototypes


def thunk_name(prototype: Prototype) -> str:
    return f"atenport_thunk_{prototype.name}"


def slot_field(c_type: str) -> str:
    """The member of AtenportSlot that carries this type."""
    return "pointer" if "*" in c_type else "floating" if c_type in FLOATING_TYPES else "integer"


def thunks(
    headers: Iterable[str], prototypes: Iterable[Prototype], with_cuda: bool, links_as_c: bool
) -> str:
    """The headers may name TH's types with no include, as they could with cffi."""
    system = ["stdbool.h", "THC/THC.h" if with_cuda else "TH/TH.h", "atenport/ffi_call.h"]
    own = [f'#include "{header}"' for header in headers]
    lines = [f"#include <{name}>" for name in system]
    lines += ["ATENPORT_BEGIN_C", *own, "ATENPORT_END_C"] if links_as_c else own
    if with_cuda:  # C that declares `THCState* state;` with no extern has a null one of its own.
        lines += [
            "extern THCState* state;",
            "__attribute__((constructor)) static void set_state(void) {",
            "  state = atenport_thc_state();",
            "}",
        ]
    for prototype in prototypes:
        slots = (
            f"ATENPORT_POINTER(slots[{n}])" if "*" in kind else f"slots[{n}].{slot_field(kind)}"
            for n, kind in enumerate(prototype.types, 1)
        )
        result = "" if prototype.result == "void" else f"slots[0].{slot_field(prototype.result)} = "
        result += "(void*)" * ("*" in prototype.result)
        lines += [
            f"ATENPORT_EXPORT void {thunk_name(prototype)}(AtenportSlot* slots) {{",
            f"  {result}{prototype.name}({', '.join(slots)});",
            "}",
        ]
    return "\n".join([*lines, ""])


def _type_and_name(declaration: list[str]) -> tuple[str, str]:
    stars = declaration.count("*") + declaration.count("[")
    leading = takewhile(lambda word: word != "[", declaration)
    words = [word for word in leading if word.isidentifier() and word not in _QUALIFIERS]
    name = words.pop() if len(words) > 1 and words[-1] not in _TYPE_WORDS else ""
    return " ".join(words) + "*" * stars, name
