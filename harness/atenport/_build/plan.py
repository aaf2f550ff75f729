"""Which sources make a library, and the key that each one's object is cached under."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from atenport._manifest.model import Family
from atenport._manifest.reader import SOURCE_SUFFIXES
from atenport._manifest.workspace import BUNDLED, PACKAGE

_RUNTIME_FOLDERS = {
    "th": ("legacy/TH", "legacy/THC", "legacy/binding"),
    "aten": ("ported/common", "ported/common/cpu", "ported/common/cuda"),
}
_INCLUDE_FOLDERS = {"th": ("legacy", "legacy/TH", "legacy/THC"), "aten": ("ported",)}
# Any file named in a directive counts, since TH includes its generic files through a macro.
_NAMED_FILE = re.compile(rb'^[ \t]*#[ \t]*(?:include|define)(?:[^"<\n]|(?<=\\)\n)*["<]([^">\n]+)[">]', re.M)


@dataclass(frozen=True)
class Unit:
    source: Path
    includes: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()

    @property
    def needs_cuda(self) -> bool:
        source = self.source
        return source.suffix == ".cu" or source.stem.endswith("_cuda") or source.parent.name == "THC"

    def content_hash(self) -> str:
        """Of the source and all the project files it includes, wherever the folder lies."""
        digest = hashlib.sha256(repr((self.source.name, self.defines)).encode())
        files = [self.source]
        for file in files:
            text = file.read_bytes()
            digest.update(hashlib.sha256(text).digest())
            for name in _NAMED_FILE.findall(text):
                for folder in (file.parent, *self.includes):
                    named = folder / name.decode(errors="replace")
                    if len(name) < 200 and named.is_file() and named.resolve() not in files:
                        files.append(named.resolve())
        return digest.hexdigest()


@dataclass(frozen=True)
class Library:
    name: str
    units: tuple[Unit, ...]


def namespace_of(implementation: str) -> str:
    return f"atenport_{implementation}"


def library_of(family: Family, implementation: str, with_cuda: bool) -> Library:
    runtime = family.implementations[implementation].runtime
    roots = dict.fromkeys((family.workspace, BUNDLED))
    includes = tuple(root / folder for root in roots for folder in _INCLUDE_FOLDERS[runtime])
    defines = (f"-DATENPORT_NAMESPACE={namespace_of(implementation)}",)
    units = [Unit(path, (path.parent, *includes), defines) for path in family.sources(implementation)]
    # A workspace's own shared sources replace the bundled ones of the same name, as its headers do.
    shared = {
        path.relative_to(root): path
        for root in reversed(roots)
        for folder in _RUNTIME_FOLDERS[runtime]
        for path in (root / folder).glob("*")
        if path.suffix in SOURCE_SUFFIXES
    }
    own = {unit.source for unit in units}
    units += [Unit(path, includes) for _, path in sorted(shared.items()) if path not in own]
    wanted = tuple(unit for unit in units if with_cuda or not unit.needs_cuda)
    return Library(f"{family.folder.name}_{implementation}", wanted)


def native_library(name: str) -> Library:
    """One of the harness's own small helpers."""
    return Library(name, (Unit(PACKAGE / "_native" / f"{name}.cpp"),))
