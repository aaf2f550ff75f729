"""What the installed torch says of itself and of this machine."""

import os
import platform
from pathlib import Path

from msgspec import Struct

from atenport._base.errors import IMAGE_VARIABLE, SetupError
from atenport._toolchain.driver import driver_version, why_too_old


class Gpu(Struct, frozen=True):
    name: str
    architecture: str
    memory: int = 0  # In bytes.


class Machine(Struct, frozen=True):
    torch: str
    torch_commit: str
    torch_folder: str
    cxx11_abi: bool
    cuda: str | None  # The version that torch was built with.
    cpu_capability: str
    threads: int
    gpus: tuple[Gpu, ...]
    driver: str | None = None

    @property
    def torch_series(self) -> str:
        return ".".join(self.torch.split(".")[:2])

    @property
    def why_no_gpu(self) -> str:
        if not self.cuda:
            return f"torch {self.torch} has no CUDA"
        return why_too_old(self.driver, self.cuda) or "no GPU is visible"


def probe() -> Machine:
    """Imports torch and starts CUDA, so the command line leaves it to a worker."""
    import torch

    if torch.__version__ < "2.11.0a0":
        raise SetupError(f"torch {torch.__version__} is too old. Run: pip install 'torch>=2.11'")
    count = torch.cuda.device_count() if torch.version.cuda and torch.cuda.is_available() else 0
    properties = map(torch.cuda.get_device_properties, range(count))
    return Machine(
        str(torch.__version__),
        torch.version.git_version,
        str(Path(torch.__file__).parent),
        torch.compiled_with_cxx11_abi(),
        torch.version.cuda,
        torch.backends.cpu.get_cpu_capability(),
        torch.get_num_threads(),
        tuple(Gpu(gpu.name, f"{gpu.major}.{gpu.minor}", gpu.total_memory) for gpu in properties),
        driver_version(),
    )


def cores() -> int:
    return len(os.sched_getaffinity(0))


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def enclosing_base() -> str | None:
    """The name of the base image, if this process runs in atenport's image."""
    return os.environ.get(IMAGE_VARIABLE)
