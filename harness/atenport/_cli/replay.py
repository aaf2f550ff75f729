from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from typer import Argument, Exit, Option

from atenport._base.errors import UsageError
from atenport._base.files import read_json
from atenport._base.names import Device
from atenport._cli import migrate_checks, options, output
from atenport._cli.runner import run
from atenport._container.job import Job, MigrationJob
from atenport._engine.cases.model import Case
from atenport._engine.results import Finding, Row
from atenport._ports.generators import saved
from atenport._ports.manifest.workspace import Workspace
from atenport._report.merge import FORMATS, MigrationFile, result_in
from atenport._report.model import Arguments, Result
from atenport._report.terminal import new_console, say

_FORMATS: dict[str, type[Result | MigrationFile | saved.SavedCase]] = {
    **FORMATS,
    saved.FORMAT: saved.SavedCase,
}


def replay(
    file: Annotated[Path, Argument(help="A result file, or a saved regression case.")],
    finding: Annotated[
        str | None, Option(metavar="ID", help="Which finding. Default: the first.")
    ] = None,
    script: Annotated[
        bool, Option("--script", help="Print the finding's stand-alone script instead.")
    ] = False,
    save: Annotated[
        bool, Option("--save", help="Keep the case in the workspace as a regression case instead.")
    ] = False,
    device: options.Devices = None,
    candidate: options.Candidate = None,
    workspace: Annotated[
        Path | None,
        Option(help="The workspace, or the migration's folder. Default: the recorded one."),
    ] = None,
    runner: options.Runner = options.RunnerChoice.auto,
) -> None:
    """Run one recorded case again."""
    stored, recorded = read_json(file, _FORMATS), None
    if not isinstance(stored, saved.SavedCase):
        stored = result_in(stored, file)
        row, chosen = _choose(stored, finding, file)
        assert chosen.case
        case, title, name = chosen.case, chosen.title, row.op
        part = stored.part_of(row)  # A merged file can hold several candidates and machines.
        recorded = part.environment
        arguments = replace(part.arguments, devices=[row.device], shards=[1], shard_count=1)
        if script:
            print(chosen.script, end="")
            return
        if arguments.is_of_any_kernel:
            if save:
                raise UsageError("--save is for a workspace's op. Keep the --script as a test.")
            raise Exit(
                _replay_kernel(arguments, case, candidate, options.device_names(device), runner)
            )
        if arguments.is_migration:
            if save or device or candidate:
                raise UsageError("--save, --device and --candidate are not for a migration's case.")
            arguments.workspace = str(workspace.resolve()) if workspace else arguments.workspace
            arguments.sanitize &= row.device == "cuda"
            job = MigrationJob(arguments, only=case)
            checked = run(job, runner, recorded=recorded)
            raise Exit(migrate_checks.finish(job.migration, checked, output.Files()))
    elif script:
        raise UsageError("--script needs a result file. Replay the case first, to get one.")
    else:
        case, title, name = stored.case, stored.title, stored.case.op
        # A saved case lies in <workspace>/ported/<family>/regressions.
        family = file.resolve().parent.parent
        is_saved = (family / "op.yaml").exists()
        arguments = Arguments(workspace=str(family.parent.parent) if is_saved else None)
    arguments = replace(
        arguments,
        command="replay",
        ops=[name],
        dtypes=[],
        devices=options.device_names(device) or arguments.devices,
        candidate=candidate or arguments.candidate,
        workspace=str(workspace) if workspace else arguments.workspace,
    )
    space = Workspace(arguments.workspace)
    op = space.op(name)
    if op.family.has_spec == bool(case.recording):
        raise UsageError(
            f"{name} has gained or lost its spec.py since this case. Run parity again."
        )
    if op.family.has_spec:
        saved.require_fits_schema(op, case, file)
    elif save:
        raise UsageError("--save needs a spec.py. Keep the --script as a test.")
    if save:
        if space.is_installed:
            raise UsageError(
                "The bundled ops are part of the installed package. "
                "Pass --workspace to save elsewhere."
            )
        say(new_console(), f"Saved {saved.save(op, case, title)}")
        return
    if case.needs_gpu:
        arguments.devices = ["cuda"]
    result = run(Job(arguments, only=case), runner, recorded=recorded)
    raise Exit(output.finish(result))


def _replay_kernel(
    recorded: Arguments,
    case: Case,
    candidate: str | None,
    devices: list[Device],
    runner: options.RunnerChoice,
) -> int:
    arguments = replace(
        recorded, command="replay", ops=[case.op], devices=devices or recorded.devices
    )
    arguments.candidate = candidate or arguments.candidate
    if recorded.reference == recorded.candidate:
        arguments.reference = arguments.candidate
    return output.finish(run(Job(arguments, only=case), options.chosen_runner(runner, arguments)))


def _choose(result: Result, identity: str | None, file: Path) -> tuple[Row, Finding]:
    findings = {
        finding.id: (row, finding)
        for row in result.results
        for finding in row.findings
        if finding.case
    }
    if not findings:
        raise UsageError(f"{file} has no finding with a case to replay.")
    if identity is not None and identity not in findings:
        raise UsageError(f"{file} has no finding {identity!r}. It has: {', '.join(findings)}.")
    return findings[identity or next(iter(findings))]
