"""Finds the compilers, and chooses their flags. Legacy and ported code get the same ones."""

import hashlib
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from atenport._base.errors import SetupError
from atenport._toolchain.architectures import Architecture, chosen
from atenport._toolchain.machine import Machine
from atenport._toolchain.toolkit import Toolkit, find_toolkit

# Without the CPU_CAPABILITY macros Vectorized is scalar, whatever the -m flags. NEON needs none.
_VECTOR_FLAGS = {
    "AVX2": "-mavx2 -mfma -mf16c",
    "AVX512": "-mavx512f -mavx512bw -mavx512vl -mavx512dq -mfma -mf16c",
}
_NO_HALF_OPERATORS = (
    "HALF_OPERATORS",
    "HALF_CONVERSIONS",
    "BFLOAT16_CONVERSIONS",
    "HALF2_OPERATORS",
)
_FIRST_CUDA_WITH_NVCC_WHEEL = 13
_INSTALL_CXX = "Install g++ 11 or newer (apt install g++), or set CXX."


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]  # The program itself comes last, after a launcher such as ccache.
    version: str
    flags: tuple[str, ...] = field(default=(), repr=False)  # From CXX. Its version shows them.

    @property
    def words(self) -> list[str]:
        return [*self.command, *self.flags]


@dataclass(frozen=True)
class Toolchain:
    machine: Machine
    with_cuda: bool

    @cached_property
    def cxx(self) -> Compiler:
        named = os.environ.get("CXX", "").strip()
        try:
            words = [named] if shutil.which(named) else shlex.split(named)
        except ValueError:  # An unclosed quote.
            words = [named]
        command = tuple(takewhile(lambda word: not word.startswith("-"), words))
        flags = tuple(words[len(command) :])
        command = command or (next(filter(shutil.which, ("g++", "c++", "clang++")), "g++"),)
        version = _version_of(
            command, f"No C++ compiler: cannot run {' '.join(command)!r}. {_INSTALL_CXX}"
        )
        return Compiler(command, " ".join([version.splitlines()[0], *flags]), flags)

    @property
    def is_gcc(self) -> bool:
        return "clang" not in self.cxx.version.lower()

    @cached_property
    def toolkit(self) -> Toolkit:
        return find_toolkit(self.machine)

    @property
    def cuda_home(self) -> Path:
        return self.toolkit.home

    @cached_property
    def nvcc(self) -> Compiler:
        wanted, toolkit = self.machine.cuda, self.toolkit
        if wanted is None:
            raise SetupError(f"{self.machine.why_no_gpu}. Install a CUDA build of torch.")
        major = int(wanted.partition(".")[0])
        wheel = f"Run `pip install 'cuda-toolkit[nvcc,cccl]=={wanted}.*'`, or install"
        fix = f"{wheel if major >= _FIRST_CUDA_WITH_NVCC_WHEEL else 'Install'} CUDA {wanted} "
        fix += "and set CUDA_HOME to it, or pass --device cpu."
        if not toolkit.release:
            raise SetupError(f"No CUDA compiler: cannot run {toolkit.nvcc}. {fix}")
        if toolkit.version[0] != major:
            raise SetupError(
                f"Wrong CUDA version: torch {self.machine.torch} was built with CUDA {wanted}, "
                f"but {toolkit.nvcc} is {toolkit.release}. {fix}"
            )
        for_host = ("-Xcompiler=" + flag.replace(",", r"\,") for flag in self.cxx.flags)
        return Compiler((str(toolkit.nvcc),), f"nvcc {toolkit.release}", tuple(for_host))

    @cached_property
    def architectures(self) -> list[Architecture]:
        visible = {gpu.architecture for gpu in self.machine.gpus}
        return chosen(visible, self.toolkit.architectures)

    @property
    def host_flags(self) -> list[str]:
        capability = self.machine.cpu_capability
        capability = capability if capability in _VECTOR_FLAGS else "DEFAULT"
        return [
            *("-O3", "-fPIC", "-fopenmp", "-fwrapv", "-fvisibility=hidden", "-DNDEBUG"),
            *_VECTOR_FLAGS.get(capability, "").split(),
            *(f"-DCPU_CAPABILITY={capability}", f"-DCPU_CAPABILITY_{capability}"),
        ]

    @property
    def device_flags(self) -> list[str]:
        flags = ["-O3", "-DNDEBUG", "-lineinfo", "--expt-relaxed-constexpr", "--extended-lambda"]
        flags += ["-Xcompiler=-fPIC,-fwrapv,-fvisibility=hidden"]
        flags += [f"-D__CUDA_NO_{name}__" for name in _NO_HALF_OPERATORS]
        targets = (flag for architecture in self.architectures for flag in architecture.flags)
        return [*flags, *dict.fromkeys(targets)]

    def key(self, *parts: object) -> str:
        """For the cache. It differs with torch and with the compiler too."""
        machine = self.machine
        everything = (machine.torch, machine.torch_commit, machine.cuda, self.cxx, *parts)
        return hashlib.sha256(repr(everything).encode()).hexdigest()[:24]

    def compile_command(self, source: Path) -> tuple[Compiler, list[str]]:
        """The compiler, and the flags that hold no path. These two key the cache."""
        cpp = ["-std=c++20", f"-D_GLIBCXX_USE_CXX11_ABI={int(self.machine.cxx11_abi)}"]
        if source.suffix == ".cu":
            return self.nvcc, [*cpp, *self.device_flags, "-ccbin", self.cxx.command[-1]]
        language = ["-x", "c", "-std=gnu11", "-fexceptions"] if source.suffix == ".c" else cpp
        return self.cxx, [*language, *self.host_flags]

    def system_includes(self, needs_cuda: bool) -> list[str]:
        torch = Path(self.machine.torch_folder)
        folders = [torch / "include", torch / "include/torch/csrc/api/include"]
        if needs_cuda:  # A partial toolkit lacks headers that torch's own wheels bring.
            folders += self.toolkit.include_folders
            folders += sorted(torch.parent.glob("nvidia/*/include"))
        return [flag for f in folders if f != Path("/usr/include") for flag in ("-isystem", str(f))]

    def link_flags(self) -> list[str]:
        flags = [
            "-shared",
            "-fopenmp",
            f"-L{self.machine.torch_folder}/lib",
            "-lc10",
            "-ltorch_cpu",
        ]
        if self.with_cuda:
            wheels = sorted(Path(self.machine.torch_folder).parent.glob("nvidia/*/lib"))
            flags += [f"-L{folder}" for folder in (*self.toolkit.library_folders, *wheels)]
            major = (self.machine.cuda or "").partition(".")[0]
            # A wheel has the library only under its full name.
            flags += ["-lc10_cuda", "-ltorch_cuda", f"-l:libcudart.so.{major}"]
        return flags


def _version_of(command: tuple[str, ...], problem: str) -> str:
    try:
        done = subprocess.run([*command, "--version"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise SetupError(problem) from None
    return done.stdout.strip() or "unknown version"
