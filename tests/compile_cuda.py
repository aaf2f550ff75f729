"""Compiles every CUDA source: the ops', the tours', the porting guide's and the compatibility
layer's. It then checks the scans' plans, which are host code.

All are compiled for sm_75, the oldest architecture. The largest kernels are built whole, and for
sm_120 too. The others get only nvcc's device pass, which checks their host code as well.
It needs nvcc 13 and a CUDA build of torch, but no GPU. Nothing is optimised, which saves most of
the time, so the objects go to a cache that is thrown away.
"""

import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from atenport._migration.extension.build import build_tree
from atenport._ports.libraries import library_of
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.new.skeleton import Wishes, start
from atenport._toolchain.builder import build
from atenport._toolchain.machine import cores, probe
from atenport._toolchain.toolchain import Toolchain
from atenport._toolchain.units import Library
from manual import blocks, file_name
from scan_plans import check_scan_plans
from support import ROOT, write

SETUP = """
    from setuptools import setup
    from torch.utils.cpp_extension import CUDAExtension
    setup(ext_modules=[CUDAExtension("layer", ["layer.cu"])])
"""


def cuda_units(workspace):
    for family in dict.fromkeys(op.family for op in workspace.ops.values()):
        for name in family.implementations:
            units = library_of(family, name, with_cuda=True).units
            yield from (unit for unit in units if unit.needs_cuda)


def guide(folder):
    start("clamp", [], folder, Wishes(with_spec=True))
    for _, text in blocks("porting.md"):
        if name := file_name(text):
            write(folder / name, text)
    return Workspace(folder)


def old_extension(folder):
    """It includes each of THC's device headers."""
    headers = sorted({path.name for path in (ROOT / "legacy").glob("**/THC/*.cuh")})
    write(folder / "layer.cu", "".join(f"#include <THC/{name}>\n" for name in ["THC.h", *headers]))
    return write(folder / "setup.py", SETUP).parent


def largest_kernels(units):
    kernels = (unit for unit in units if unit.source.match("ported/*/*.cu"))
    return sorted(kernels, key=lambda unit: unit.source.stat().st_size)[-3:]


def build_whole(units):
    os.environ["TORCH_CUDA_ARCH_LIST"] = "7.5 12.0"
    libraries = [Library(unit.source.stem, (unit,)) for unit in units]
    build(libraries, Toolchain(probe(), with_cuda=True), print)


def check_device_code(units, folder):
    os.environ["TORCH_CUDA_ARCH_LIST"] = "7.5"
    toolchain = Toolchain(probe(), with_cuda=True)

    def check(unit):
        compiler, flags = toolchain.compile_command(unit.source)
        includes = [f"-I{each}" for each in unit.includes] + toolchain.system_includes(True)
        cubin = ["--cubin", "-o", f"{folder}/{unit.content_hash()}"]
        mode = cubin if unit.source.suffix == ".cu" else ["-fsyntax-only"]
        command = [*compiler.words, *flags, *unit.defines, *includes, *mode, unit.source]
        subprocess.run(command, check=True)

    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(check, units))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ATENPORT_CACHE"] = f"{folder}/cache"
        os.environ["NVCC_APPEND_FLAGS"] = "--Ofast-compile=max --optimize=0"
        workspaces = Workspace(), guide(Path(folder, "guide"))
        units = {unit.content_hash(): unit for each in workspaces for unit in cuda_units(each)}
        largest = largest_kernels(units.values())
        build_whole(largest)
        check_device_code(set(units.values()).difference(largest), folder)
        assert build_tree(old_extension(Path(folder, "old")), cuda=True, progress=print).modules
        print(f"{len(units)} sources and the compatibility layer compile.")
        check_scan_plans(Toolchain(probe(), with_cuda=True))
