"""What a build is asked for: libraries, and the units that they are compiled from."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

# Any file named in a directive counts, since TH includes its generic files through a macro.
# It need not start its line: a byte-order mark or a comment may come first.
_NAMED_FILE = re.compile(
    rb'(?<!//)(?<!// )#[ \t]*(?:include|define)(?:[^"<\n]|(?<=\\)\n)*["<]([^">\n]+)[">]'
)


@dataclass(frozen=True)
class Unit:
    source: Path
    includes: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    precompiled: str = ""  # A system header to compile once for all units that start with it.

    @property
    def needs_cuda(self) -> bool:
        source = self.source
        return (
            source.suffix == ".cu" or source.stem.endswith("_cuda") or source.parent.name == "THC"
        )

    def files(self) -> dict[Path, bytes]:
        """The source and the project files that it may include, in any branch of an #if.

        This is for questions that have to be answered with no compiler. It keys no object.
        """
        texts = {self.source: self.source.read_bytes()}
        waiting = [self.source]
        for file in waiting:
            for name in _NAMED_FILE.findall(texts[file]):
                for folder in (file.parent, *self.includes):
                    named = folder / name.decode(errors="replace")
                    if len(name) < 200 and named.is_file() and named.resolve() not in texts:
                        waiting.append(named.resolve())
                        texts[waiting[-1]] = named.read_bytes()
        return texts

    def content_hash(self) -> str:
        """The same wherever the folder lies."""
        digest = hashlib.sha256(repr((self.source.name, self.defines)).encode())
        for text in self.files().values():
            digest.update(hashlib.sha256(text).digest())
        return digest.hexdigest()


@dataclass(frozen=True)
class Library:
    name: str
    units: tuple[Unit, ...]
    link_flags: tuple[str, ...] = ()
