import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from atenport._base.errors import SetupError, UsageError
from atenport._base.files import write_json
from atenport._cli import options, output
from atenport._migration import snapshots, terminal, workspace
from atenport._migration.scan.tree import language_of
from atenport._migration.workspace import Migration
from atenport._report.terminal import new_console, say

if TYPE_CHECKING:
    from atenport._migration.extension.model import Build
    from atenport._migration.steps import Workbench

migrate = Typer(help="Take your own legacy extension through checked steps.", no_args_is_help=True)
Folder = Annotated[
    Path | None,
    Option("--workspace", help="The migration's folder. Default: found from the current one."),
]


def _say(text: str, style: str = "") -> None:
    say(new_console(), text, style)


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:5]) + ", ..." * (len(names) > 5)


@contextmanager
def _checker(migration: Migration, patch_of: str = "") -> Iterator["Workbench"]:
    """Shows the builds once they are over, since a progress bar has the terminal until then."""
    from atenport._migration import steps

    builds: dict[str, Build] = {}
    with (
        output.progress() as progress,
        steps.checker(migration, progress, builds.__setitem__) as it,
    ):
        yield it
    for name, build in builds.items():
        terminal.show_build(new_console(), name, build, with_patch=name == patch_of)
    has_kernels = any(name.endswith(".cu") for name in migration.head())
    if has_kernels and len(builds) > 1 and not all(build.cuda for build in builds.values()):
        _say("The CUDA sources were NOT BUILT, so no change to them is checked.", "yellow")


@migrate.command()
def init(
    path: Annotated[Path, Argument(exists=True, file_okay=False, help="Your repository.")],
    folder: Annotated[
        Path | None, Option("--workspace", help="The folder to make. Default: PATH-migration.")
    ] = None,
    device: Annotated[
        options.DeviceChoice | None,
        Option(help="Leave CUDA sources out, or build them with no GPU. Default: if there is one."),
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="Build only this extension; repeat for more.")
    ] = None,
) -> None:
    """Pin a copy of your tree as the original, and make a working copy."""
    root = folder or workspace.default_folder(path)
    left_out = workspace.create(path, root, device.value if device else None, only or [])
    _say(f"Made {root}. Your own tree is never changed.")
    migration = Migration(root)
    if left_out:
        _say(f"Left out {len(left_out)} binary or large file(s): {_first_few(left_out)}", "dim")
    if links := snapshots.links_out(migration.work, migration.head()):
        warning = "What these links lead to is outside the copy, and not pinned or rewritten"
        _say(f"{warning}: {_first_few(links)}", "yellow")
    _show_way_ahead(migration)
    if sources := list(filter(language_of, left_out)):
        raise SetupError(
            f"These sources were not copied, and will not be migrated: {_first_few(sources)}. "
            f"To keep them, save them as UTF-8 of at most 8 MiB, delete {root}, and start again."
        )


@migrate.command()
def record(
    command: Annotated[
        list[str] | None, Argument(help="After --, a command that uses your extension.")
    ] = None,
    generator: Annotated[
        str | None,
        Option(metavar="FILE.py[:NAME]", help="A generator of calls. NAME is generate by default."),
    ] = None,
    shapes: Annotated[
        int, Option(min=1, help="How many different signatures to keep of each entry point.")
    ] = 4,
    max_mib: Annotated[int, Option(min=1, help="Leave out calls that are larger.")] = 64,
    folder: Folder = None,
) -> None:
    """Run your own script on the original, and store the calls that it makes."""
    from atenport._migration import record

    if bool(command) == bool(generator):
        raise UsageError(
            "Give either a command, as in `record -- python train.py`, or --generator."
        )
    with workspace.locked(folder) as migration:
        before = {call.path for call in migration.calls()}
        with _checker(migration, patch_of="the original") as checker:
            build = checker.original()
        roots = [build.root, migration.state.source]
        job = record.RecordingJob(
            record.FORMAT, build, roots, str(migration.recordings), shapes, max_mib << 20
        )
        try:
            status, marks = record.run(command or record.generator_command(generator or ""), job)
        finally:  # A long run may well be ended with Ctrl-C.
            calls = migration.calls()
            if added := len({call.path for call in calls} - before):
                migration.forget_verdict()
            if calls:
                terminal.show_recordings(new_console(), calls)
            _say(f"Recorded {added} new call(s).")
    if status:
        failure = UsageError if generator else SetupError
        raise failure(f"The {'generator' if generator else 'command'} ended with status {status}.")
    if record.CALLED not in marks:
        raise SetupError(
            "It made no call to the extension. It must run the Python that has atenport."
        )
    if record.LEFT_OUT in marks:
        raise SetupError(
            "Some calls were left out, for the reasons above. The others are recorded."
        )


