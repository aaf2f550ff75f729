"""The scratch copy of a tree in which its scripts run, and which is patched and compiled."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from atenport._base.errors import UsageError
from atenport._migration.scan.tree import why_not_sources

COMPILED_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu")
NATIVE_SUFFIXES = (*COMPILED_SUFFIXES, ".cuh", ".h", ".hh", ".hpp", ".inl", ".inc")
_CODE_SUFFIXES = (*NATIVE_SUFFIXES, ".py", ".sh")
# Scripts read small files of any name, such as README or VERSION, but no build reads these.
_UNREAD_SUFFIXES = (
    *(".o", ".so", ".a", ".pyc", ".jpg", ".jpeg", ".png", ".gif", ".bmp", ".ppm"),
    *(".npy", ".npz", ".pt", ".pth", ".pkl", ".mat", ".bin", ".wav", ".mp4"),
)
_LARGEST_OTHER_FILE = 1 << 20


def copy_tree(root: Path, copy: Path) -> None:
    """No link in the copy leads out of it, so nothing written there can reach the tree."""
    try:
        for folder, subfolders, names in _walk(root):
            target = copy / folder.relative_to(root)
            target.mkdir(parents=True, exist_ok=True)
            for link in (folder / name for name in subfolders):
                if link.is_symlink() and link.resolve().is_relative_to(root):
                    (target / link.name).symlink_to(copy / link.resolve().relative_to(root))
            for file in (folder / name for name in names):
                if _is_needed(file):
                    shutil.copyfile(file, target / file.name)
                    (target / file.name).chmod(file.stat().st_mode & 0o777 | 0o600)
    except OSError as error:
        raise UsageError(f"Cannot copy {error.filename} to build it: {error.strerror}") from None


def files_in(root: Path, *suffixes: str) -> list[Path]:
    found = (folder / name for folder, _, names in _walk(root) for name in names)
    return sorted(file for file in found if file.suffix in suffixes and file.is_file())


def _walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not _is_foreign(Path(folder, name))]
        yield Path(folder), subfolders, names


def _is_foreign(folder: Path) -> bool:
    """Version control, caches, installed environments and earlier builds."""
    hidden = folder.name.startswith(".") or folder.name == "__pycache__"
    return hidden or why_not_sources(folder) is not None


def _is_needed(file: Path) -> bool:
    if file.suffix.lower() in _UNREAD_SUFFIXES or not file.is_file():
        return False
    if file.suffix in _CODE_SUFFIXES:
        return True
    return file.stat().st_size <= _LARGEST_OTHER_FILE and os.access(file, os.R_OK)
