"""Builds libraries through a cache that is addressed by content.

A file enters the cache only by a rename, once it is whole, so a killed build leaves nothing wrong.
Locks only stop two builds from doing one job twice, and the kernel drops them with their process.
"""

import hashlib
import os
import re
import shlex
import signal
import subprocess
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from atenport._build.machine import cores
from atenport._build.plan import Library, Unit
from atenport._build.toolchain import Toolchain
from atenport._errors import SetupError
from atenport._files import cache_folder, write_atomically

Progress = Callable[[int, int, str], None]
_ERROR_LINES = 8


@dataclass(frozen=True)
class UnitWithHeader(Unit):
    """A unit whose slowest system header is compiled once for all such units, and read first."""

    precompiled: str = ""


@dataclass(frozen=True)
class LibraryWithFlags(Library):
    link_flags: tuple[str, ...] = ()


def build(
    libraries: Sequence[Library], toolchain: Toolchain, progress: Progress | None = None
) -> list[Path]:
    return _Build(toolchain).run(libraries, progress or (lambda *_: None))


class _Stopped(Exception):
    pass


class _Build:
    def __init__(self, toolchain: Toolchain) -> None:
        self.toolchain = toolchain
        self.folder = cache_folder("build")
        self.stopped = threading.Event()

    def run(self, libraries: Sequence[Library], progress: Progress) -> list[Path]:
        objects = {unit: self.object_path(unit) for library in libraries for unit in library.units}
        paths = [self.library_path(lib, [objects[unit] for unit in lib.units]) for lib in libraries]
        unbuilt = [pair for pair in zip(libraries, paths, strict=True) if not pair[1].exists()]
        needed = {unit for library, _ in unbuilt for unit in library.units}
        # CUDA is slowest, so it starts first.
        units = sorted(needed, key=lambda unit: (unit.source.suffix != ".cu", unit.source))
        units = [unit for unit in units if not objects[unit].exists()]
        with ThreadPoolExecutor(_jobs()) as pool:
            try:
                jobs = {pool.submit(self.compile, unit, objects[unit]): unit for unit in units}
                if units:
                    progress(0, len(units), "")
                for done, job in enumerate(as_completed(jobs), 1):
                    job.result()
                    progress(done, len(units), jobs[job].source.name)
                links = [
                    pool.submit(self.link, library, [objects[unit] for unit in library.units], path)
                    for library, path in unbuilt
                ]
                for job in links:
                    job.result()
            finally:
                self.stopped.set()
        return paths

    def key(self, *parts: object) -> str:
        machine = self.toolchain.machine
        everything = (machine.torch, machine.torch_commit, machine.cuda, self.toolchain.cxx, *parts)
        return hashlib.sha256(repr(everything).encode()).hexdigest()[:24]

    def object_path(self, unit: Unit) -> Path:
        compiler, flags = self.toolchain.compile_command(unit.source)
        return (
            self.folder
            / f"{unit.source.name}-{self.key(compiler.version, flags, unit.content_hash())}.o"
        )

    def library_path(self, library: Library, objects: list[Path]) -> Path:
        names = [path.name for path in objects]
        key = self.key(self.toolchain.with_cuda, names, *_own_link_flags(library))
        return self.folder / f"{library.name}-{key}.so"

    def compile(self, unit: Unit, target: Path) -> None:
        compiler, flags = self.toolchain.compile_command(unit.source)
        includes = [f"-I{folder}" for folder in unit.includes]
        includes += self.toolchain.system_includes(unit.needs_cuda)
        if isinstance(unit, UnitWithHeader) and unit.precompiled:
            flags = [*flags, "-include", str(self.precompile(unit))]
        command = [*compiler.command, *flags, *unit.defines, *includes, "-c", str(unit.source)]
        self.make(
            target,
            command,
            f"{unit.source} does not compile",
            lambda: self.object_path(unit) == target,
        )

    def precompile(self, unit: UnitWithHeader) -> Path:
        """GCC reads HEADER.gch in place of HEADER, unless a unit's macros would change it."""
        compiler, flags = self.toolchain.compile_command(unit.source)
        key = self.key(self.toolchain.machine.torch_folder, flags, unit.precompiled)
        header = self.folder / f"precompiled-{key}.h"
        if not header.exists():
            write_atomically(header, f"#include <{unit.precompiled}>\n".encode())
        command = [*compiler.command, *flags, *self.toolchain.system_includes(unit.needs_cuda)]
        command += ["-x", "c++-header", str(header)]
        self.make(
            Path(f"{header}.gch"), command, f"{unit.precompiled} does not compile", lambda: True
        )
        return header

    def link(self, library: Library, objects: list[Path], target: Path) -> None:
        flags = [*_own_link_flags(library), *self.toolchain.link_flags()]
        command = [*self.toolchain.cxx.command, *map(str, objects), *flags]
        self.make(target, command, f"{target.name} does not link", lambda: True)

    def make(
        self, target: Path, command: list[str], failure: str, unchanged: Callable[[], bool]
    ) -> None:
        lock = FileLock(f"{target}.lock")
        while not lock.is_locked:
            if self.stopped.is_set():
                raise _Stopped
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
        # A compiler that outlives a killed build must not write to this build's file.
        partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
        try:
            if target.exists():
                return
            status, output = self.execute([*command, "-o", str(partial)])
            if status != 0:
                log = target.with_suffix(".log")
                log.write_text(f"{shlex.join(command)}\n\n{output}")
                raise SetupError(
                    f"{failure}:\n{_essence(status, output)}\nThe whole output is in {log}"
                )
            if not unchanged():
                raise SetupError(
                    "A source changed while it was being compiled. Run the command again."
                )
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
            lock.release()

    def execute(self, command: list[str]) -> tuple[int, str]:
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            process_group=0,
        ) as process:
            while not self.stopped.is_set():
                with suppress(subprocess.TimeoutExpired):
                    output, _ = process.communicate(timeout=0.1)
                    return process.returncode, output
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
        raise _Stopped


def _own_link_flags(library: Library) -> tuple[str, ...]:
    return library.link_flags if isinstance(library, LibraryWithFlags) else ()


def _jobs() -> int:
    text = os.environ.get("MAX_JOBS") or str(cores())
    if not text.isdecimal() or int(text) < 1:
        raise SetupError(f"MAX_JOBS must be a positive whole number, not {text!r}.")
    return int(text)


def _essence(status: int, output: str) -> str:
    if status == -signal.SIGKILL or "Killed signal" in output:
        return "The compiler was killed, perhaps for lack of memory. Lower MAX_JOBS."
    lines = output.splitlines()
    errors = [line for line in lines if re.search(r"\b(error|fatal|undefined)\b", line)]
    shown = [f"  {line[:300]}" for line in (errors or lines)[:_ERROR_LINES]]
    if re.search(r"omp\.h|-lomp|fopenmp|c\+\+20", "".join(errors)):
        shown.append(
            "The compiler must have C++20 and OpenMP: use g++ 11 or newer, by setting CXX."
        )
    return "\n".join(shown)
