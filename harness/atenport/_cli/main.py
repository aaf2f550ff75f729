import importlib
import signal
import sys

import typer

from atenport._cli.output import INTERRUPTED
from atenport._errors import AtenportError, SetupError
from atenport._results.terminal import new_console, say

app = typer.Typer(
    help="Port PyTorch kernels from TH to ATen: build both, prove that they agree, and time them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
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
