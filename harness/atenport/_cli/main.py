import signal
import sys

import typer

from atenport._cli.bench import bench
from atenport._cli.build import build
from atenport._cli.doctor import doctor
from atenport._cli.output import INTERRUPTED
from atenport._cli.parity import parity
from atenport._cli.replay import replay
from atenport._cli.report import report
from atenport._errors import AtenportError, SetupError
from atenport._results.terminal import new_console, say

app = typer.Typer(
    help="Port PyTorch kernels from TH to ATen: build both, prove that they agree, and time them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (parity, replay, bench, report, build, doctor):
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
