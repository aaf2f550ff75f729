"""Finds a unit's object in the cache, by the headers that the compiler said it read.

A depfile gives paths, which hold for one folder only. So the cache keeps the names under which
those headers are found, and an object's key is what each name leads to now, in every folder that
the compiler may search. The key is then the same wherever the sources lie, and it changes with an
edit to a header and with a new header that shadows another.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from atenport._base.errors import SetupError
from atenport._base.files import write_atomically
from atenport._toolchain.toolchain import Toolchain
from atenport._toolchain.units import Unit

_DEPENDENCY = re.compile(r"(?:\\[ #]|[^\s\\]|\\(?!\n))+")
_SYSTEM_FOLDERS = ("/usr/include/", "/usr/lib/")


class Objects:
    """It reads each file once, so it must not outlive the moment that it describes."""

    def __init__(self, folder: Path, toolchain: Toolchain) -> None:
        self.folder, self.toolchain = folder, toolchain
        self._digest, self._entries = cache(_digest), cache(_entries)
        self._real = cache(os.path.realpath)

    def home(self, unit: Unit) -> Path:
        """The folder for all objects of this source with these flags, whatever its headers."""
        compiler, flags = self.toolchain.compile_command(unit.source)
        source = self._digest(str(unit.source))
        key = self.toolchain.key(compiler.version, flags, unit.defines, unit.precompiled, source)
        return self.folder / f"{unit.source.name}-{key}"

    def find(self, unit: Unit) -> Path | None:
        for listing in sorted(self.home(unit).glob("*.headers")):
            path, _ = self._object(unit, listing, os.fsdecode(listing.read_bytes()).splitlines())
            if path.exists():
                return path
        return None

    def add(self, unit: Unit, compiled: Path, depfile: Path, started_ns: int) -> Path:
        names = list(dict.fromkeys(self._names(unit, _paths_in(depfile))))
        text = os.fsencode("\n".join(names))
        listing = self.home(unit) / f"{hashlib.sha256(text).hexdigest()[:24]}.headers"
        path, files = self._object(unit, listing, names)
        if any(os.stat(file).st_ctime_ns > started_ns for file in files):
            raise SetupError("A source changed while it was being compiled. Run the command again.")
        write_atomically(listing, text)
        return compiled.replace(path)

    def shadows_any(self, unit: Unit, depfile: Path) -> bool:
        """Whether the unit has a header of its own in place of a system header that is listed."""
        names = list(self._names(unit, _paths_in(depfile)))
        return bool(self._object(unit, depfile, names)[1])

    def _names(self, unit: Unit, paths: Iterator[str]) -> Iterator[str]:
        """Every name that an #include may have used for each path."""
        torch = [f"{f}/" for f in self.toolchain.system_includes(unit.needs_cuda)[1::2]]
        torch += [f"{self._real(folder)}/" for folder in torch]
        others = (*_SYSTEM_FOLDERS, f"{self.folder}/", f"{self._real(self.toolchain.cuda_home)}/")
        own = {f"{folder}/": None for folder in (unit.source.parent, *unit.includes)}
        for path in paths:
            # A version stands for the content of a system header. Its name can still be shadowed.
            if names := [path.removeprefix(folder) for folder in torch if path.startswith(folder)]:
                yield from names
            elif names := [path.removeprefix(folder) for folder in own if path.startswith(folder)]:
                own[f"{os.path.dirname(path)}/"] = None
                yield from names
            else:
                yield from (os.path.basename(path), "/".join(path.split("/")[-2:]))
                if not f"{self._real(os.path.dirname(path))}/".startswith(others):
                    yield from (os.path.abspath(path), os.path.relpath(path, unit.source.parent))

    def _object(self, unit: Unit, listing: Path, names: list[str]) -> tuple[Path, list[str]]:
        """Also returns the files that its key was made from."""
        folders = dict.fromkeys(map(self._real, (unit.source.parent, *unit.includes)))
        entries = {"", ".", ".."}.union(*map(self._entries, folders))
        key: list[object] = []
        files: list[str] = []
        for name in names:
            if name.partition("/")[0].lower() not in entries:  # As nearly all of torch's are not.
                continue
            options = {os.path.join(folder, name): os.path.basename(folder) for folder in folders}
            found = {path: digest for path in options if (digest := self._digest(path))}
            if (
                len(distinct := set(found.values())) > 1
            ):  # Only then does it matter where each lies.
                key.append((name, *dict.fromkeys((options[path], found[path]) for path in found)))
            elif distinct:
                key.append((name, *distinct))
            for folder in (self._real(os.path.dirname(path)) for path in found):
                folders[folder] = None
                entries |= self._entries(folder)
            files += found
        return listing.with_name(f"{self.toolchain.key(listing.name, key)}.o"), files


def _paths_in(depfile: Path) -> Iterator[str]:
    rule = os.fsdecode(depfile.read_bytes()).partition(":")[2].replace("$$", "$")
    return (re.sub(r"\\([ #])", r"\1", word) for word in _DEPENDENCY.findall(rule))


def _digest(path: str) -> str | None:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest() if os.path.isfile(path) else None


def _entries(folder: str) -> set[str]:
    """In lower case, since some file systems ignore it."""
    with suppress(OSError):
        return {name.lower() for name in os.listdir(folder)}
    return set()
