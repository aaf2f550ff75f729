"""Compiler flags that today's torch and CUDA refuse."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from atenport._migration.scan.source import Source

ARCHITECTURE_OPTIONS = "gencode|generate-code|arch|gpu-architecture|code|gpu-code"
_TAKES_VALUE = re.compile(
    rf"-[IDULlox]|--x|--output-file|-isystem|-include|--?({ARCHITECTURE_OPTIONS}|std)"
    r"|--?(ccbin|compiler-bindir|include-path|Xcompiler|compiler-options|Xptxas|Xlinker)"
)
_OLDEST_ARCHITECTURE = 75
_SPACE = r"(?:[ \t]|\\\r?\n)+"
_CODES = r"""(?:\\?"[\w,]+\\?"|\[[\w,]+\]|\w+)"""
_FLAG = re.compile(
    rf"""(?<![^\s"'=(;])(?:
      (?P<standard>(?:--?std(?:=|{_SPACE})|/std:)(?:c|gnu)\+\+(?:98|03|0x|11|1y|14|1z|17))
    | (?:-gencode|--generate-code)(?:=|{_SPACE})arch=compute_(?P<a>\d+),code={_CODES}
    | (?:-arch|-code|--gpu-architecture|--gpu-code)(?:=|{_SPACE})(?:sm|compute)_(?P<b>\d+)
    )(?![\w,])""",
    re.VERBOSE,
)
_LISTED = re.compile(r"(\d+)\.(\d)\w*(?:\+PTX)?|(Kepler|Maxwell|Pascal|Volta)[+\w]*|[^;\s]+")


class Flag(NamedTuple):
    rule: str
    text: str
    start: int
    end: int


def options(words: Iterable[str]) -> Iterator[list[str]]:
    """Each of a compiler's options, with its value if that is a word of its own."""
    rest = iter(words)
    for word in rest:
        yield [word, next(rest, "")] if _TAKES_VALUE.fullmatch(word) else [word]


def old_flags(text: str) -> Iterator[Flag]:
    for found in _FLAG.finditer(text):
        if found["standard"]:
            yield Flag("cxx-standard", found[0], *found.span())
        elif int(found["a"] or found["b"]) < _OLDEST_ARCHITECTURE:
            yield Flag("old-architecture", found[0], *found.span())


def rewrite_architecture_list(file: Source, start: int, text: str) -> None:
    """`text` is a value of TORCH_CUDA_ARCH_LIST, at the offset `start`."""
    entries = list(_LISTED.finditer(text))
    old = [
        entry[0]
        for entry in entries
        if entry[3] or (entry[1] and int(entry[1] + entry[2]) < _OLDEST_ARCHITECTURE)
    ]
    kept = [entry[0] for entry in entries if entry[0] not in old]
    if old and not kept:
        file.leaves("old-architecture", start, text, "name the architectures of your GPUs instead")
    elif old and file.mends("old-architecture", start, ", ".join(old)):
        file.edit(start, start + len(text), (";" if ";" in text else " ").join(kept))
