"""Which of torch's headers a unit may read precompiled.

They then come before its first line. So that this changes no meaning and hides no missing include,
the source must itself include them before it declares or defines anything.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from atenport._toolchain.units import Unit

_OF_A_PORT = ("ATen/core/Tensor.h", "torch/library.h")  # What common/registration.h starts with.
_SAME_AS = {"torch/torch.h": "torch/extension.h"}  # As torch builds an extension.
_IN_ANY_ORDER = re.compile(
    r"(ATen|c10|torch)/.+|\w+|(assert|float|math|omp|stddef|stdint|stdio|stdlib|string)\.h"
)
_NO_CODE = r"(?>\s|\ufeff|//(?:\\\r?\n|[^\n])*|/\*.*?\*/|#[ \t]*pragma[ \t]+once\b)*+"
_GUARD = re.compile(
    rf"{_NO_CODE}#[ \t]*ifndef[ \t]+(\w+_(?:H|HPP|CUH)_*){_NO_CODE}#[ \t]*define[ \t]+\1\b", re.S
)
_INCLUDE = re.compile(rf'{_NO_CODE}#[ \t]*include[ \t]*([<"])([^>"\n]+)[>"]', re.S)
_NOTHING = re.compile(_NO_CODE, re.S)


def precompilable(unit: Unit) -> tuple[str, ...]:
    has_only_macros = all(flag.startswith("-D") for flag in unit.defines)
    if unit.source.suffix in (".c", ".cu") or not (unit.precompiled or has_only_macros):
        return ()
    wanted = (unit.precompiled,) if unit.precompiled else _OF_A_PORT
    missing = set(wanted)
    for name in _opening(unit.source, unit.includes, set()):
        if name is None or not _IN_ANY_ORDER.fullmatch(name):
            break
        missing.discard(_SAME_AS.get(name, name))
        if not missing:
            return wanted
    return ()


def _opening(file: Path, folders: tuple[Path, ...], seen: set[Path]) -> Iterator[str | None]:
    """The system headers that it includes, through its own ones too, and None for other code."""
    text = file.read_bytes().decode(errors="replace")
    position = guard.end() if (guard := _GUARD.match(text)) else 0
    while found := _INCLUDE.match(text, position):
        position, (bracket, name) = found.end(), found.groups()
        searched = (file.parent, *folders) if bracket == '"' else folders
        own = next((path for folder in searched if (path := folder / name).is_file()), None)
        if own is None:
            yield name
        elif own.resolve() not in seen:
            seen.add(own.resolve())
            yield from _opening(own, folders, seen)
    if not _NOTHING.fullmatch(text, position):
        yield None
