"""Compiles the CUDA that `atenport build` leaves out: the tours' steps and the porting guide's.

It needs nvcc and a CUDA build of torch, but no GPU.
"""

import tempfile
from pathlib import Path

from atenport._build.builder import build
from atenport._build.machine import probe
from atenport._build.plan import Library, everyday_implementations, library_of
from atenport._build.toolchain import Toolchain
from atenport._manifest.workspace import Workspace
from atenport._new.skeleton import start
from manual import blocks, file_name
from support import write


def own_cuda(family, implementation):
    units = library_of(family, implementation, with_cuda=True).units
    own = family.sources(implementation)
    return [unit for unit in units if unit.source in own and unit.source.suffix == ".cu"]


def steps():
    ops = Workspace().ops.values()
    for family in dict.fromkeys(op.family for op in ops):
        for name in family.implementations.keys() - everyday_implementations(family, ops):
            yield from own_cuda(family, name)


def guide(folder):
    start("clamp", [], folder)
    for _, text in blocks("porting.md"):
        if name := file_name(text):
            write(folder / name, text)
    family = Workspace(folder).op("clamp").family
    for name in family.implementations:
        yield from own_cuda(family, name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        units = dict.fromkeys([*steps(), *guide(Path(folder))])
        libraries = [Library(unit.source.stem, (unit,)) for unit in units]
        for path in build(libraries, Toolchain(probe(), with_cuda=True)):
            print(path)
