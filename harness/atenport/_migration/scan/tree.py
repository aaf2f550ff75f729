"""Reads the sources under a path."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from atenport._base.errors import UsageError
from atenport._migration.scan.journal import leads_out, undo_interrupted

MAX_BYTES = 8 * 2**20
Language = Literal["cpp", "python", "shell", "make", "cmake"]
FileKind = Literal["file", "executable", "link"]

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
_DOCUMENT = re.compile(r"(?i).*\.(md|rst|ya?ml)|(readme|install|requirements|dockerfile).*")
_TOOL_FOLDERS = {".git", ".hg", ".svn", "__pycache__", ".eggs", ".tox", ".nox", "node_modules"}


@dataclass
class Tree:
    root: Path
    files: dict[str, bytes]  # By POSIX path under the root.
    unread: dict[str, str] = field(default_factory=dict)  # Sources, each with the reason.
    ignored: dict[str, str] = field(default_factory=dict)  # What holds no source of the tree's.
    other_files: int = 0  # Those that are neither sources nor build files.
    documents: dict[str, bytes] = field(
        default_factory=dict
    )  # Of those, what may tell how to build.
    executable: set[str] = field(default_factory=set)
    links: dict[str, str] = field(default_factory=dict)  # Those within the tree, as they are spelt.
    aliases: dict[str, str] = field(default_factory=dict)  # A path through links, to its source.
    undone: list[Path] = field(default_factory=list)  # Where a killed rewrite was taken back.

    @property
    def skipped(self) -> dict[str, str]:
        return dict(sorted((self.unread | self.ignored).items()))


@dataclass(frozen=True)
class FileChange:
    old_path: str | None  # None for a new file.
    new_path: str | None  # None for a deleted one.
    before: bytes
    after: bytes  # A link's content is its target.
    old_kind: FileKind = "file"
    new_kind: FileKind = "file"
    made_from: tuple[str, ...] = ()  # A new file is no more readable than these.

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
    """`path` is a folder or one file. Nothing outside it is read."""
    real = Path(os.path.realpath(path))
    undone = [folder for folder in real.parents if undo_interrupted(folder)]
    if not real.exists():
        raise UsageError(f"{path} does not exist.")
    if not real.is_dir() and not language_of(real.name):
        raise UsageError(f"{real} is not a C, C++, CUDA, Python or build file.")
    tree = Tree(real if real.is_dir() else real.parent, {}, undone=undone)
    links = []
    for file in sorted(_walk(tree), key=str) if real.is_dir() else [real]:
        name = file.relative_to(tree.root).as_posix()
        if file.is_symlink():
            links.append(name)
        elif not language_of(name):
            tree.other_files += 1
            if _DOCUMENT.fullmatch(file.name) and isinstance(content := _read(file), bytes):
                tree.documents[name] = content
        elif isinstance(content := _read(file), str):
            tree.unread[name] = content
        else:
            tree.files[name] = content
            if file.stat().st_mode & stat.S_IXUSR:
                tree.executable.add(name)
    _follow(tree, links)
    return tree


def _walk(tree: Tree) -> Iterator[Path]:
    folders = [tree.root]
    while folders:
        folder = folders.pop()
        if undo_interrupted(folder):
            tree.undone.append(folder)
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            if folder == tree.root:
                raise UsageError(f"Cannot read {folder}: {error.strerror}") from None
            name = folder.relative_to(tree.root).as_posix()
            tree.unread[name] = f"cannot be read: {error.strerror}"
            continue
        for entry in entries:
            path = Path(entry.path)
            if not entry.is_dir(follow_symlinks=False):
                yield path
            elif reason := why_not_sources(path):
                tree.ignored[path.relative_to(tree.root).as_posix()] = reason
            elif entry.name not in _TOOL_FOLDERS:
                folders.append(path)


def _follow(tree: Tree, links: list[str]) -> None:
    """A link within the tree is another name for what is read anyway."""
    folders = {}
    for name in links:
        link = tree.root / name
        real = Path(os.path.realpath(link))
        target = Path(os.path.relpath(real, tree.root)).as_posix()
        if leads_out(link, tree.root):
            skipped = tree.unread if _holds_sources(link) else tree.ignored
            skipped[name] = "a link out of the tree"
        elif os.path.isdir(real):
            folders[f"{name}/"] = "" if real == tree.root else f"{target}/"
        elif target in tree.files:
            tree.links[name], tree.aliases[name] = os.readlink(link), target
        elif language_of(name):
            tree.unread[name] = f"a link to {target}, which was not read"
    for _ in range(2):  # Links may form loops, so a path is followed through two folder links.
        known = {name: name for name in tree.files} | tree.aliases
        for link_name, folder in folders.items():
            inside = (name for name in known if name.startswith(folder))
            tree.aliases |= {link_name + name.removeprefix(folder): known[name] for name in inside}


def _holds_sources(link: Path) -> bool:
    """Most links out of a tree lead to its data."""
    if link.name in _TOOL_FOLDERS or why_not_sources(link):
        return False
    names = (name for _, _, files in os.walk(link) for name in files)
    return bool(language_of(link.name)) or any(map(language_of, names))


def why_not_sources(folder: Path) -> str | None:
    if os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta"):
        return "a Python environment"
    if folder.parent.name == "build" and folder.name.startswith(("lib.", "temp.", "bdist.")):
        return "the output of a build"
    return None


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
