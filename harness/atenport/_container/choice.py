"""Chooses between this machine and the container, and says why."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from atenport._base.errors import NoEngine, SetupError
from atenport._container.gpus import Gpus
from atenport._container.layout import CUDA
from atenport._report.model import Environment
from atenport._toolchain.architectures import as_text
from atenport._toolchain.driver import driver_version, gpu_architectures, oldest_gpu, why_too_old
from atenport._toolchain.machine import enclosing_base

if TYPE_CHECKING:
    from atenport._container.engine import Engine

Runner = Literal["auto", "local", "container"]


@dataclass(frozen=True)
class Choice:
    engine: "Engine | None"  # None is the local runner.
    why: str
    for_its_gpu: bool = False

    def __str__(self) -> str:
        return f"{'container' if self.engine else 'local'}, because {self.why}"


def choose(runner: Runner, recorded: Environment | None = None, gpus: Gpus | None = None) -> Choice:
    """With `recorded`, auto keeps to the runner of that earlier run if it can."""
    if runner != "auto":
        return Choice(_connect() if runner == "container" else None, f"of --runner {runner}")
    if enclosing_base():
        return Choice(None, "this is inside the image already")
    try:
        if recorded is None:
            return _choose_by_gpu(gpus if gpus and gpus.names else Gpus())
        if recorded.container:
            return Choice(_connect(), "the recorded run used one")
        return Choice(None, "the recorded run was local")
    except NoEngine as error:
        return Choice(None, error.problem)


def _choose_by_gpu(gpus: Gpus) -> Choice:
    driver = driver_version()
    if driver is None:
        return Choice(None, "no NVIDIA driver is loaded, so no Docker engine can attach a GPU")
    if problem := why_too_old(driver, CUDA):
        return Choice(None, f"for the image {problem}")
    if (newest := max(gpu_architectures(), default=0)) and newest < oldest_gpu(CUDA):
        needs = f"the image's CUDA {CUDA} needs compute capability {as_text(oldest_gpu(CUDA))}"
        return Choice(None, f"{needs} or newer, and the GPU has {as_text(newest)}")
    engine = _connect()
    if not engine.is_local:
        return Choice(None, "the Docker engine is remote, and cannot mount the sources")
    if problem := engine.why_never_gpus:
        return Choice(None, problem)
    if not engine.offers_gpus:
        return Choice(None, f"{engine.name} cannot attach a GPU without NVIDIA's Container Toolkit")

    from atenport._container.preflight import require_gpu

    try:
        require_gpu(engine, gpus)
    except SetupError as error:
        return Choice(None, f"{engine.name} showed no GPU. {str(error).removesuffix('.')}")
    return Choice(engine, f"{engine.name} can attach a GPU", for_its_gpu=True)


def _connect() -> "Engine":
    try:
        from atenport._container.engine import connect
    except ModuleNotFoundError:
        raise NoEngine("the docker package is not installed", "Run: pip install docker") from None
    return connect()