@migrate.command("next")
def next_step(
    groups: Annotated[
        list[str] | None, Option("--group", help="Apply this group of rewrites; repeat for more.")
    ] = None,
    everything: Annotated[
        bool, Option("--all", help="Apply every remaining group, as one step.")
    ] = False,
    json_file: options.JsonFile = None,
    folder: Folder = None,
) -> None:
    """Take your hand edits, or else apply one group of rewrites. Then rebuild, and check parity."""
    from atenport._migration import steps
    from atenport._migration.scan.rules import GROUPS

    if unknown := [group for group in groups or () if group not in GROUPS]:
        raise UsageError(f"There is no group {unknown[0]!r}. There are: {', '.join(GROUPS)}")
    with workspace.locked(folder) as migration:
        calls, history = steps.select(migration.calls(), ()), migration.state.steps
        migration.pinned()
        done = len(history)
        steps.take_hand_edits(migration)
        settled = not history or history[-1].verdict == "agrees"
        if groups or everything or settled:
            pending = steps.pending_groups(migration)
            steps.apply_groups(migration, pending if everything else groups or pending[:1])
        for number, step in enumerate(history[done:], done + 1):
            about = f": {GROUPS[step.title].summary}" if step.title in GROUPS else ""
            _say(f"Step {number}, {step.title}{about}", "bold")
            diff = snapshots.diff(migration.after(number - 1), migration.after(number))
            terminal.show_diff(new_console(), diff.decode(errors="backslashreplace"))
        if len(history) == done:
            why = "" if settled else f" Step {done} has to agree before the next is taken."
            _say(f"Nothing was changed.{why} Checking again.")
        try:
            with _checker(migration) as checker:
                result = checker.working_copy(calls)[0].summary
            terminal.show_result(new_console(), result, migration.state.kept)
            if json_file:
                write_json(json_file, result, private=True)
        except SetupError as error:
            if history and history[-1].verdict == "no-build":
                say(new_console(stderr=True), f"error: {error}", "red")
                _show_way_ahead(migration)
                raise Exit(error.exit_status) from None
            raise
        if unread := steps.not_rewritten(migration):
            _say(f"NOT REWRITTEN, as they cannot be read or parsed: {_first_few(unread)}", "yellow")
        _show_way_ahead(migration)
    raise Exit(result.exit_status(migration.state.kept) or SetupError.exit_status * bool(unread))


@migrate.command()
def check(
    against: Annotated[
        str | None,
        Option(
            metavar="FOLDER|FILE.py:NAME",
            help="A fork or a callable, in place of the working copy. Also MODULE:NAME.",
        ),
    ] = None,
    entries: Annotated[
        list[str] | None,
        Option("--entry", help="Keep to this entry point, or pattern; repeat for more."),
    ] = None,
    json_file: options.JsonFile = None,
    folder: Folder = None,
) -> None:
    """Check the working copy, a fork or a callable against the original. Nothing is changed."""
    from atenport._migration import steps

    with workspace.locked(folder) as migration:
        calls = steps.select(migration.calls(), entries or ())
        with _checker(migration, patch_of="the fork") as checker:
            if against:
                result = checker.against(against, calls).summary
            else:
                result = checker.working_copy(calls, whole=not entries)[0].summary
    terminal.show_result(new_console(), result, migration.state.kept)
    if json_file:
        write_json(json_file, result, private=True)
    raise Exit(result.exit_status(migration.state.kept))


@migrate.command()
def keep(
    faults: Annotated[list[str], Argument(metavar="ID...", help="From the last check; * matches.")],
    reason: Annotated[str, Option(help="Why the fault may stay.")],
    folder: Folder = None,
) -> None:
    """Declare that a fault of the original is kept."""
    with workspace.locked(folder) as migration:
        names = migration.keep(faults, reason)
    _say(f"Kept: {', '.join(names)}")


@migrate.command()
def status(folder: Folder = None) -> None:
    """Show the recordings, the steps taken, and what is left."""
    migration, console = Migration(workspace.find(folder)), new_console()
    _say(f"{migration.root} migrates {migration.state.source}")
    if calls := migration.calls():
        terminal.show_recordings(console, calls)
    if migration.state.steps:
        terminal.show_steps(console, migration.state.steps)
    for name, reason in migration.state.kept.items():
        _say(f"kept: {name}: {reason}", "dim")
    if result := migration.last_check():
        for name in sorted({finding.id for finding in result.undeclared(migration.state.kept)}):
            _say(f"The original's fault, neither mended nor kept: {name}", "yellow")
        terminal.show_unrecorded(console, result)
        _say(f"Last check: {terminal.summary(result)}")
    if edited := migration.hand_edits():
        _say(f"Edited by hand since: {', '.join(edited)}", "yellow")
    _show_way_ahead(migration)


