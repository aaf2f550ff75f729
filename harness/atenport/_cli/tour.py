import shlex
import sys
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Argument, Exit, Option

from atenport._base.errors import SetupError, UsageError
from atenport._base.names import LEGACY
from atenport._cli import options, output
from atenport._engine.workers.process import Zygote
from atenport._ports.generators.factory import primary_dtype
from atenport._ports.manifest.specs import blaming_spec, spec_of
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.tour.export import write_project, write_step
from atenport._ports.tour.model import Tour, read_tour, toured_ops
from atenport._ports.tour.project import package_of
from atenport._ports.tour.run import Guide
from atenport._ports.tour.show import show_outcome, show_step
from atenport._report.terminal import new_console, say


def tour(
    op: Annotated[str | None, Argument(help="Leave it out to list the tours.")] = None,
    step: Annotated[int | None, Option(metavar="N", help="Show this step alone.")] = None,
    through: Annotated[bool, Option("--all", help="Run through with no pause.")] = False,
    full: Annotated[bool, Option("--full", help="Show every changed line.")] = False,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Write the port here as a setuptools project, or write --step as a workspace.",
        ),
    ] = None,
    device: options.Devices = None,
    workspace: Annotated[
        Path | None, Option(help="A folder that --out wrote. Default: the bundled tours.")
    ] = None,
) -> None:
    """Step through a port, from the TH code to the shipped one."""
    space, console = Workspace(workspace), new_console()
    there = ["--workspace", str(workspace)] if workspace else []
    if op is None:
        if step is not None or out or through:
            raise UsageError("Name the op too. `atenport tour` alone lists the tours.")
        return _list(console, space, there)
    chosen = read_tour(space, op)
    if step is not None and step not in chosen.steps:
        raise UsageError(f"--step: the tour of {op} has steps 1 to {len(chosen.steps)}.")
    if step and through:
        raise UsageError("--step shows one step and --all every one. Pass one of them.")
    if out:
        out = out.expanduser()
        return _write(console, chosen, step, out) if step else _take_away(console, chosen, out)
    if chosen.op.family.has_spec:
        spec_of(chosen.op)
    pauses = not through and sys.stdin.isatty() and sys.stdout.isatty()
    with blaming_spec(), Zygote(shares_cores=True) as checks, Zygote() as timing:
        guide = Guide(chosen, options.device_names(device), checks, timing)
        verdicts = _walk(console, guide, [step] if step else list(chosen.steps), pauses, full)
    if not verdicts:
        raise SetupError("No step ran on the device that was asked for.")
    if failed := [str(number) for number, as_told in verdicts.items() if not as_told]:
        say(
            console,
            f"\nFAIL: step {', '.join(failed)} did not behave as the tour says.",
            "bold red",
        )
        raise Exit(1)
    count = f"{len(verdicts)} of {len(chosen.steps)} steps"
    last = max(verdicts)
    if chosen.steps[last].wrong_turn:
        say(console, f"\nStep {last} is wrong on purpose, and the checker caught it.", "yellow")
        own = shlex.join(["atenport", "tour", op, "--step", str(last), "--out", "mine", *there])
        say(console, f"To mend it yourself: {own}")
    else:
        say(console, f"\nPASS: {count} ran, and behaved as the tour says.", "bold green")
    if chosen.standalone_step in verdicts:
        own = shlex.join(["atenport", "tour", op, "--out", package_of(chosen.op), *there])
        say(console, f"To take step {chosen.standalone_step} away as a project of its own: {own}")
    if last + 1 in chosen.steps:
        following = ["tour", op, "--step", str(last + 1), *there]
    else:
        following = ["parity", "--op", op, *there]
    say(console, f"Next: {shlex.join(['atenport', *following])}")


def _list(console: Console, space: Workspace, there: list[str]) -> None:
    if not (names := toured_ops(space)):
        raise UsageError(f"{space.root} has no tour. Leave --workspace out for the bundled ones.")
    for name in names:
        say(console, name, "bold")
        for number, step in read_tour(space, name).steps.items():
            marks = " (a wrong turn)" * bool(step.wrong_turn) + " (standalone)" * step.standalone
            say(console, f"  {number}. {step.title}{marks}")
    say(console, f"\nNext: {shlex.join(['atenport', 'tour', names[0], *there])}")


def _walk(
    console: Console, guide: Guide, numbers: list[int], pauses: bool, full: bool
) -> dict[int, bool]:
    """Whether each step that ran behaved as told."""
    verdicts: dict[int, bool] = {}
    for number in numbers:
        if pauses and number != numbers[0] and not _goes_on():
            break
        show_step(console, guide.tour, number, full)
        with output.progress() as progress:
            guide.build([number] if pauses else numbers, progress)
        for device in guide.devices:
            if reason := guide.why_not(number, device):
                say(console, f"{device}: NOT RUN: {reason}", "yellow")
                continue
            with console.status(f"Checking on {device}"):
                outcome = guide.visit(number, device)
            show_outcome(console, guide.tour, number, outcome)
            verdicts[number] = verdicts.get(number, True) and outcome.as_told
    return verdicts


def _goes_on() -> bool:
    try:
        return not input("\nEnter for the next step, q to stop: ").strip().lower().startswith("q")
    except EOFError:
        return False


def _write(console: Console, chosen: Tour, step: int, folder: Path) -> None:
    name = chosen.op.name
    files = write_step(chosen, step, folder)
    say(console, f"Wrote step {step} of {name}. Edit:")
    for file in files:
        say(console, f"  {file}")
    there = ["--workspace", str(folder)]
    say(console, "Check it as the tour does:")
    say(console, "  " + shlex.join(["atenport", "tour", name, "--step", str(step), *there]))
    if chosen.steps[step].implementation != LEGACY:
        say(console, "Or see what it lacks of a finished port:")
        dtype = primary_dtype(chosen.dtypes)
        say(console, "  " + shlex.join(["atenport", "parity", "--dtype", dtype, *there]))
    if chosen.steps[step].standalone:
        _show_install(console, chosen, folder)


def _take_away(console: Console, chosen: Tour, folder: Path) -> None:
    if (step := chosen.standalone_step) is None:
        raise UsageError("This tour has no standalone step. Add --step N, to write a workspace.")
    files = write_project(chosen, step, folder)
    say(console, f"Wrote step {step} of {chosen.op.name} as a setuptools project. Its sources are:")
    for file in files:
        say(console, f"  {file}")
    _show_install(console, chosen, folder)


def _show_install(console: Console, chosen: Tour, folder: Path) -> None:
    function = f"{package_of(chosen.op)}.{chosen.op.name}"
    install = ["pip", "install", "--no-build-isolation", str(folder.absolute())]
    say(console, f"It builds with torch and setuptools alone. To get {function}:")
    say(console, f"  {shlex.join(install)}")
