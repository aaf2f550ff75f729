"""Reads the sources under a path, and writes changes back."""

import os
import secrets
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from atenport._errors import UsageError

MAX_BYTES = 8 * 2**20
Language = Literal["cpp", "python", "shell", "make", "cmake"]

_CPP = ".c .cc .cpp .cxx .c++ .cu .h .hh .hpp .hxx .cuh .inl .inc .ipp .tpp"
_LANGUAGES: dict[str, Language] = {
    **dict.fromkeys(_CPP.split(), "cpp"),
    ".py": "python",
    ".sh": "shell",
    ".bash": "shell",
    ".mk": "make",
    "makefile": "make",
    "gnumakefile": "make",
    ".cmake": "cmake",
    "cmakelists.txt": "cmake",
}
_TOOL_FOLDERS = {".git", ".hg", ".svn", "__pycache__", ".eggs", ".tox", ".nox", "node_modules"}


@dataclass(frozen=True)
class Tree:
    root: Path
    files: dict[str, bytes]  # By POSIX path under the root.
    skipped: dict[str, str] = field(default_factory=dict)  # Each with the reason.
    other_files: int = 0  # Those that are neither sources nor build files.


@dataclass(frozen=True)
class Change:
    old_path: str | None  # None for a new file.
    new_path: str | None  # None for a deleted one.
    before: bytes
    after: bytes

    @property
    def summary(self) -> str:
        if not self.old_path or not self.new_path:
            return f"deleted {self.old_path}" if self.old_path else f"created {self.new_path}"
        is_moved = self.old_path != self.new_path
        return (
            f"renamed {self.old_path} to {self.new_path}" if is_moved else f"edited {self.new_path}"
        )


def language_of(path: str) -> Language | None:
    name = PurePosixPath(path.lower())
    return _LANGUAGES.get(name.name if name.name[:1] != "." else "") or _LANGUAGES.get(name.suffix)


def read_tree(path: Path) -> Tree:
    """`path` is a folder or one file. No link under it is followed."""
    if not path.exists():
        raise UsageError(f"{path} does not exist.")
    path = path.resolve()
    if not path.is_dir() and not language_of(path.name):
        raise UsageError(f"{path} is not a C, C++, CUDA, Python or build file.")
    root = path if path.is_dir() else path.parent
    files: dict[str, bytes] = {}
    skipped: dict[str, str] = {}
    others = 0
    for file in _walk(root, skipped) if path == root else [path]:
        name = file.relative_to(root).as_posix()
        if not language_of(name):
            others += 1
        elif isinstance(content := _read(file), bytes):
            files[name] = content
        else:
            skipped[name] = content
    return Tree(root, dict(sorted(files.items())), dict(sorted(skipped.items())), others)


def _walk(root: Path, skipped: dict[str, str]) -> Iterator[Path]:
    folders = [root]
    while folders:
        folder = folders.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            if folder == root:
                raise UsageError(f"Cannot read {root}: {error.strerror}") from None
            skipped[folder.relative_to(root).as_posix()] = f"cannot be read: {error.strerror}"
            continue
        for entry in entries:
            path = Path(entry.path)
            if entry.is_symlink():  # One that stays inside leads to what is read anyway.
                if leads_out(path, root):
                    skipped[path.relative_to(root).as_posix()] = "a link out of the tree"
            elif not entry.is_dir():
                yield path
            elif reason := why_not_sources(path):
                skipped[path.relative_to(root).as_posix()] = reason
            elif entry.name not in _TOOL_FOLDERS:
                folders.append(path)


def why_not_sources(folder: Path) -> str | None:
    if os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta"):
        return "a Python environment"
    if folder.parent.name == "build" and folder.name.startswith(("lib.", "temp.", "bdist.")):
        return "the output of a build"
    return None


def leads_out(path: Path, root: Path) -> bool:
    """Unlike Path.resolve(), this does not raise on a loop of links."""
    return not Path(os.path.realpath(path)).is_relative_to(root)


def _read(path: Path) -> bytes | str:
    """The content, or why it is skipped."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return "not a regular file"
        if status.st_size > MAX_BYTES:
            return f"larger than {MAX_BYTES >> 20} MiB"
        data = path.read_bytes()
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "UTF-16, which compilers and Python do not read; save it as UTF-8"
    return "a binary file" if b"\0" in data else data


def write_changes(root: Path, changes: Sequence[Change]) -> None:
    """Every file is written aside first, so a full disk or a locked folder changes nothing."""
    root = root.resolve()
    staged: dict[Path, Path] = {}
    folders: list[Path] = []
    try:
        for change in changes:
            _check(root, change)
        for change in changes:
            if change.new_path is None:
                continue
            target = root / change.new_path
            for folder in reversed(target.parents):
                if not folder.exists():
                    folder.mkdir()
                    folders.append(folder)
            staged[target] = target.with_name(f".atenport-{secrets.token_hex(6)}")
            staged[target].write_bytes(change.after)
            if change.old_path is not None:
                staged[target].chmod(stat.S_IMODE((root / change.old_path).stat().st_mode))
        for target, partial in staged.items():
            partial.replace(target)
        for change in changes:
            if change.old_path is not None and root / change.old_path not in staged:
                (root / change.old_path).unlink()
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename or root}: {error.strerror}") from None
    finally:
        for partial in staged.values():
            partial.unlink(missing_ok=True)
        for folder in reversed(folders):
            with suppress(OSError):  # It holds a new file, unless something failed.
                folder.rmdir()


def _check(root: Path, change: Change) -> None:
    for name in filter(None, (change.old_path, change.new_path)):
        path = root / name
        if leads_out(path, root):
            raise UsageError(f"Nothing was written: {path} leads out of {root}.")
        if path.parent.exists() and not os.access(path.parent, os.W_OK):
            raise UsageError(f"Nothing was written: {path.parent} is not writable.")
        if name != change.old_path and os.path.lexists(path):
            raise UsageError(f"Nothing was written: {path} is in the way of a new file.")
        if name == change.old_path and path.read_bytes() != change.before:
            raise UsageError(f"Nothing was written: {path} changed while it was being rewritten.")
