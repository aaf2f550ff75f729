"""Starts one locked-down container, and removes it whatever happens."""

import os
import re
import secrets
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docker.errors import APIError, NotFound
from docker.types import DeviceRequest, Mount

from atenport._base.errors import SetupError
from atenport._container.engine import Engine, explained
from atenport._container.gpus import Gpus, Request
from atenport._container.image import Tell
from atenport._container.layout import CUDA, HOME
from atenport._container.mounts import SCRATCH, Mounts
from atenport._toolchain.driver import oldest_driver

LABEL = "atenport.caller"
_FORWARDED = (
    *("ATEN_CPU_CAPABILITY", "CUDA_LAUNCH_BLOCKING", "MAX_JOBS", "NO_COLOR", "OMP_NUM_THREADS"),
    *("TERM", "TORCH_CUDA_ARCH_LIST"),
)
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_NO_SUCH_DRIVER = "could not select device driver"
_ABOUT_GPUS = re.compile(rf"{_NO_SUCH_DRIVER}|nvidia-container|\bCDI\b")
_DRIVER_TOO_OLD = re.compile(r"unsatisfied condition: (cuda|driver)")


@dataclass(frozen=True)
class Launch:
    image: str
    command: Sequence[str]
    sources: Mounts | None  # With none, it does not get the cache either.
    gpus: Gpus
    terminal: bool = False


@dataclass(frozen=True)
class Running:
    engine: Engine
    name: str
    stream: socket.socket  # The command's input and output.

    def interrupt(self) -> None:
        with suppress(APIError):  # It has ended already.
            self.engine.api.kill(self.name, "SIGINT")

    def wait(self) -> tuple[int, bool]:
        """The exit status, and whether any of its processes was killed for lack of memory."""
        status = self.engine.api.wait(self.name)["StatusCode"]
        return status, self.engine.api.inspect_container(self.name)["State"]["OOMKilled"]


@contextmanager
def launched(engine: Engine, launch: Launch, tell: Tell) -> Iterator[Running]:
    with ExitStack() as stack:
        # Closing the terminal must not leave a container either.
        if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            signal.signal(signal.SIGHUP, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGHUP, signal.SIG_DFL)
        stack.enter_context(explained("run the container"))
        yield _start_with_gpus(engine, launch, stack, tell)


def _start_with_gpus(engine: Engine, launch: Launch, stack: ExitStack, tell: Tell) -> Running:
    """Whether an engine can attach a GPU shows only when a container starts."""
    refusals: list[str] = []
    for request in launch.gpus.requests(engine.is_podman):
        try:
            return _start(engine, launch, request, stack)
        except APIError as error:
            if not _ABOUT_GPUS.search(str(error.explanation)):
                raise
            refusals.append(str(error.explanation))
    if any(map(_DRIVER_TOO_OLD.search, refusals)):
        raise SetupError(
            f"The NVIDIA driver is too old for the image: CUDA {CUDA} needs {oldest_driver(CUDA)} "
            "or newer. Update it, or pass --runner local or --gpus none."
        )
    if refusals:
        telling = next((text for text in refusals if _NO_SUCH_DRIVER not in text), "")
        why = telling.rpartition("nvidia-container-cli: ")[2].removesuffix(": unknown").strip()
        why = why or f"{engine.name} has no GPU runtime" + " for CDI" * launch.gpus.through_cdi
        if launch.gpus.required:
            raise SetupError(
                f"No GPU can be attached to the container: {why}. Check nvidia-smi and NVIDIA's "
                "Container Toolkit, or pass --runner local."
            )
        tell(f"Going on without a GPU: {why}.")
    return _start(engine, launch, None, stack)


def _start(engine: Engine, launch: Launch, request: Request | None, stack: ExitStack) -> Running:
    api, name = engine.api, f"atenport-{secrets.token_hex(6)}"
    with _uninterrupted():  # Or the engine could finish making it after it was "removed".
        stack.callback(_remove, engine, name)
        try:
            api.create_container(launch.image, name=name, **_settings(engine, launch, request))
        except APIError as error:
            if "bind source path does not exist" not in str(error.explanation):
                raise
            raise SetupError(
                f"The engine cannot see this machine's files ({error.explanation}). "
                "Use an engine on this machine, or pass --runner local."
            ) from None
        # Attaching first loses no output. The SDK's own object keeps the connection open.
        attached = api.attach_socket(name, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
        stack.callback(attached.close)
        stream = getattr(attached, "_sock", attached)
        stream.settimeout(None)
        api.start(name)
    return Running(engine, name, stream)


def _remove(engine: Engine, name: str) -> None:
    with _uninterrupted(), suppress(NotFound):
        engine.api.remove_container(name, v=True, force=True)


def _settings(engine: Engine, launch: Launch, request: Request | None) -> dict[str, Any]:
    sources = launch.sources
    rootless = engine.has_security_option("rootless")  # Then the container's root is the caller.
    environment = {name: os.environ[name] for name in _FORWARDED if name in os.environ}
    environment |= launch.gpus.container_environment()
    if not request or request["driver"] == "cdi":
        # NVIDIA's images ask for all GPUs, and get them where its runtime is the default.
        environment["NVIDIA_VISIBLE_DEVICES"] = "void"
    mounts, temporary = [], []
    if sources:
        environment |= {"PYTHONPATH": str(sources.python_path), "TMPDIR": str(SCRATCH)}
        mounts.append(Mount(str(HOME), f"atenport-cache-{os.getuid()}"))
        for inside, here in sources.mounts.items():
            mounts.append(Mount(str(inside), str(here), "bind", read_only=True))
        temporary = [folder for folder in (SCRATCH, Path("/tmp")) if folder not in sources.mounts]
    return {
        "entrypoint": list(launch.command),
        "command": [],
        "user": "0:0" if rootless else f"{os.getuid()}:{os.getgid()}",
        "working_dir": str(sources.working_folder) if sources else "/",
        "environment": environment,
        "use_config_proxy": False,
        "labels": {LABEL: str(os.getpid())},
        "stdin_open": True,
        "tty": launch.terminal,
        "host_config": engine.api.create_host_config(
            init=True,
            network_mode="none",
            read_only=True,
            mounts=mounts,
            tmpfs={str(folder): "exec,mode=1777" for folder in temporary},
            group_add=[] if rootless else list(map(str, os.getgroups())),
            # The alternative is to relabel the caller's files.
            security_opt=["label=disable"] if engine.has_security_option("selinux") else None,
            device_requests=[DeviceRequest(**request)] if request else None,
        ),
    }


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C back until the block is over."""
    arrived: list[int] = []
    handlers = {
        number: signal.signal(number, lambda received, _: arrived.append(received))
        for number in _ENDING_SIGNALS
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])
