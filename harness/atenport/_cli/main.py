import importlib
import signal
import sys
from typing import Annotated

import typer

from atenport._base.errors import AtenportError, SetupError
from atenport._cli.output import INTERRUPTED
from atenport._report.environment import own_version
from atenport._report.terminal import new_console, say

app = typer.Typer(
    help="Check and time PyTorch kernels, port them from TH to ATen, and revive old extensions.",
    no_args_is_help=True,
    context_settings={"max_content_width": 100},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Its tables leave the descriptions a third of the width.
)


def _show_version(asked: bool) -> None:
    if asked:
        say(new_console(), f"atenport {own_version()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


# Each is a function, or a group of commands, in the module of its name.
_COMMANDS = (
    "parity replay bench report build doctor shell tour new status switch scan rewrite migrate"
)
for name in _COMMANDS.split():
    command = getattr(importlib.import_module(f"atenport._cli.{name}"), name)
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name)
    else:
        app.command()(command)


def main() -> None:
    # A CI job or a batch scheduler that ends the run should get what Ctrl-C gets.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="atenport")
    except (AtenportError, OSError) as error:
        say(new_console(stderr=True), f"error: {error}", "red")
        sys.exit(getattr(error, "exit_status", SetupError.exit_status))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
