from atenport._cli import options, output
from atenport._engine.workers.process import Zygote
from atenport._ports.gpus import toolchain_for_ports, usable_gpus
from atenport._ports.libraries import everyday_implementations, library_of
from atenport._ports.manifest.workspace import Workspace
from atenport._report.terminal import new_console, say
from atenport._toolchain import builder
from atenport._toolchain.toolchain import Toolchain


def build(
    op: options.Ops = None,
    device: options.Devices = None,
    workspace: options.WorkspaceFolder = None,
) -> None:
    """Compile without running anything. With --device cuda it needs no GPU."""
    ops = Workspace(options.chosen_workspace(workspace)).select(op or None)
    families = dict.fromkeys(each.family for each in ops)
    with Zygote() as zygote:
        machine = zygote.probe()
    if device:
        with_cuda = "cuda" in options.device_names(device)
    else:
        gpus = usable_gpus(machine)
        with_cuda = bool(gpus.numbers)
        if machine.gpus and not with_cuda:
            say(new_console(stderr=True), f"CUDA is left out: {gpus.why_not}.", "yellow")
    toolchain = toolchain_for_ports(machine) if with_cuda else Toolchain(machine, with_cuda=False)
    libraries = [
        library_of(family, name, with_cuda)
        for family in families
        for name in everyday_implementations(family, ops)
    ]
    with output.progress() as progress:
        paths = builder.build(libraries, toolchain, lambda *state: progress("Building", *state))
    for path in paths:
        say(new_console(), str(path))
