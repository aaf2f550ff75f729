"""Compiles every CUDA source: the ops', the tours' and the porting guide's.

It needs nvcc 13 and a CUDA build of torch, but no GPU. Device code is not optimised, which saves
most of the time, so the objects go to a cache that is thrown away.
"""

import os
import tempfile
from pathlib import Path

from atenport._ports.libraries import library_of
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.new.skeleton import start
from atenport._toolchain.builder import build
from atenport._toolchain.machine import probe
from atenport._toolchain.toolchain import Toolchain
from atenport._toolchain.units import Library
from manual import blocks, file_name
from support import write


def cuda_units(workspace):
    for family in dict.fromkeys(op.family for op in workspace.ops.values()):
        for name in family.implementations:
            units = library_of(family, name, with_cuda=True).units
            yield from (unit for unit in units if unit.needs_cuda)


def guide(folder):
    start("clamp", [], folder)
    for _, text in blocks("porting.md"):
        if name := file_name(text):
            write(folder / name, text)
    return Workspace(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ATENPORT_CACHE"] = f"{folder}/cache"
        os.environ["NVCC_APPEND_FLAGS"] = "--Ofast-compile=max"
        workspaces = Workspace(), guide(Path(folder, "guide"))
        units = {unit.content_hash(): unit for each in workspaces for unit in cuda_units(each)}
        libraries = [Library(unit.source.stem, (unit,)) for unit in units.values()]
        build(libraries, Toolchain(probe(), with_cuda=True), print)
        print(f"{len(units)} sources compile.")
