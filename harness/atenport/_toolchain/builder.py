"""Builds libraries through a cache that is addressed by content.

A file enters the cache only by a rename, once it is whole, so a killed build leaves nothing wrong.
Locks only stop two builds from doing one job twice, and the kernel drops them with their process.
"""

import os
import re
import secrets
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from atenport._base.errors import SetupError
from atenport._base.files import cache_folder, write_atomically
from atenport._base.pruning import cache_bytes
from atenport._toolchain.leases import lease, prune_builds
from atenport._toolchain.machine import cores
from atenport._toolchain.objects import Objects
from atenport._toolchain.precompiled import precompilable
from atenport._toolchain.toolchain import Toolchain
from atenport._toolchain.units import Library, Unit

Progress = Callable[[int, int, str], None]
_ERROR_LINES = 8
_USERS_WORTH_PRECOMPILING = 3


def build(
    libraries: Sequence[Library], toolchain: Toolchain, progress: Progress | None = None
) -> list[Path]:
    with building(libraries, toolchain, progress, in_order=False) as paths:
        return [path.result() for path in paths]


@contextmanager
def building(
    libraries: Sequence[Library],
    toolchain: Toolchain,
    progress: Progress | None = None,
    in_order: bool = True,
) -> Iterator[list[Future[Path]]]:
    """Builds in the background, until the block ends. An error ends all that are not yet built.

    `in_order` has the first library ready soonest, where the other order ends soonest.
    """
    if not libraries:  # A machine with no compiler, or a cache that cannot be written, then serves.
        yield []
        return
    most_bytes, running = cache_bytes(), _Build(toolchain)
    paths: dict[Library, Future[Path]] = {library: Future() for library in libraries}

    def run() -> None:
        try:
            for library, path in running.run(list(paths), progress or (lambda *_: None), in_order):
                paths[library].set_result(path)
        except BaseException as error:
            for waiting in paths.values():
                if not waiting.done():
                    waiting.set_exception(error)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield [paths[library] for library in libraries]
    finally:
        running.stopped.set()
        thread.join()
        if running.has_added:
            prune_builds(running.folder, most_bytes)


class _Stopped(Exception):
    pass