@migrate.command()
def revert(
    to: Annotated[
        int | None, Option(min=0, metavar="STEP", help="Go back to this step. 0 is the original.")
    ] = None,
    folder: Folder = None,
) -> None:
    """Undo your hand edits, or else the last step. What is undone is saved as a patch."""
    with workspace.locked(folder) as migration:
        taken = len(migration.state.steps)
        if to is None:
            edited = migration.hand_edits()
            if not edited and not taken:
                raise UsageError("There is nothing to revert.")
            to = taken if edited else taken - 1
        if to > taken:
            raise UsageError(f"There is no step {to}: {taken} have been taken.")
        kept = " and ".join(map(str, migration.revert(to)))
    place = f"as after step {to}" if to else "the same as the original"
    _say(f"The working copy is {place}." + (f" What was undone is in {kept}" if kept else ""))


@migrate.command()
def export(
    out: Annotated[
        Path | None, Option(file_okay=False, help="The folder to write. Default: export/.")
    ] = None,
    accept: Annotated[
        list[str] | None,
        Option(
            metavar="cuda|FILE[:FUNCTION]",
            help="Export this changed code though nothing ran it; repeat for more. * matches.",
        ),
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Export despite findings. The test leaves those calls out.")
    ] = False,
    folder: Folder = None,
) -> None:
    """Check the working copy with plain torch, and write it as a patch and a pytest file."""
    from atenport._migration import export, steps
    from atenport._migration.destination import PATCH, Destination
    from atenport._migration.unrun.find import find_gaps

    with workspace.locked(folder) as migration:
        destination = Destination(migration, out or migration.root / "export")
        calls, patch = steps.select(migration.calls(), ()), export.patch(migration)
        steps.take_hand_edits(migration)
        with _checker(migration) as checker:
            outcome, build = checker.working_copy(calls, plain=True)
            exit_status = outcome.summary.exit_status(migration.state.kept)
            # Code behind a finding has not run either, and the finding says more about it.
            gaps = [] if exit_status else find_gaps(checker, outcome, build)
            stopping = [gap for gap in gaps if not any(map(gap.is_named_by, accept or ()))]
            if export.patch(migration) != patch:
                raise SetupError("The working copy changed while it was checked. Export it again.")
            if stopping:
                exit_status = SetupError.exit_status
            if writes := force or not exit_status:
                files, tests = export.files_of_test(
                    outcome, build, destination.test, destination.data
                )
                destination.write(files | {PATCH: patch})
        terminal.show_result(new_console(), outcome.summary, migration.state.kept)
        terminal.show_gaps(new_console(), gaps, stopping, accept or ())
        if not writes:
            way_out = "" if stopping else " --force exports it as it is."
            _say(f"Nothing was exported.{way_out}", "bold red")
            raise Exit(exit_status)
        if not tests:
            _say("The test checks NOTHING: no agreed call has a name that it can import.", "yellow")
            exit_status = exit_status or SetupError.exit_status
        if names := export.drifted(migration):
            _say(f"Changed in your tree since init: {', '.join(names)}", "yellow")
        where = f"to {destination.folder}. In {destination.source}, run:"
        _say(f"Wrote a patch and {tests} tests {where}", "bold")
        for command in destination.commands():
            _say(f"  {command}")
    _say(f"Then build it as usual, and run: pytest {destination.test}")
    raise Exit(exit_status)


def _show_way_ahead(migration: Migration) -> None:
    from atenport._migration import steps
    from atenport._migration.scan.terminal import show_findings

    history, pending = migration.state.steps, steps.pending_groups(migration)
    left = steps.left_to_a_person(migration)
    edited = migration.hand_edits()
    verdict = "unchecked" if edited else history[-1].verdict if history else "agrees"
    if pending:
        _say(f"Rewrites to come: {', '.join(pending)}.")
    if left and pending and verdict != "no-build":
        rules = ", ".join(dict.fromkeys(finding.rule for finding in left))
        _say(f"{len(left)} place(s) need a person, and a step may not build until then: {rules}.")
    elif left:
        why = ", and may be why it does not build" if verdict == "no-build" else ""
        _say(f"These need a person{why}. In {migration.work}:", "bold")
        rest = shlex.join(["atenport", "scan", str(migration.work)])
        show_findings(new_console(), left, abridged=("build", "run"), whole=f"`{rest}`")
    if not migration.calls():
        _say("Next: atenport migrate record -- python YOUR_SCRIPT.py", "bold")
    elif verdict in ("no-build", "differs"):
        _say(f"Next: edit {migration.work} and run `atenport migrate next`, or revert.", "bold")
    elif pending or verdict == "unchecked":
        _say("Next: atenport migrate next", "bold")
    elif left:
        _say("Next: edit them, and run `atenport migrate next`.", "bold")
    else:
        _say("Next: atenport migrate export", "bold")
