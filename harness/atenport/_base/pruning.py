"""Keeps a folder of the cache within its size, by removing what was used least recently."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from atenport._base.errors import SetupError

_VARIABLE = "ATENPORT_CACHE_SIZE"
_DEFAULT = "10G"
_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


def cache_bytes() -> int:
    text = os.environ.get(_VARIABLE) or _DEFAULT
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])(?:I?B)?", text.strip().upper())):
        raise SetupError(f"{_VARIABLE} must be a size such as 500M or 20G, not {text!r}.")
    return int(float(found[1]) * _UNITS[found[2]])


def prune(groups: Iterable[Sequence[Path]], most_bytes: int) -> None:
    """The paths of a group go together. It was last used when any of them was last touched."""
    found = []
    for group in groups:
        with suppress(FileNotFoundError):
            found.append((max(path.lstat().st_mtime for path in group), size_of(group), group))
    excess = sum(size for _, size, _ in found) - most_bytes
    for _, size, group in sorted(found):
        if excess <= 0:
            return
        excess -= size
        for path in group:
            with suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def prune_files(folder: Path) -> None:
    """For a folder of what runs were given, which gets a quarter of the cache's size."""
    prune(([path] for path in folder.iterdir()), cache_bytes() // 4)


def size_of(paths: Iterable[Path]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):
            total += size_of(path.iterdir()) if path.is_dir() else path.lstat().st_size
    return total
