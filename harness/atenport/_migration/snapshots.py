"""States of a source tree, stored by content so that any of them can be brought back."""

import fnmatch
import hashlib
import json
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from atenport._base.errors import UsageError
from atenport._base.files import write_atomically
from atenport._migration.scan.diff import unified_diff
from atenport._migration.scan.journal import leads_out, undo_interrupted
from atenport._migration.scan.tree import MAX_BYTES, FileChange, FileKind, why_not_sources

_PRODUCTS = (".git", ".hg", ".svn", "__pycache__", ".*_cache", "*.egg-info", ".tox", ".nox")
_LIBRARY = re.compile(r"lib[^.]*\.(a|so[.\d]*)")  # A build may link against these.


class File(NamedTuple):
    kind: FileKind
    content: bytes  # A link's is its target.


Snapshot = dict[str, File]


def _paths(folder: Path) -> Iterator[Path]:
    undo_interrupted(folder)
    for path in sorted(folder.iterdir()):
        if any(fnmatch.fnmatchcase(path.name, pattern) for pattern in _PRODUCTS):
            continue
        if path.is_symlink() or not path.is_dir():
            yield path
        elif not why_not_sources(path):
            yield from _paths(path)


def take(root: Path) -> tuple[Snapshot, list[str]]:
    """The tree's text files, links and libraries, and the names of the other files."""
    snapshot, left_out = {}, []
    try:
        for path in _paths(root):
            name, status = path.relative_to(root).as_posix(), path.lstat()
            if stat.S_ISLNK(status.st_mode):
                snapshot[name] = File("link", os.fsencode(os.readlink(path)))
            elif stat.S_ISREG(status.st_mode) and _is_source(path, status.st_size):
                executable = status.st_mode & stat.S_IXUSR
                snapshot[name] = File("executable" if executable else "file", path.read_bytes())
            else:
                left_out.append(name)
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}") from None
    return snapshot, left_out


def _is_source(path: Path, size: int) -> bool:
    if _LIBRARY.fullmatch(path.name):
        return True
    with path.open("rb") as file:
        return size <= MAX_BYTES and b"\0" not in file.read(8000)


def changed(old: Snapshot, new: Snapshot) -> list[str]:
    def content(file: File | None) -> tuple[bool, bytes] | None:
        return (file.kind == "link", file.content) if file else None

    return sorted(name for name in old | new if content(old.get(name)) != content(new.get(name)))


def restore(root: Path, snapshot: Snapshot) -> None:
    """Files that no snapshot holds, such as build products, stay."""
    root.mkdir(parents=True, exist_ok=True)
    present = take(root)[0]
    stale = [name for name, file in present.items() if snapshot.get(name) != file]
    for name in stale:
        if name not in snapshot or "link" in (present[name].kind, snapshot[name].kind):
            (root / name).unlink()
            for parent in PurePosixPath(name).parents[:-1]:
                if not any((root / parent).iterdir()):
                    (root / parent).rmdir()
    for name, file in snapshot.items():
        if present.get(name) == file:
            continue
        path = root / name
        if leads_out(path.parent, root.resolve()):
            raise UsageError(f"Cannot restore {name}: it lies outside {root}.")
        if file.kind == "link":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(os.fsdecode(file.content))
        else:
            write_atomically(path, file.content, private=True)
            path.chmod(0o700 if file.kind == "executable" else 0o600)


def links_out(root: Path, snapshot: Snapshot) -> list[str]:
    """`root` holds the snapshot."""
    links = (name for name, file in snapshot.items() if file.kind == "link")
    return [name for name in links if leads_out(root / name, root.resolve())]


def unpatchable(old: Snapshot, new: Snapshot) -> list[str]:
    """Changed libraries, which a plain patch cannot carry."""
    return [name for name in changed(old, new) if _LIBRARY.fullmatch(PurePosixPath(name).name)]


def diff(old: Snapshot, new: Snapshot) -> bytes:
    differing = {name for name in old | new if old.get(name) != new.get(name)}
    names = sorted(differing - set(unpatchable(old, new)))
    # The rewriter turns x.c into x.cpp, which reads better as a rename.
    renamed = {f"{name}pp": name for name in names if name not in new and f"{name}pp" not in old}
    renamed = {name: was for name, was in renamed.items() if name in new}
    changes = []
    for name in names:
        if name not in renamed.values():
            was = renamed.get(name, name)
            before, after = old.get(was, File("file", b"")), new.get(name, File("file", b""))
            paths = was if was in old else None, name if name in new else None
            changes.append(
                FileChange(*paths, before.content, after.content, before.kind, after.kind)
            )
    return unified_diff(changes)


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, snapshot: Snapshot) -> str:
        listing = {name: [file.kind, self._put(file.content)] for name, file in snapshot.items()}
        return self._put(json.dumps(listing, sort_keys=True).encode())

    def load(self, digest: str) -> Snapshot:
        try:  # Python's own json keeps names that are not UTF-8.
            listing = json.loads(self._get(digest))
            files = {name: (kind, self._get(content)) for name, (kind, content) in listing.items()}
            return {name: msgspec.convert(file, File) for name, file in files.items()}
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise UsageError(f"The history in {self._folder} is damaged: {error}") from None

    def _put(self, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        if not (self._folder / digest).exists():
            write_atomically(self._folder / digest, content, private=True)
        return digest

    def _get(self, digest: str) -> bytes:
        content = (self._folder / digest).read_bytes() if digest.isalnum() else b""
        if hashlib.sha256(content).hexdigest() != digest:
            raise ValueError(f"{digest} has changed")
        return content
