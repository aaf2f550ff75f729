"""Finds a CUDA toolkit that matches torch: NVIDIA's own, conda's, a distribution's or pip's."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from atenport._toolchain.machine import Machine

_USUAL_HOME = Path("/usr/local/cuda")
_TARGETS = {"aarch64": ("sbsa-linux", "aarch64-linux")}


@dataclass(frozen=True)
class Toolkit:
    home: Path

    @property
    def nvcc(self) -> Path:
        return self.home / "bin/nvcc"

    @cached_property
    def release(self) -> str | None:
        """Such as "release 13.0, V13.0.88", or None if nvcc does not run."""
        found = re.search(r"release \d+\.\d+.*", self._answer("--version"))
        return found[0] if found else None

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.release or "")[:2]))

    @cached_property
    def architectures(self) -> set[int]:
        """Those that nvcc knows, such as 75 and 120."""
        return set(map(int, re.findall(r"compute_(\d+)", self._answer("--list-gpu-arch"))))

    @property
    def has_headers(self) -> bool:
        return (self._target / "include/cuda_runtime.h").exists()

    @property
    def include_folders(self) -> list[Path]:
        """From CUDA 13 on, Thrust and CUB lie in a folder that only nvcc searches by itself."""
        return [self._target / "include", *self._target.glob("include/cccl")]

    @property
    def library_folders(self) -> list[Path]:
        return [self._target / "lib64", self._target / "lib"]

    @property
    def _target(self) -> Path:
        """conda keeps headers and libraries only under targets/."""
        names = _TARGETS.get(platform.machine(), (f"{platform.machine()}-linux",))
        folders = (self.home, *(self.home / "targets" / name for name in names))
        return next((f for f in folders if (f / "include/cuda_runtime.h").exists()), self.home)

    def _answer(self, option: str) -> str:
        try:
            return subprocess.check_output([self.nvcc, option], stderr=subprocess.STDOUT, text=True)
        except (OSError, subprocess.CalledProcessError):
            return ""


def find_toolkit(machine: Machine) -> Toolkit:
    """The first of torch's major version, or else the one for an error to name."""
    major = (machine.cuda or "").partition(".")[0]
    toolkits = [Toolkit(home) for home in dict.fromkeys(_homes(machine, major))]
    installed = [toolkit for toolkit in toolkits if toolkit.nvcc.exists()]
    matching = (each for each in installed if major and each.version[:1] == (int(major),))
    return next(matching, None) or [*installed, *toolkits][0]


def _homes(machine: Machine, major: str) -> Iterator[Path]:
    if named := os.environ.get("CUDA_HOME"):
        yield Path(named)
    else:
        programs = (Path(folder, "nvcc") for folder in os.get_exec_path())
        homes = (nvcc.resolve().parents[1] for nvcc in programs if os.access(nvcc, os.X_OK))
        yield from (home for home in homes if Toolkit(home).has_headers)  # It may be a wrapper.
        yield _USUAL_HOME
        yield from sorted(_USUAL_HOME.parent.glob(f"cuda-{major}.*"), reverse=True)
    for packages in (Path(machine.torch_folder).parent, *map(Path, sys.path)):
        yield packages / f"nvidia/cu{major}"
