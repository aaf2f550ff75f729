"""What parity, bench and replay share: choosing ops and devices, building, and sessions."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from atenport._base.names import CANDIDATE, DEVICES, LEGACY, Device, Progress
from atenport._engine.results import Row
from atenport._engine.workers.process import Interrupted, Zygote
from atenport._engine.workers.session import Session, sanitizer_command
from atenport._ports.door import setup_of
from atenport._ports.gpus import usable_gpus
from atenport._ports.libraries import has_source_for, library_of
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.specs import spec_of
from atenport._ports.request import select_ops
from atenport._ports.status.sources import sources_hash, truth_text
from atenport._report.environment import environment_of
from atenport._report.model import Arguments, Result
from atenport._toolchain.builder import build, building
from atenport._toolchain.machine import enclosing_base
from atenport._toolchain.toolchain import Toolchain
from atenport._toolchain.units import Library


def _has_cuda_source(library: Library) -> bool:
    return any(unit.source.suffix == ".cu" for unit in library.units)


class Run:
    def __init__(self, arguments: Arguments, zygote: Zygote, progress: Progress) -> None:
        self.arguments, self.zygote, self.progress = arguments, zygote, progress
        self.workspace, self.ops = select_ops(arguments)
        self.subject = arguments.subject
        for op in self.ops:
            if op.family.has_spec:
                spec_of(op)

        machine = zygote.probe()
        wanted = arguments.devices or (["cuda"] if arguments.sanitize else [])
        self._gpus = gpus = usable_gpus(machine, wanted, compiles=self.subject != CANDIDATE)
        self.machine = machine = replace(machine, gpus=tuple(machine.gpus[n] for n in gpus.numbers))
        self.toolchain = Toolchain(machine, bool(machine.gpus) and "cuda" in (wanted or DEVICES))
        self.wrapper = sanitizer_command(self.toolchain.cuda_home) if arguments.sanitize else []
        self._paths: dict[tuple[str, str], Future[Path]] = {}
        rows = [self._row(op, device) for device in wanted or DEVICES for op in self.ops]
        self.result = Result(environment=environment_of(machine), arguments=arguments, results=rows)

    @property
    def rows(self) -> list[Row]:
        """Those that can be run."""
        return [row for row in self.result.results if not row.reason]

    def finish(self) -> Result:
        self.result.finished = datetime.now(UTC)
        return self.result

    @contextmanager
    def building(self, with_legacy: bool) -> Iterator[None]:
        """Inside it, `libraries` waits for one op's. All are built when it ends."""
        names = list(dict.fromkeys([self.subject, *([LEGACY] if with_legacy else [])]))
        plans = self._plans(self.rows, names, self.toolchain.with_cuda)
        libraries = list(plans.values())
        self._note_compilers(libraries, self.toolchain)
        with building(libraries, self.toolchain, partial(self.progress, "Building")) as paths:
            self._paths = dict(zip(plans, paths, strict=True))
            yield
            for path in paths:
                path.result()
        if enclosing_base() and not self.machine.gpus:
            self._compile_cuda_without_gpu(names)

    def build(self, with_legacy: bool) -> None:
        with self.building(with_legacy):
            pass

    def libraries(self, op: str) -> dict[str, str]:
        paths = {name: path for (of, name), path in self._paths.items() if of == op}
        while wait(paths.values(), timeout=0.1).not_done:
            if self.zygote.interrupted.is_set():
                raise Interrupted
        return {name: str(path.result()) for name, path in paths.items()}

    def _compile_cuda_without_gpu(self, names: list[str]) -> None:
        """The image always has the toolkit, so there a missing GPU need not hide a broken build."""
        rows = [row for row in self.result.results if row.device == "cuda"]
        plans = self._plans(rows, names, with_cuda=True)
        self.build_libraries(list(plans.values()), Toolchain(self.machine, with_cuda=True))
        compiled = {op for (op, _), library in plans.items() if _has_cuda_source(library)}
        for row in rows:
            row.reason += "; the CUDA code was only compiled" * (row.op in compiled)

    def _plans(
        self, rows: list[Row], names: list[str], with_cuda: bool
    ) -> dict[tuple[str, str], Library]:
        return {
            (op.name, name): library_of(op.family, name, with_cuda)
            for op in (self.workspace.op(row.op) for row in rows)
            for name in names
            if name in op.family.implementations
        }

    def build_libraries(
        self, libraries: list[Library], toolchain: Toolchain | None = None
    ) -> list[Path]:
        toolchain = toolchain or self.toolchain
        self._note_compilers(libraries, toolchain)
        return build(libraries, toolchain, partial(self.progress, "Building"))

    def _note_compilers(self, libraries: list[Library], toolchain: Toolchain) -> None:
        environment = self.result.environment
        used = [(toolchain.cxx, toolchain.host_flags)] if libraries else []
        if any(map(_has_cuda_source, libraries)):
            used.append((toolchain.nvcc, toolchain.device_flags))
        for compiler, flags in used:
            if compiler.version not in environment.compilers:
                environment.compilers.append(compiler.version)
                environment.flags.append(" ".join(flags))

    def session(self, row: Row, gpu: int = 0) -> Session:
        """`gpu` counts those of `self.machine`, which holds only the usable ones."""
        sanitized = self.arguments.sanitize and row.device == "cuda"
        op, libraries = self.workspace.op(row.op), self.libraries(row.op)
        setup = setup_of(op, row.device, libraries, self.arguments.candidate)
        number = self._gpus.numbers[gpu] if row.device == "cuda" else 0
        setup = replace(setup, gpu=number, sanitized=sanitized)
        return Session(self.zygote, setup, self.wrapper if sanitized else ())

    def _row(self, op: Op, device: Device) -> Row:
        row = Row(op=op.name, device=device, sources=self._sources_hash(op, device))
        dtypes = self.arguments.dtypes
        if device == "cuda" and not self.machine.gpus:
            row.reason = self._gpus.why_not
        elif dtypes and not set(dtypes) & set(op.dtypes):
            row.reason = f"{op.name} does not take {' or '.join(dtypes)}"
        elif self.subject != CANDIDATE and not has_source_for(op.family, self.subject, device):
            row.reason = f"{self.subject} has no CUDA source"
            row.incomplete = device in self.arguments.devices
        return row

    def _sources_hash(self, op: Op, device: Device) -> str:
        if not self.arguments.candidate:
            return sources_hash(op, device, self.subject)
        digest = hashlib.sha256(op.family.manifest.read_bytes() + truth_text(op))
        source, _, name = self.arguments.candidate.rpartition(":")
        digest.update(Path(source).read_bytes() if source.endswith(".py") else source.encode())
        digest.update(name.encode())
        return digest.hexdigest()[:16]
