from typing import Annotated

from typer import Argument, Option

from atenport._cli import options
from atenport._report.terminal import new_console, say


def switch(
    op: Annotated[str, Argument(help="The op to route.")],
    device: Annotated[options.DeviceChoice, Option(help="The device to route.")],
    to: Annotated[
        str,
        Option(
            metavar="ported|legacy",
            help="An implementation. Any but legacy needs a parity pass for today's sources.",
        ),
    ],
    workspace: options.WorkspaceFolder = None,
) -> None:
    """Route a device to the port, or roll it back."""
    from atenport._ports.status import switch as switching

    before = switching.switch(options.chosen_workspace(workspace), op, device.value, to)
    if before == to:
        say(new_console(), f"{op} on {device} already dispatches to {to}.")
    else:
        say(new_console(), f"{op} on {device}: {before} -> {to}, from the next atenport.load().")
