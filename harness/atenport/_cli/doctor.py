import platform
import tempfile
from collections.abc import Callable
from pathlib import Path

from typer import Exit

from atenport._base.errors import AtenportError, SetupError
from atenport._base.files import cache_folder
from atenport._cli import options
from atenport._container.choice import choose
from atenport._engine.workers.process import Zygote
from atenport._engine.workers.session import sanitizer_command
from atenport._ports.gpus import toolchain_for_ports, usable_gpus
from atenport._ports.manifest.specs import spec_of
from atenport._ports.manifest.workspace import Workspace
from atenport._report.terminal import new_console, say
from atenport._toolchain.builder import build
from atenport._toolchain.machine import Machine
from atenport._toolchain.toolchain import Toolchain
from atenport._toolchain.units import Library, Unit

_PROBES = {
    "probe.cpp": (
        "#include <omp.h>\n#include <c10/util/Half.h>\n"
        "int probe() { return omp_get_max_threads(); }\n"
    ),
    "probe.cu": "#include <c10/util/Half.h>\n__global__ void probe(c10::Half* x) { *x = 1.0f; }\n",
}


def doctor(workspace: options.WorkspaceFolder = None) -> None:
    """Say what this machine can run, and how to mend the rest."""
    console, statuses = new_console(), [0]

    def check(subject: str, describe: Callable[[], str], needed: bool = True) -> bool:
        try:
            say(console, f"ok       {subject}: {describe()}")
        except AtenportError as error:
            say(
                console,
                f"{'PROBLEM' if needed else 'absent '}  {subject}: {error}",
                "red" if needed else "yellow",
            )
            statuses.append(error.exit_status * needed)
            return False
        return True

    toolchains: list[Toolchain] = []

    def torch() -> str:
        with Zygote() as zygote:
            machine = zygote.probe()
        toolchains.append(Toolchain(machine, with_cuda=False))
        cpu = f"{machine.cpu_capability}, {machine.threads} threads"
        return f"{machine.torch}, Python {platform.python_version()}, {cpu}"

    check("workspace", lambda: _ops(options.chosen_workspace(workspace)))
    check("cache", lambda: str(cache_folder("build").parent))
    check("runner", lambda: str(choose("auto")))
    if check("torch", torch):
        host = toolchains[0]
        cuda = Toolchain(host.machine, with_cuda=True)
        check("C++ compiler", lambda: _compiles(host, "probe.cpp"))
        has_gpu = check("GPU", lambda: _gpus(cuda), needed=False)
        check("CUDA compiler", lambda: _cuda_compiler(cuda.machine), needed=has_gpu)
        check("compute-sanitizer", lambda: sanitizer_command(cuda.cuda_home)[2], needed=False)
    raise Exit(max(statuses))


def _ops(folder: str | None) -> str:
    workspace = Workspace(folder)
    for op in workspace.ops.values():
        if op.family.has_spec:
            spec_of(op)
    return f"{', '.join(workspace.ops)} in {workspace.root}"


def _gpus(toolchain: Toolchain) -> str:
    machine = toolchain.machine
    if not machine.gpus:
        fix = (
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES"
            if machine.cuda
            else "A GPU needs a CUDA build of torch"
        )
        raise SetupError(f"{machine.why_no_gpu}, so CUDA is shown as not run. {fix}.")
    usable = usable_gpus(machine, compiles=False)
    if not usable.numbers:
        raise SetupError(f"{usable.why_not}, so CUDA is shown as not run.")
    names = ", ".join(machine.gpus[number].name for number in usable.numbers)
    unused = f"; not used: {usable.why_not}" if usable.why_not else ""
    return f"{names}; driver {machine.driver or 'unknown'}{unused}"


def _cuda_compiler(machine: Machine) -> str:
    toolchain = toolchain_for_ports(machine)
    version = _compiles(toolchain, "probe.cu")
    if machine.gpus and not (usable := usable_gpus(machine)).numbers:
        raise SetupError(f"{usable.why_not}.")
    return f"{version}, in {toolchain.cuda_home}"


def _compiles(toolchain: Toolchain, name: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, name)
        source.write_text(_PROBES[name])
        build([Library("probe", (Unit(source),))], toolchain)
    return toolchain.compile_command(source)[0].version
