"""Replaces several files at once: all of them, or none.

A journal lists the files before any is touched. Each new file is written beside its place, and each
old one is moved aside, not removed. Until a last line marks the journal as done, whoever finds it
can therefore put everything back: this process after an error or Ctrl-C, the next after a kill.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from atenport._base.errors import UsageError
from atenport._base.files import locked

_NAME = ".atenport-journal"
_DONE = b"done\n"


class Replacement(msgspec.Struct):
    path: str
    before: str | None  # A digest, or None where there is no file.
    after: str | None
    token: Annotated[str, msgspec.Meta(pattern=r"\A\w+\Z")] = msgspec.field(
        default_factory=lambda: secrets.token_hex(6)
    )

    def beside(self, root: Path, version: Literal["old", "new"]) -> Path:
        return (root / self.path).with_name(f".atenport-{self.token}.{version}")


class Journal(msgspec.Struct):
    replacements: list[Replacement]
    new_folders: list[str]  # Outermost first.
    format: Literal["atenport-journal/1"] = "atenport-journal/1"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_at(path: Path) -> str | None:
    """A link's content is its target."""
    if path.is_symlink():
        return digest(os.fsencode(os.readlink(path)))
    return digest(path.read_bytes()) if path.is_file() else "" if path.exists() else None


def leads_out(path: Path, root: Path) -> bool:
    """Unlike Path.resolve(), this does not raise on a loop of links."""
    return not Path(os.path.realpath(path)).is_relative_to(root)


def append_privately(path: Path, data: bytes) -> None:
    """If the file is new, only its owner can read it."""
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing(root: Path, journal: Journal) -> Iterator[None]:
    """The caller holds the lock, and its block makes the new folders and the new versions."""
    try:
        # Python's own json keeps names that are not UTF-8.
        append_privately(root / _NAME, json.dumps(msgspec.to_builtins(journal)).encode() + b"\n")
        yield
        for each in journal.replacements:
            if each.before:
                os.rename(root / each.path, each.beside(root, "old"))
            if each.after:
                os.rename(each.beside(root, "new"), root / each.path)
        append_privately(root / _NAME, _DONE)
        _settle(root)
    except BaseException:
        _settle(root)
        raise


def undo_interrupted(folder: Path) -> bool:
    """Clears up after a run that was killed in this folder. True if its changes were taken back."""
    if not os.path.lexists(folder / _NAME):
        return False
    try:
        with locked(folder):  # A live run holds the lock for as long as its journal exists.
            return _settle(folder.resolve())
    except OSError as error:
        raise UsageError(
            f"A rewrite of {folder} was interrupted, and cannot be undone: "
            f"{error.filename}: {error.strerror}"
        ) from None


def _settle(root: Path) -> bool:
    if not os.path.lexists(root / _NAME):
        return False
    journal, is_done = _read(root)
    if not is_done:
        for each in journal.replacements:
            _check_undo(root, each)
        for each in reversed(journal.replacements):
            if os.path.lexists(each.beside(root, "old")):
                os.rename(each.beside(root, "old"), root / each.path)
            elif not each.before and digest_at(root / each.path) == each.after:
                (root / each.path).unlink()
    for each in journal.replacements:
        for leftover in (each.beside(root, "old"), each.beside(root, "new")):
            leftover.unlink(missing_ok=True)
    for folder in reversed(journal.new_folders):
        with suppress(OSError):  # Only an empty one goes.
            (root / folder).rmdir()
    (root / _NAME).unlink()
    return not is_done


def _read(root: Path) -> tuple[Journal, bool]:
    path = root / _NAME
    if path.lstat().st_uid != os.geteuid():
        raise UsageError(
            f"{path} is another user's. They have to run `atenport scan {root}` first."
        )
    first, line_end, rest = path.read_bytes().partition(b"\n")
    if not line_end:  # The run died while it wrote this line, before it made anything else.
        return Journal([], []), False
    try:
        journal = msgspec.convert(json.loads(first), Journal)
    except ValueError as error:
        raise UsageError(f"{path} is damaged: {error}") from None
    folders = [os.path.dirname(each.path) for each in journal.replacements] + journal.new_folders
    if any(leads_out(root / folder, root) for folder in folders):
        raise UsageError(f"{path} is damaged: it names a file outside {root}.")
    return journal, rest == _DONE


def _check_undo(root: Path, each: Replacement) -> None:
    """People work on the tree between a kill and the next run, and nothing of theirs may go."""
    path, now = root / each.path, digest_at(root / each.path)
    is_aside = os.path.lexists(each.beside(root, "old"))
    was_created = not each.before and not os.path.lexists(each.beside(root, "new"))
    if (is_aside or was_created) and now not in (None, each.before, each.after):
        problem = f"{path} has been edited since. Move it away and run again"
    elif each.before and not is_aside and now in (None, each.after):
        problem = f"the original of {path} is gone. Restore it and run again"
    else:
        return
    raise UsageError(
        f"A rewrite of {root} was interrupted, and cannot be undone: {problem}, "
        f"or delete {root / _NAME} to keep the tree as it is."
    )
