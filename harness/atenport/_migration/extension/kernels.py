"""Objects that were compiled apart, by a make.sh or a Makefile, and the sources they came from.

Shell scripts are read and never run. An object that none explains is matched to a source by name.
"""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from atenport._migration.extension.build_copy import files_in
from atenport._migration.scan.scripts.commands import compilations
from atenport._migration.scan.scripts.file import ScriptFile
from atenport._migration.scan.source import ParseError


@dataclass(frozen=True)
class Kernel:
    """One nvcc command."""

    output: Path
    sources: tuple[Path, ...]
    flags: tuple[str, ...]
    folder: Path


def kernels_in_scripts(root: Path) -> list[Kernel]:
    return [
        kernel
        for script in files_in(root, ".sh")
        for kernel in kernels_in(script.read_bytes(), script.parent, root)
    ]


def kernels_in(script: bytes, start: Path, root: Path) -> Iterator[Kernel]:
    with suppress(ParseError):
        for nvcc in compilations(ScriptFile("script.sh", script, ()), str(start)):
            folder = Path(nvcc.command.folder)
            if not folder.is_relative_to(root):
                folder = start
            patterns = (os.path.normpath(Path(glob.escape(str(folder)), s)) for s in nvcc.sources)
            sources = tuple(Path(name) for each in patterns for name in sorted(glob.glob(each)))
            if sources and all(source.is_relative_to(root) for source in sources):
                output = Path(os.path.normpath(folder / (nvcc.output or f"{sources[0].stem}.o")))
                yield Kernel(output, sources, tuple(nvcc.flags), folder)


def kernel_for(output: Path, known: list[Kernel], root: Path) -> Kernel | None:
    if exact := [kernel for kernel in known if kernel.output == output]:
        return exact[0]
    # A script may move its object, and CMake puts "<target>_generated_" before the name.
    stem = output.name.split(".")[0].rpartition("_generated_")[2]
    guesses = [kernel for kernel in known if kernel.output.name == output.name] or [
        Kernel(output, (source,), (), source.parent)
        for source in files_in(root, ".cu")
        if stem in (source.stem, f"lib{source.stem}", f"{source.stem}_cu")
    ]
    return max(guesses, key=lambda k: len(os.path.commonpath([k.sources[0], output])), default=None)
