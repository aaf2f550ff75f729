"""What parity, bench and replay share: choosing ops and devices, building, and sessions."""

import hashlib
import platform
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from atenport import _dtypes
from atenport._build.builder import build
from atenport._build.machine import cpu_name
from atenport._build.plan import Library, library_of
from atenport._build.toolchain import Toolchain
from atenport._errors import SetupError, UsageError
from atenport._manifest.model import CANDIDATE, DEVICES, LEGACY, Device, Op
from atenport._manifest.specs import spec_of
from atenport._manifest.workspace import Workspace
from atenport._results.model import Arguments, Environment, Result, Row
from atenport._worker.process import Zygote
from atenport._worker.protocol import Setup
from atenport._worker.session import Session, sanitizer_command

# The stage's name, how much of it is done, of how much, and the latest item.
Progress = Callable[[str, int, int, str], None]


def no_progress(stage: str, done: int, total: int, item: str) -> None:
    pass


def own_version() -> str:
    try:
        return version("atenport")
    except PackageNotFoundError:
        return "not installed"


class Run:
    def __init__(self, arguments: Arguments, zygote: Zygote, progress: Progress) -> None:
        self.arguments, self.zygote, self.progress = arguments, zygote, progress
        self.workspace = Workspace(arguments.workspace)
        self.subject = CANDIDATE if arguments.candidate else arguments.implementation
        self._normalise_arguments()
        self.ops = self.workspace.select(arguments.ops or None)
        for op in self.ops:
            spec_of(op)
            if self.subject not in (CANDIDATE, *op.family.implementations):
                known = ", ".join(op.family.implementations) or "none; pass --candidate"
                raise UsageError(
                    f"{op.name} has no implementation {self.subject!r}. It has: {known}."
                )

        self.machine = machine = zygote.probe()
        wanted = arguments.devices or (["cuda"] if arguments.sanitize else [])
        if "cuda" in wanted and not machine.gpus:
            raise SetupError(
                f"CUDA was asked for, but {machine.why_no_gpu}. `atenport doctor` says more."
            )
        self.toolchain = Toolchain(machine, bool(machine.gpus) and "cuda" in (wanted or DEVICES))
        self.wrapper = sanitizer_command(self.toolchain.cuda_home) if arguments.sanitize else []
        self.libraries: dict[tuple[str, str], Path] = {}
        rows = [self._row(op, device) for device in wanted or DEVICES for op in self.ops]
        self.result = Result(environment=self._environment(), arguments=arguments, results=rows)

    @property
    def rows(self) -> list[Row]:
        """Those that can be run."""
        return [row for row in self.result.results if not row.reason]

    def build(self, with_legacy: bool) -> None:
        names = dict.fromkeys([self.subject, *([LEGACY] if with_legacy else [])])
        plans = {
            (op.name, name): library_of(op.family, name, self.toolchain.with_cuda)
            for op in (self.workspace.op(row.op) for row in self.rows)
            for name in names
            if name in op.family.implementations
        }
        libraries = list(dict.fromkeys(plans.values()))
        paths = dict(zip(libraries, self.build_libraries(libraries), strict=True))
        self.libraries = {key: paths[library] for key, library in plans.items()}

    def build_libraries(self, libraries: list[Library]) -> list[Path]:
        if not libraries:
            return []
        paths = build(libraries, self.toolchain, lambda *state: self.progress("Building", *state))
        environment, toolchain = self.result.environment, self.toolchain
        environment.compilers, environment.flags = (
            [toolchain.cxx.version],
            [" ".join(toolchain.host_flags)],
        )
        if any(unit.source.suffix == ".cu" for library in libraries for unit in library.units):
            environment.compilers.append(toolchain.nvcc.version)
            environment.flags.append(" ".join(toolchain.device_flags))
        return paths

    def session(self, row: Row, gpu: int = 0) -> Session:
        sanitized = self.arguments.sanitize and row.device == "cuda"
        libraries = {name: str(path) for (op, name), path in self.libraries.items() if op == row.op}
        setup = Setup(
            str(self.workspace.root),
            row.op,
            row.device,
            libraries,
            self.arguments.candidate,
            gpu,
            sanitized,
        )
        return Session(self.zygote, setup, self.wrapper if sanitized else ())

    def _normalise_arguments(self) -> None:
        arguments = self.arguments
        arguments.workspace = arguments.workspace and str(self.workspace.root)
        arguments.devices = list(dict.fromkeys(arguments.devices))
        try:
            arguments.dtypes = list(dict.fromkeys(map(_dtypes.canonical, arguments.dtypes)))
        except ValueError as error:
            raise UsageError(f"--dtype: {error}.") from None
        if arguments.sanitize and "cpu" in arguments.devices:
            raise UsageError("--sanitize runs the CUDA cases, so it cannot go with --device cpu.")
        if arguments.candidate is None:
            return
        source, _, name = arguments.candidate.rpartition(":")
        if not source or not all(part.isidentifier() for part in name.split(".")):
            raise UsageError(
                f"--candidate is FILE.py:NAME or MODULE:NAME, not {arguments.candidate!r}."
            )
        if source.endswith(".py"):
            path = Path(source).expanduser().absolute()
            if not path.is_file():
                raise UsageError(f"--candidate: there is no file {path}.")
            arguments.candidate = f"{path}:{name}"
        if not arguments.ops and (last := name.rpartition(".")[2]) in self.workspace.ops:
            arguments.ops = [last]
        if len(set(arguments.ops)) != 1:
            raise UsageError("--candidate needs exactly one --op, to say which op it implements.")

    def _row(self, op: Op, device: Device) -> Row:
        row = Row(op=op.name, device=device, sources=self._sources_hash(op))
        dtypes = self.arguments.dtypes
        if device == "cuda" and not self.machine.gpus:
            row.reason = self.machine.why_no_gpu
        elif dtypes and not set(dtypes) & set(op.dtypes):
            row.reason = f"{op.name} does not take {' or '.join(dtypes)}"
        elif (
            device == "cuda"
            and self.subject != CANDIDATE
            and not any(source.suffix == ".cu" for source in op.family.sources(self.subject))
        ):
            row.reason = f"{self.subject} has no CUDA source"
        return row

    def _sources_hash(self, op: Op) -> str:
        family = op.family
        digest = hashlib.sha256(
            b"".join((family.folder / name).read_bytes() for name in ("op.yaml", "spec.py"))
        )
        source = (self.arguments.candidate or "").rpartition(":")[0]
        digest.update(Path(source).read_bytes() if source.endswith(".py") else source.encode())
        for name in () if source else family.implementations:
            for unit in library_of(family, name, with_cuda=True).units:
                digest.update(unit.content_hash().encode())
        return digest.hexdigest()[:16]

    def _environment(self) -> Environment:
        machine = self.machine
        return Environment(
            atenport=own_version(),
            python=platform.python_version(),
            system=platform.platform(),
            torch=machine.torch,
            cuda=machine.cuda,
            cpu=cpu_name(),
            cpu_capability=machine.cpu_capability,
            threads=machine.threads,
            gpus=[gpu.name for gpu in machine.gpus],
            compilers=[],
            flags=[],
        )
