"""Reads the headers of an ffi extension, and writes the C that calls each function in them.

cffi parsed these headers too, so they hold plain declarations with no macros.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from atenport._errors import UsageError
from atenport._extension.model import Prototype
from atenport._extension.patches import code_of

FLOATING_TYPES = ("float", "double", "long double")
_DECLARATION = re.compile(r"([\w\s*]+?[\s*])(\w+)\s*\(([^()]*)\)")
_QUALIFIERS = {"const", "volatile", "extern", "struct", "restrict", "__restrict__", "TH_API"}
_TYPE_WORDS = {"signed", "unsigned", "char", "short", "int", "long", "float", "double"}


def read_prototypes(header: Path) -> list[Prototype]:
    code = code_of(header.read_bytes().decode("latin-1").removeprefix("\xef\xbb\xbf"))
    code = re.sub(r"(?m)^\s*#(?:.*\\\r?\n)*.*|extern\s*\{", "", code)
    prototypes = []
    for statement in (text.strip().lstrip("}").strip() for text in code.split(";")):
        if "(" not in statement or statement.startswith("typedef"):
            continue
        found = _DECLARATION.fullmatch(statement)
        if not found or "..." in statement:
            raise UsageError(f"{header}: cannot bind `{' '.join(statement.split())[:200]}`")
        listed = [] if found[3].strip() in ("", "void") else found[3].split(",")
        parameters = [_type_and_name(text) for text in listed]
        types, names = tuple(p[0] for p in parameters), tuple(p[1] for p in parameters)
        result = _type_and_name(f"{found[1]} {found[2]}")[0]
        prototypes.append(Prototype(found[2], result, types, names if all(names) else None))
    return prototypes


def thunk_name(prototype: Prototype) -> str:
    return f"atenport_thunk_{prototype.name}"


def slot_field(c_type: str) -> str:
    """The member of AtenportSlot that carries this type."""
    return "pointer" if "*" in c_type else "floating" if c_type in FLOATING_TYPES else "integer"


def thunks(headers: Iterable[str], prototypes: Iterable[Prototype], with_cuda: bool) -> str:
    """The headers may name TH's types with no include, as they could with cffi."""
    system = ["stdbool.h", "THC/THC.h" if with_cuda else "TH/TH.h", "atenport/ffi_call.h"]
    lines = [*(f"#include <{name}>" for name in system), *(f'#include "{h}"' for h in headers)]
    if with_cuda:  # C that declares `THCState* state;` with no extern has a null one of its own.
        lines += [
            "extern THCState* state;",
            "__attribute__((constructor)) static void set_state(void) {",
            "  state = atenport_thc_state();",
            "}",
        ]
    for prototype in prototypes:
        slots = (f"slots[{n}].{slot_field(t)}" for n, t in enumerate(prototype.types, 1))
        result = "" if prototype.result == "void" else f"slots[0].{slot_field(prototype.result)} = "
        lines += [
            f"ATENPORT_EXPORT void {thunk_name(prototype)}(AtenportSlot* slots) {{",
            f"  {result}{prototype.name}({', '.join(slots)});",
            "}",
        ]
    return "\n".join([*lines, ""])


def _type_and_name(declaration: str) -> tuple[str, str]:
    stars = declaration.count("*") + declaration.count("[")
    words = [w for w in re.findall(r"\w+", declaration.partition("[")[0]) if w not in _QUALIFIERS]
    name = words.pop() if len(words) > 1 and words[-1] not in _TYPE_WORDS else ""
    return " ".join(words) + "*" * stars, name
