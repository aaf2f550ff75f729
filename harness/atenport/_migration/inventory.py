"""Shows a tree's extensions, and what this machine can do with each. It imports no torch."""

import ast
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console

from atenport._base.text import counted
from atenport._migration.scan.extensions import ListedExtension
from atenport._report.terminal import say
from atenport._toolchain.driver import driver_version


@dataclass(frozen=True)
class Abilities:
    """Each is why not, or "" if the machine can."""

    build: str
    compile_cuda: str
    run_cuda: str

    def _why_no_build(self, extension: ListedExtension) -> str:
        lacks_cmake = extension.built_by == "CMake" and not shutil.which("cmake")
        return self.build or "there is no cmake" * lacks_cmake

    def runs(self, extension: ListedExtension) -> bool:
        return not self._why_no_build(extension) and (
            extension.devices != "CUDA" or not self.run_cuda
        )

    def verdict(self, extension: ListedExtension) -> str:
        if why := self._why_no_build(extension):
            return f"cannot be built here: {why}"
        if extension.devices == "CPU" or not self.run_cuda:
            return "can be built and run here"
        cuda = f"cannot be built here: {self.compile_cuda}"
        if not self.compile_cuda:
            cuda = f"can be compiled with --device cuda, but not run: {self.run_cuda}"
        return cuda if extension.devices == "CUDA" else f"runs here on the CPU; its CUDA {cuda}"


def abilities() -> Abilities:
    torch = find_spec("torch")
    compilers = (os.environ.get("CXX", "").partition(" ")[0], "g++", "c++", "clang++")
    build = "" if any(map(shutil.which, compilers)) else "there is no C++ compiler"
    build = build if torch and torch.origin else "torch is not installed"
    home = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    compile_cuda = (
        "" if shutil.which("nvcc") or (home / "bin/nvcc").exists() else "there is no nvcc"
    )
    if not (torch and torch.origin and _has_cuda(Path(torch.origin).with_name("version.py"))):
        compile_cuda = "this torch has no CUDA"
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    run_cuda = compile_cuda or ("" if driver_version() and not is_hidden else "there is no GPU")
    return Abilities(build, compile_cuda, run_cuda)


def _has_cuda(version_file: Path) -> bool:
    for statement in ast.parse(version_file.read_bytes()).body if version_file.exists() else ():
        match statement:
            case (
                ast.AnnAssign(target=ast.Name("cuda"), value=ast.Constant(version))
                | ast.Assign(targets=[ast.Name("cuda")], value=ast.Constant(version))
            ):
                return version is not None
    return False


def show_extensions(console: Console, extensions: Sequence[ListedExtension]) -> None:
    if not extensions:
        return
    machine = abilities()
    say(console, f"{counted(len(extensions), 'extension')}:", "bold")
    for each in extensions:
        era = f", for {each.era}" if each.era else ""
        say(console, f"  {each.name} ({each.script}): {each.devices}, by {each.built_by}{era}")
        say(console, f"    {machine.verdict(each)}", "" if machine.runs(each) else "yellow")
