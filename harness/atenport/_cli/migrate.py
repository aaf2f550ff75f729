from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from atenport._base.errors import SetupError, UsageError
from atenport._cli import migrate_checks, options, output
from atenport._cli.scan import TARGET_HELP, TargetChoice
from atenport._migration import snapshots, terminal, workspace
from atenport._migration.scan.tree import language_of, read_tree
from atenport._migration.stable.facts import Target
from atenport._migration.stable.terminal import show_proof, show_way_ahead
from atenport._migration.workspace import Migration
from atenport._report.terminal import new_console, show_coverage

migrate = Typer(help="Take your own legacy extension through checked steps.", no_args_is_help=True)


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
    target: Annotated[
        TargetChoice | None,
        Option(help=f"{TARGET_HELP} Default: aten. It retargets a workspace that is there."),
    ] = None,
) -> None:
    """Pin a copy of your tree as the original, and make a working copy."""
    from atenport._migration.inventory import show_extensions
    from atenport._migration.scan.extensions import declared_extensions

    root = folder or workspace.default_folder(path)
    if target and not (device or only) and (root / workspace.STATE_FILE).is_file():
        with workspace.locked(root) as migration:
            if Path(migration.state.source) != path.resolve():
                raise UsageError(f"{root} migrates {migration.state.source}, and not {path}.")
            migration.retarget(target.value)
        output.line(f"The target of {root} is now {target.value}. Its steps and recordings stay.")
        show_way_ahead(new_console(), migration)
        return
    aim: Target = target.value if target else "aten"
    left_out = workspace.create(path, root, device.value if device else None, only or [], aim)
    output.line(f"Made {root}. Your own tree is never changed.")
    migration = Migration(root)
    if left_out:
        output.line(
            f"Left out {len(left_out)} binary or large file(s): {terminal.first_few(left_out)}",
            "dim",
        )
    if links := snapshots.links_out(migration.work, migration.head()):
        warning = "What these links lead to is outside the copy, and not pinned or rewritten"
        output.line(f"{warning}: {terminal.first_few(links)}", "yellow")
    show_extensions(new_console(), declared_extensions(read_tree(migration.original)))
    show_way_ahead(new_console(), migration)
    if sources := list(filter(language_of, left_out)):
        names = terminal.first_few(sources)
        raise SetupError(
            f"These sources were not copied, and will not be migrated: {names}. "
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
    folder: options.MigrationFolder = None,
) -> None:
    """Run your own script on the original, and store the calls that it makes."""
    from atenport._migration import record
    from atenport._migration.workbench import workbench

    if bool(command) == bool(generator):
        raise UsageError(
            "Give either a command, as in `record -- python train.py`, or --generator."
        )
    with workspace.locked(folder) as migration:
        before = {call.path for call in migration.calls()}
        with output.progress() as progress, workbench(migration, progress) as bench:
            build = bench.original()
        terminal.show_builds(new_console(), bench.checked, patch_of="the original")
        if not migration.state.steps:
            migration.state.apart = list(build.apart)
            migration.save()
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
            output.line(f"Recorded {added} new call(s).")
    if status:
        failure = UsageError if generator else SetupError
        raise failure(f"The {'generator' if generator else 'command'} ended with status {status}.")
    if record.CALLED not in marks:
        raise SetupError(
            "It made no call to the extension. It must run the Python that has atenport."
        )
    if build.set_aside and record.LEFT_OUT not in marks:
        raise Exit(SetupError.exit_status)
    if record.LEFT_OUT in marks:
        raise SetupError(
            "Some calls were left out, for the reasons above. The others are recorded."
        )


migrate.command("next")(migrate_checks.next_step)
migrate.command()(migrate_checks.check)


@migrate.command()
def keep(
    faults: Annotated[list[str], Argument(metavar="ID...", help="From the last check; * matches.")],
    reason: Annotated[str, Option(help="Why the fault may stay.")],
    folder: options.MigrationFolder = None,
) -> None:
    """Declare that a fault of the original is kept."""
    with workspace.locked(folder) as migration:
        names = migration.keep(faults, reason)
    output.line(f"Kept: {', '.join(names)}")


@migrate.command()
def status(folder: options.MigrationFolder = None) -> None:
    """Show the recordings, the steps taken, and what is left."""
    migration, console = Migration(workspace.find(folder)), new_console()
    onward = " to the stable ABI" * (migration.state.target == "stable")
    output.line(f"{migration.root} migrates {migration.state.source}{onward}")
    if calls := migration.calls():
        terminal.show_recordings(console, calls)
    if migration.state.steps:
        terminal.show_steps(console, migration.state.steps)
    for name, reason in migration.state.kept.items():
        output.line(f"kept: {name}: {reason}", "dim")
    if result := migration.last_check():
        for name in sorted({finding.id for finding in result.undeclared(migration.state.kept)}):
            output.line(f"The original's fault, neither mended nor kept: {name}", "yellow")
        terminal.show_unrecorded(console, result)
        if result.run:
            show_coverage(console, result.run)
        output.line(f"Last check: {terminal.summary(result)}")
        if result.proof:
            show_proof(console, result.proof, result.torch)
    if edited := migration.hand_edits():
        output.line(f"Edited by hand since: {', '.join(edited)}", "yellow")
    show_way_ahead(new_console(), migration)


@migrate.command()
def revert(
    to: Annotated[
        int | None, Option(min=0, metavar="STEP", help="Go back to this step. 0 is the original.")
    ] = None,
    folder: options.MigrationFolder = None,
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
    output.line(
        f"The working copy is {place}." + (f" What was undone is in {kept}" if kept else "")
    )


migrate.command()(migrate_checks.export)


@migrate.command()
def run(
    path: Annotated[Path, Argument(exists=True, file_okay=False, help="Your repository.")],
    command: Annotated[
        list[str] | None, Argument(help="After --, a command that uses your extension.")
    ] = None,
    folder: Annotated[
        Path | None, Option("--workspace", help="Its folder. Default: PATH-migration.")
    ] = None,
    device: Annotated[options.DeviceChoice | None, Option(help="As for init.")] = None,
    only: Annotated[list[str] | None, Option(metavar="NAME", help="As for init.")] = None,
    accept: migrate_checks.Accepted = None,
) -> None:
    """Go from your tree to the patch, and stop only where a person is needed. Run it again then."""
    from atenport._migration import steps

    root = folder or workspace.default_folder(path)
    if not (root / workspace.STATE_FILE).is_file():
        init(path, root, device, only)
    elif Path(Migration(root).state.source) != path.resolve():
        raise UsageError(f"{root} migrates {Migration(root).state.source}, and not {path}.")
    elif device or only:
        raise UsageError(f"{root} exists. To change its device or extensions, edit its JSON file.")
    if not Migration(root).calls():
        with suppress(Exit):  # An extension that was set aside comes up again at the end.
            record(command, folder=root)

    def take_step(**choice: Any) -> None:
        try:
            migrate_checks.next_step(folder=root, **choice)
        except Exit:
            history = Migration(root).state.steps
            if history and history[-1].verdict != "agrees":
                raise

    take_step(everything=True)
    for name in steps.offered_mends(Migration(root)):
        take_step(mends=[name])
    migrate_checks.export(accept=accept, folder=root)
