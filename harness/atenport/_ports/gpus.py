"""Which of the visible GPUs a run can use. One that it cannot never stops the work on the CPU."""

from collections.abc import Collection
from typing import NamedTuple

from atenport._base.errors import SetupError
from atenport._base.names import DEVICES, Device
from atenport._toolchain import architectures
from atenport._toolchain.driver import branch_of, oldest_gpu
from atenport._toolchain.machine import Gpu, Machine
from atenport._toolchain.toolchain import Toolchain

# The foreach ports pass more than 4 KiB of parameters to a kernel.
_OLDEST_NVCC = (12, 1)
_OLDEST_DRIVER = 530


class Usable(NamedTuple):
    numbers: list[int]  # As torch numbers them.
    why_not: str  # Of the others, or of there being none.


def usable_gpus(machine: Machine, asked: Collection[Device] = (), compiles: bool = True) -> Usable:
    """There must be one if CUDA is `asked` for. With `compiles` off they need no toolkit."""
    usable = _usable(machine, compiles and "cuda" in (asked or DEVICES))
    if "cuda" in asked and not usable.numbers:
        raise SetupError(f"CUDA was asked for, but {usable.why_not}. `atenport doctor` says more.")
    return usable


def _usable(machine: Machine, compiles: bool) -> Usable:
    if not machine.gpus:
        return Usable([], machine.why_no_gpu)
    try:
        toolchain = toolchain_for_ports(machine) if compiles else None
        problems = [_why_not(gpu, machine, toolchain) for gpu in machine.gpus]
    except SetupError as error:
        return Usable([], f"its code cannot be built. {str(error).removesuffix('.')}")
    numbers = [number for number, problem in enumerate(problems) if not problem]
    return Usable(numbers, "; ".join(dict.fromkeys(filter(None, problems))))


def toolchain_for_ports(machine: Machine) -> Toolchain:
    """One with CUDA, or an error that says what is missing."""
    toolchain = Toolchain(machine, with_cuda=True)
    nvcc = toolchain.nvcc
    if toolchain.toolkit.version < _OLDEST_NVCC:
        raise SetupError(
            f"The ports need CUDA 12.1 or newer, but {nvcc.command[0]} is "
            f"{toolchain.toolkit.release}. Install CUDA {machine.cuda} and set CUDA_HOME to it."
        )
    if machine.gpus and (branch_of(machine.driver) or _OLDEST_DRIVER) < _OLDEST_DRIVER:
        raise SetupError(
            f"The ports need NVIDIA's driver {_OLDEST_DRIVER} or newer, but this is "
            f"{machine.driver}. Update it."
        )
    return toolchain


def _why_not(gpu: Gpu, machine: Machine, toolchain: Toolchain | None) -> str:
    number = architectures.Architecture.parse(gpu.architecture).number
    oldest = max(oldest_gpu(machine.cuda or ""), architectures.OLDEST if toolchain else 0)
    has = f"{gpu.name} has compute capability {gpu.architecture}"
    if number < oldest:
        return f"{has}, and {architectures.as_text(oldest)} or newer is needed"
    if toolchain and not any(each.runs_on(number) for each in toolchain.architectures):
        return f"{has}, which {architectures.VARIABLE} leaves out"
    return ""
