"""Prunes the build cache, but never of what a living process has asked for.

Each process lists those entries in a file, which it keeps locked. The kernel drops the lock when
the process ends, however it ends.
"""

import fcntl
import os
import re
import secrets
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from atenport._base.pruning import prune, size_of

# An entry is all that starts with one name and key: the objects' folder, its log and its lock.
_ENTRY = re.compile(r".*-[0-9a-f]{24}")
_own: dict[Path, BinaryIO] = {}


def lease(folder: Path, paths: Iterable[Path]) -> None:
    """Marks them as just used. Only then is it safe to ask whether they exist."""
    with FileLock(folder / "leases.lock"):
        if folder not in _own or not os.path.exists(_own[folder].name):
            _leased(folder)
            _own[folder] = (folder / f"{secrets.token_hex(8)}.lease").open("ab", buffering=0)
            fcntl.flock(_own[folder], fcntl.LOCK_EX)
        for path in paths:
            _own[folder].write(os.fsencode(f"{_entry_of(path)}\0"))
            with suppress(FileNotFoundError):
                os.utime(path)


def prune_builds(folder: Path, most_bytes: int) -> None:
    with FileLock(folder / "leases.lock"):
        leased = _leased(folder)
        entries = defaultdict(list)
        for path in folder.iterdir():
            if entry := _entry_of(path):
                entries[entry].append(path)
        in_use = [path for entry in leased for path in entries.pop(entry, ())]
        prune(entries.values(), most_bytes - size_of(in_use))


def _leased(folder: Path) -> set[str]:
    """It removes the lists of processes that have ended."""
    entries: set[str] = set()
    for path in folder.glob("*.lease"):
        with path.open("r+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                entries.update(os.fsdecode(file.read()).split("\0"))
            else:
                path.unlink()
    return entries


def _entry_of(path: Path) -> str:
    found = _ENTRY.match(path.name)
    return found[0] if found else ""
