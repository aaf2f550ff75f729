"""Finds the compilers, and chooses their flags. Legacy and ported code get the same ones."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from atenport._base.errors import SetupError
from atenport._toolchain.machine import Machine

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
_ARCHITECTURE_WITHOUT_GPU = "8.0+PTX"
_INSTALL_CXX = "Install g++ 11 or newer (apt install g++), or set CXX."


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str


@dataclass(frozen=True)
class Toolchain:
    machine: Machine
    with_cuda: bool

    @cached_property
    def cxx(self) -> Compiler:
        named = os.environ.get("CXX", "").strip()
        try:
            command = (named,) if shutil.which(named) else tuple(shlex.split(named))
        except ValueError:  # An unclosed quote.
            command = (named,)
        command = command or (next(filter(shutil.which, ("g++", "c++", "clang++")), "g++"),)
        version = _version_of(
            command, f"No C++ compiler: cannot run {command[0]!r}. {_INSTALL_CXX}"
        )
        return Compiler(command, version.splitlines()[0])

    @cached_property
    def cuda_home(self) -> Path:
        if named := os.environ.get("CUDA_HOME"):
            return Path(named)
        on_path = shutil.which("nvcc")
        home = Path(on_path).resolve().parents[1] if on_path else None
        return (
            home if home and (home / "include/cuda_runtime.h").exists() else Path("/usr/local/cuda")
        )

    @cached_property
    def nvcc(self) -> Compiler:
        wanted = self.machine.cuda
        if wanted is None:
            raise SetupError(f"{self.machine.why_no_gpu}. Install a CUDA build of torch.")
        command = (str(self.cuda_home / "bin/nvcc"),)
        fix = f"Install CUDA {wanted} and set CUDA_HOME to it, or pass --device cpu."
        text = _version_of(command, f"No CUDA compiler: cannot run {command[0]}. {fix}")
        found = re.search(r"release (\d+)\.\d+.*", text)
        if not found or found[1] != wanted.split(".")[0]:
            raise SetupError(
                f"Wrong CUDA version: torch {self.machine.torch} was built with CUDA {wanted}, "
                f"but {command[0]} is {found[0] if found else 'of an unknown release'}. {fix}"
            )
        return Compiler(command, f"nvcc {found[0]}")

    @cached_property
    def architectures(self) -> list[str]:
        listed = os.environ.get("TORCH_CUDA_ARCH_LIST", "").replace(";", " ").split()
        visible = sorted({gpu.architecture for gpu in self.machine.gpus})
        return listed or visible or [_ARCHITECTURE_WITHOUT_GPU]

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
        for architecture in self.architectures:
            found = re.fullmatch(r"(\d+)\.(\d[af]?)(\+PTX)?", architecture)
            if not found:
                raise SetupError(
                    f"Cannot read {architecture!r} in TORCH_CUDA_ARCH_LIST. "
                    "Write it like '8.0;9.0+PTX'."
                )
            code = found[1] + found[2]
            targets = [f"sm_{code}", *([f"compute_{code}"] if found[3] else [])]
            flags += [f"-gencode=arch=compute_{code},code={target}" for target in targets]
        return flags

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
            folders += [self.cuda_home / "include", *sorted(torch.parent.glob("nvidia/*/include"))]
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
            flags += [f"-L{self.cuda_home}/{folder}" for folder in ("lib64", "lib")]
            flags += ["-lc10_cuda", "-ltorch_cuda", "-lcudart"]
        return flags


def _version_of(command: tuple[str, ...], problem: str) -> str:
    try:
        done = subprocess.run([*command, "--version"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise SetupError(problem) from None
    return done.stdout.strip() or "unknown version"
