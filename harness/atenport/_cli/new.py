import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from atenport._base.names import PORTED
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.status.sources import left_to_write
from atenport._report.terminal import new_console, say


def new(
    name: Annotated[str, Argument(help="An ATen op's name, a name of your own, or a schema.")],
    schema: Annotated[
        list[str] | None, Option(help="An overload; repeat for more. Default: ATen's.")
    ] = None,
    overload: Annotated[
        list[str] | None,
        Option(help="Keep to this one of ATen's, such as var.dim; repeat for more."),
    ] = None,
    legacy: Annotated[bool, Option(help="Whether the port has a TH side.")] = True,
    spec: Annotated[
        bool, Option("--spec", help="Judge by a spec.py in NumPy, and not by a PyTorch reference.")
    ] = False,
    workspace: Annotated[
        Path, Option(help="The folder to add the op to. It need not exist.")
    ] = Path(),
) -> None:
    """Start a port of your own, as a skeleton that builds."""
    from atenport._ports.new.skeleton import Wishes, start

    workspace = workspace.expanduser()
    started = start(name, schema or [], workspace, Wishes(tuple(overload or ()), spec, legacy))
    op, console = Workspace(workspace).op(started.op), new_console()
    say(console, f"Started {op.name} in {op.family.workspace}: {', '.join(op.schemas)}")
    for left_out, reason in started.left_out.items():
        say(console, f"left out: {left_out}: {reason}", "yellow")
    if names := ", ".join(started.without_th):
        say(console, f"no TH side: {names}: TH needs an input tensor, and gives tensors or numbers")
    for line in left_to_write(op, "cuda", PORTED):
        say(console, f"  {line}")
    command = ["atenport", "parity", "--op", op.name, "--workspace", str(workspace)]
    say(console, f"Then run: {shlex.join(command)}")