class _Build:
    def __init__(self, toolchain: Toolchain) -> None:
        self.toolchain = toolchain
        self.folder = cache_folder("build")
        self.stopped = threading.Event()
        self.has_added = False

    def run(
        self, libraries: list[Library], progress: Progress, in_order: bool
    ) -> Iterator[tuple[Library, Path]]:
        cached = Objects(self.folder, self.toolchain)
        units = _in_turn(libraries, in_order)
        lease(self.folder, [cached.home(unit) for unit in units])
        objects = {unit: path for unit in units if (path := cached.find(unit))}
        pending = [unit for unit in units if unit not in objects]

        def link_the_complete() -> Iterator[tuple[Library, Path]]:
            for library in [each for each in libraries if objects.keys() >= set(each.units)]:
                libraries.remove(library)
                yield library, self.link(library, [objects[unit] for unit in library.units])

        with ThreadPoolExecutor(_jobs()) as pool:
            try:
                jobs = {pool.submit(self.compile, unit, pending): unit for unit in pending}
                if jobs:
                    progress(0, len(jobs), "")
                yield from link_the_complete()
                for done, job in enumerate(as_completed(jobs), 1):
                    objects[jobs[job]] = job.result()
                    progress(done, len(jobs), jobs[job].source.name)
                    yield from link_the_complete()
            finally:
                self.stopped.set()

    def compile(self, unit: Unit, pending: Sequence[Unit]) -> Path:
        compiler, flags = self.toolchain.compile_command(unit.source)
        includes = [f"-I{folder}" for folder in unit.includes]
        includes += self.toolchain.system_includes(unit.needs_cuda)
        flags = [*flags, *self.precompiled_flags(unit, pending)]
        home = Objects(self.folder, self.toolchain).home(unit)
        with self.locked(home) as partial:
            if path := Objects(self.folder, self.toolchain).find(unit):
                return path
            depfile, started = partial.with_suffix(".d"), time.time_ns()
            command = [*compiler.words, *flags, *unit.defines, *includes, "-c", str(unit.source)]
            command += ["-MD", "-MF", str(depfile), "-MT", "object"]
            self.make(partial, command, f"{unit.source} does not compile", Path(f"{home}.log"))
            return Objects(self.folder, self.toolchain).add(unit, partial, depfile, started)

    def precompiled_flags(self, unit: Unit, pending: Sequence[Unit]) -> list[str]:
        """GCC reads HEADER.gch in place of HEADER, unless a unit's macros would change it."""
        headers = precompilable(unit) if self.toolchain.is_gcc else ()
        if not headers:
            return []
        compiler, flags = self.toolchain.compile_command(unit.source)
        key = self.toolchain.key(self.toolchain.machine.torch_folder, flags, headers)
        header = self.folder / f"precompiled-{key}" / "first.h"
        compiled, depfile = header.with_suffix(".h.gch"), header.with_suffix(".d")
        lease(self.folder, [header.parent])
        if not compiled.exists():
            users = sum(precompilable(other) == headers for other in pending)
            if users < _USERS_WORTH_PRECOMPILING and not unit.precompiled:
                return []
            if not header.exists():
                write_atomically(header, "".join(f"#include <{h}>\n" for h in headers).encode())
            command = [*compiler.words, *flags, *self.toolchain.system_includes(unit.needs_cuda)]
            command += ["-x", "c++-header", str(header), "-MD", "-MF", str(depfile), "-MT", "pch"]
            self.make_once(compiled, command, f"{headers[-1]} does not compile")
        if Objects(self.folder, self.toolchain).shadows_any(unit, depfile):
            return []
        return ["-include", str(header), "-fpch-deps"]

    def link(self, library: Library, objects: list[Path]) -> Path:
        names = [f"{path.parent.name}/{path.name}" for path in objects]
        key = self.toolchain.key(self.toolchain.with_cuda, names, library.link_flags)
        target = self.folder / f"{library.name}-{key}.so"
        lease(self.folder, [target])
        if not target.exists():
            flags = [*library.link_flags, *self.toolchain.link_flags()]
            command = [*self.toolchain.cxx.words, *map(str, objects), *flags]
            self.make_once(target, command, f"{target.name} does not link")
        return target

    def make_once(self, target: Path, command: list[str], failure: str) -> None:
        with self.locked(target) as partial:
            if not target.exists():
                self.make(partial, command, failure, target.with_suffix(".log"))
                partial.replace(target)

    @contextmanager
    def locked(self, target: Path) -> Iterator[Path]:
        """Yields a file to build in, which no compiler that outlived a killed build writes to."""
        lock = FileLock(f"{target}.lock")
        while not lock.is_locked:
            if self.stopped.is_set():
                raise _Stopped
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
        partial = target.with_name(f"{target.name}.{secrets.token_hex(4)}.partial")
        try:
            yield partial
        finally:
            for leftover in (partial, partial.with_suffix(".d")):
                leftover.unlink(missing_ok=True)
            lock.release()

    def make(self, partial: Path, command: list[str], failure: str, log: Path) -> None:
        self.has_added = True
        status, output = self.execute([*command, "-o", str(partial)])
        if status != 0:
            log.write_text(f"{shlex.join(command)}\n\n{output}")
            raise SetupError(
                f"{failure}:\n{_essence(status, output)}\nThe whole output is in {log}"
            )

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


def _in_turn(libraries: list[Library], in_order: bool) -> list[Unit]:
    """CUDA is slowest, so it starts first: that of each library, or that of all."""
    groups = [library.units for library in libraries]
    if not in_order:
        groups = [tuple(unit for group in groups for unit in group)]
    by_cost = (
        sorted(group, key=lambda u: (u.source.suffix != ".cu", u.source)) for group in groups
    )
    return list(dict.fromkeys(unit for group in by_cost for unit in group))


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
