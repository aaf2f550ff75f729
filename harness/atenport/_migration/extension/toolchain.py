"""The flags for a user's sources: those of torch's own build, so that results are the same."""

import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from atenport._base.errors import SetupError
from atenport._toolchain.toolchain import Compiler, Toolchain

_HOST_FLAGS = ("-O2", "-fPIC", "-fwrapv", "-fvisibility=hidden", "-DNDEBUG")
# C that compilers used to accept, and that newer ones refuse by default.
_OLD_C = (
    "implicit-function-declaration",
    "implicit-int",
    "int-conversion",
    "incompatible-pointer-types",
)


@dataclass(frozen=True)
class ExtensionToolchain(Toolchain):
    """Sources outside `copy` are the runtime's. They keep their flags, and so their objects."""

    copy: Path

    def compile_command(self, source: Path) -> tuple[Compiler, list[str]]:
        compiler, usual = super().compile_command(source)
        if not source.is_relative_to(self.copy):
            return compiler, usual
        # Deprecation warnings outnumber errors ten to one, and nobody is shown them.
        flags = ["-w", f"-DATENPORT_PYTHON_{sys.implementation.cache_tag.replace('-', '_')}"]
        if source.suffix == ".c":
            flags += ["-x", "c", "-std=gnu11", "-fexceptions", "-fcommon", *_HOST_FLAGS]
            return compiler, [*flags, *(f"-Wno-error={warning}" for warning in _OLD_C)]
        flags += [flag for flag in usual if flag.startswith(("-std=", "-D_GLIBCXX", "-gencode"))]
        flags += ["-DTORCH_API_INCLUDE_EXTENSION_H"]
        if source.suffix == ".cu":
            flags += ["--expt-relaxed-constexpr", "-Xcompiler=-fPIC,-fvisibility=hidden"]
            return compiler, [*flags, "-ccbin", self.cxx.command[-1]]
        return compiler, [*flags, *_HOST_FLAGS]

    def system_includes(self, needs_cuda: bool) -> list[str]:
        python = sysconfig.get_path("include")
        return [*super().system_includes(self.with_cuda), "-isystem", python]

    @property
    def can_precompile(self) -> bool:
        """Clang fails on a precompiled header that does not fit, where GCC reads the plain one."""
        return self.is_gcc

    @property
    def is_gcc(self) -> bool:
        return "clang" not in self.cxx.version.lower()

    def require_python_headers(self) -> None:
        folder = Path(sysconfig.get_path("include"))
        if not (folder / "Python.h").exists():
            raise SetupError(f"{folder} has no Python.h. Install it: apt install python3-dev")
