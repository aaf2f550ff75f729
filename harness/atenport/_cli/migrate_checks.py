"""The commands of `migrate` that build and check."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from atenport._base.errors import SetupError, UsageError
from atenport._cli import options, output
from atenport._cli.runner import run
from atenport._cli.scan import Mends
from atenport._container.job import MigrationJob
from atenport._migration import snapshots, terminal, workspace
from atenport._migration.results import Checked
from atenport._migration.stable.facts import Learnt
from atenport._migration.stable.terminal import show_way_ahead
from atenport._migration.workspace import Migration
from atenport._report.model import Arguments
from atenport._report.terminal import new_console, say

Accepted = Annotated[
    list[str] | None,
    Option(
        metavar="cuda|FILE[:FUNCTION]",
        help="Export this changed code though nothing ran it; repeat for more. * matches.",
    ),
]
AlsoPython = Annotated[
    list[str] | None,
    Option(
        metavar="PATH|VERSION",
        help="Run the stable binary under this Python's torch too, or install that version of "
        "torch. The workspace remembers it. Repeat for more.",
    ),
]


def finish(migration: Migration, checked: Checked, files: output.Files) -> int:
    """Shows a check, writes its files, and returns its exit status."""
    summary, kept = checked.summary, migration.state.kept
    if not (summary and summary.run):
        raise SetupError(checked.no_build)
    terminal.show_builds(new_console(), checked, patch_of="the fork")
    output.finish(summary.run, files, summary, partial(terminal.show_result, summary, kept))
    if summary.unrecorded:
        from atenport._migration.stubs import write_stub

        stub = shlex.quote(str(write_stub(migration, summary.unrecorded)))
        output.line(
            f"For those with no call, fill in and run: atenport migrate record --generator {stub}"
        )
    return summary.exit_status(kept) or SetupError.exit_status * bool(checked.set_aside)


def _remember_pythons(migration: Migration, given: list[str] | None) -> None:
    from atenport._migration.stable.proof.other_torch import find_python

    if given:
        migration.state.also_python = list(dict.fromkeys(map(find_python, given)))
        migration.save()


def _unproven(checked: Checked, also_python: list[str] | None) -> int:
    """The exit status if a second torch was asked for, and the binary cannot serve one."""
    proof = checked.summary and checked.summary.proof
    if not (also_python and proof and proof.symbols):
        return 0
    output.line("NOT RUN under another torch, as the binary is not stable yet.", "yellow")
    return SetupError.exit_status


def _is_short_of_stable(migration: Migration, checked: Checked) -> bool:
    from atenport._migration import steps
    from atenport._migration.stable.rules import STABLE_GROUPS

    proof = migration.state.target == "stable" and checked.summary and checked.summary.proof
    return bool(proof and (proof.symbols or STABLE_GROUPS.keys() & steps.pending_groups(migration)))


def _learn(migration: Migration) -> list[Learnt]:
    from atenport._migration.workbench import workbench

    with output.progress() as progress, workbench(migration, progress) as bench:
        return bench.learn()


def _from_anywhere(against: str) -> str:
    """A replay may be run in another folder."""
    source, _, name = against.rpartition(":")
    if Path(against).is_dir():
        return str(Path(against).resolve())
    return f"{Path(source).absolute()}:{name}" if source.endswith(".py") else against


def next_step(
    groups: Annotated[
        list[str] | None, Option("--group", help="Apply this group of rewrites; repeat for more.")
    ] = None,
    everything: Annotated[
        bool, Option("--all", help="Apply every remaining group, as one step.")
    ] = False,
    mends: Mends = None,
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
    out: options.ReportFolder = None,
    sanitize: options.Sanitize = False,
    runner: options.LocalRunner = None,
    gpus: options.GpuNames = None,
    also_python: AlsoPython = None,
    folder: options.MigrationFolder = None,
) -> None:
    """Take your hand edits, or else apply one group of rewrites. Then rebuild, and check parity."""
    from atenport._migration import steps
    from atenport._migration.scan.rules import GROUPS

    files = output.Files(json_file, junit_file, folder=out)
    with workspace.locked(folder) as migration:
        known = steps.all_groups(migration)
        if unknown := [group for group in groups or () if group not in known]:
            raise UsageError(f"There is no group {unknown[0]!r}. There are: {', '.join(known)}")
        job = MigrationJob(Arguments(workspace=str(migration.root), sanitize=sanitize))
        job.prepare()  # Before a step is taken.
        _remember_pythons(migration, also_python)
        history = migration.state.steps
        done, before = len(history), migration.last_check()
        if mends and (groups or everything or GROUPS.keys() & steps.pending_groups(migration)):
            raise UsageError("A mend is a step of its own, once the rewrites are done.")
        steps.take_hand_edits(migration)
        settled = not history or history[-1].verdict == "agrees"
        is_mending = bool(mends) and steps.apply_mends(migration, list(mends or ()))
        if not mends and (groups or everything or settled):
            pending = steps.pending_groups(migration)
            chosen = pending if everything else groups or pending[:1]
            steps.apply_groups(migration, chosen, partial(_learn, migration))
        for number, step in enumerate(history[done:], done + 1):
            about = f": {known[step.title].summary}" if step.title in known else ""
            output.line(f"Step {number}, {step.title}{about}", "bold")
            diff = snapshots.diff(migration.after(number - 1), migration.after(number))
            terminal.show_diff(new_console(), diff.decode(errors="backslashreplace"))
        if len(history) == done:
            why = "" if settled else f" Step {done} has to agree before the next is taken."
            output.line(f"Nothing was changed.{why} Checking again.")
        checked = run(job, runner, gpus)
        steps.settle_step(migration, checked)
        if checked.no_build and history:
            say(new_console(stderr=True), f"error: {checked.no_build}", "red")
            show_way_ahead(new_console(), migration)
            raise Exit(SetupError.exit_status)
        exit_status = finish(migration, checked, files) or _unproven(checked, also_python)
        if is_mending and checked.summary:
            terminal.show_mended(new_console(), checked.summary, before)
        if unread := steps.not_rewritten(migration):
            output.line(
                f"NOT REWRITTEN, as they cannot be read or parsed: {terminal.first_few(unread)}",
                "yellow",
            )
        show_way_ahead(new_console(), migration)
    raise Exit(exit_status or SetupError.exit_status * bool(unread))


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
    junit_file: options.JunitFile = None,
    out: options.ReportFolder = None,
    sanitize: options.Sanitize = False,
    runner: options.LocalRunner = None,
    gpus: options.GpuNames = None,
    also_python: AlsoPython = None,
    folder: options.MigrationFolder = None,
) -> None:
    """Check the working copy, a fork or a callable against the original, and time both."""
    from atenport._migration import steps

    files = output.Files(json_file, junit_file, folder=out)
    if against and also_python:
        raise UsageError("--also-python runs the working copy, so it cannot go with --against.")
    with workspace.locked(folder) as migration:
        _remember_pythons(migration, also_python)
        arguments = Arguments(
            workspace=str(migration.root),
            ops=entries or [],
            against=against and _from_anywhere(against),
            sanitize=sanitize,
        )
        checked = run(MigrationJob(arguments, timed=True), runner, gpus)
        if not (against or entries):
            steps.settle_step(migration, checked)
    raise Exit(finish(migration, checked, files) or _unproven(checked, also_python))


def export(
    out: Annotated[
        Path | None, Option(file_okay=False, help="The folder to write. Default: export/.")
    ] = None,
    accept: Accepted = None,
    force: Annotated[
        bool, Option("--force", help="Export despite findings. The test leaves those calls out.")
    ] = False,
    also_python: AlsoPython = None,
    folder: options.MigrationFolder = None,
) -> None:
    """Check the working copy with plain torch, and write it as a patch and a pytest file."""
    from atenport._migration import export, steps
    from atenport._migration.destination import PATCH, Destination
    from atenport._migration.stable.headers import is_library
    from atenport._migration.unrun.find import find_gaps
    from atenport._migration.workbench import workbench

    with workspace.locked(folder) as migration:
        destination = Destination(migration, out or migration.root / "export")
        calls, patch = steps.select(migration.calls(), ()), export.patch(migration)
        _remember_pythons(migration, also_python)
        steps.take_hand_edits(migration)
        with output.progress() as progress, workbench(migration, progress) as bench:
            try:
                outcome, build = bench.working_copy(calls, plain=True)
            finally:
                steps.settle_step(migration, bench.checked)
            exit_status = outcome.summary.exit_status(migration.state.kept)
            is_short = _is_short_of_stable(migration, bench.checked)
            exit_status = exit_status or SetupError.exit_status * is_short
            exit_status = exit_status or _unproven(bench.checked, also_python)
            # Code behind a finding has not run either, and the finding says more about it.
            libraries = set(filter(is_library, steps.untouched_new_files(migration)))
            tracing = replace(bench, workspace=migration.as_if_it_had(libraries))
            gaps = [] if exit_status else find_gaps(tracing, outcome, build)
            gaps = [gap for gap in gaps if not any(map(gap.is_named_by, libraries))]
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
        finish(migration, bench.checked, output.Files())
        terminal.show_gaps(new_console(), gaps, stopping, accept or ())
        if is_short:
            output.line("It has not reached the stable ABI. Run: atenport migrate next", "yellow")
        if not writes:
            way_out = "" if stopping else " --force exports it as it is."
            output.line(f"Nothing was exported.{way_out}", "bold red")
            raise Exit(exit_status)
        if not tests:
            output.line(
                "The test checks NOTHING: no agreed call has a name that it can import.", "yellow"
            )
            exit_status = exit_status or SetupError.exit_status
        if names := export.drifted(migration):
            output.line(f"Changed in your tree since init: {', '.join(names)}", "yellow")
        where = f"to {destination.folder}. In {destination.source}, run:"
        output.line(f"Wrote a patch and {tests} tests {where}", "bold")
        for command in (*destination.commands(), *export.build_commands(build)):
            output.line(f"  {command}")
        output.line(f"  pytest {destination.test}")
        for note in steps.stale_documents(migration):
            output.line(f"Out of date: {note.file}:{note.line}: {note.message}", "yellow")
    raise Exit(exit_status or SetupError.exit_status * bool(bench.checked.set_aside))
