"""Describes the machine of a run."""

import platform
from importlib.metadata import PackageNotFoundError, version

from atenport._report.model import Container, Environment
from atenport._toolchain.machine import Machine, cpu_name, enclosing_base


def own_version() -> str:
    try:
        return version("atenport")
    except PackageNotFoundError:
        return "not installed"


def environment_of(machine: Machine) -> Environment:
    base = enclosing_base()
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
        driver=machine.driver,
        container=Container(base=base) if base else None,
    )
