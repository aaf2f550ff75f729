import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from atenport._base.errors import UsageError
from atenport._cli import options, output
from atenport._cli.runner import run
from atenport._container.job import Job
from atenport._ports.status.sources import stubs_behind
from atenport._report.merge import read_result
from atenport._report.model import Arguments
from atenport._report.reproduction import arguments_to_repeat, compare
from atenport._report.terminal import new_console, say

# What --reproduce takes from the file. Paths may be given again, as they differ between machines.
_RECORDED = "op dtype device level seed implementation shard budget timeout sanitize"
_RECORDED += " opinfo strict overload form time_limit"


class LevelChoice(StrEnum):
    default = "default"
    full = "full"
    huge = "huge"


def parity(
    context: Context,
    op: options.Ops = None,
    dtype: options.Dtypes = None,
    device: options.Devices = None,
    level: Annotated[
        LevelChoice, Option(help="full adds random cases; huge adds over 2^31 and 2^32 elements.")
    ] = LevelChoice.default,
    seed: Annotated[int, Option(help="The same seed gives the same cases anywhere.")] = 0,
    candidate: options.Candidate = None,
    reference: options.ReferenceName = None,
    examples: options.ExamplesName = None,
    implementation: options.ImplementationName = "ported",
    workspace: options.WorkspaceFolder = None,
    runner: options.Runner = options.RunnerChoice.auto,
    gpus: options.GpuNames = None,
    shard: Annotated[str, Option(metavar="I/N", help="Run the I-th of N shares, from 1.")] = "1/1",
    budget: Annotated[
        float,
        Option(
            min=0, max=1e6, help="Seconds of random cases for each op and device, at level full."
        ),
    ] = 20,
    timeout: Annotated[
        float | None,
        Option(
            min=0.1, max=1e6, help="Seconds until a call counts as hung: 10, or 30 with examples."
        ),
    ] = None,
    opinfo: Annotated[
        bool, Option("--opinfo", help="Check torch against itself, on every op of its OpInfo.")
    ] = False,
    strict: Annotated[
        bool,
        Option("--strict", help="Any refusal of a call that the reference serves is a finding."),
    ] = False,
    where: Annotated[
        str | None,
        Option(metavar="FILE.py:NAME", help="Keep to the calls whose arguments this is true of."),
    ] = None,
    overload: Annotated[
        list[str] | None, Option(help="Keep to this overload, such as mul.Tensor; repeat for more.")
    ] = None,
    form: Annotated[
        list[str] | None, Option(help="Keep to functional, in-place or out; repeat for more.")
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop each op and device after so long.")
    ] = None,
    sanitize: options.Sanitize = False,
    reproduce: Annotated[
        Path | None,
        Option(metavar="RESULT.json", help="Repeat that run, and compare verdicts and digests."),
    ] = None,
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
    folder: options.ReportFolder = None,
) -> None:
    """Check ports, or a kernel of your own, and time each briefly."""
    share = re.fullmatch(r"(\d{1,6})/(\d{1,6})", shard)
    if not share or not 1 <= int(share[1]) <= int(share[2]):
        raise UsageError(f"--shard is I/N with I from 1 to N, such as 2/4, not {shard!r}.")
    arguments = Arguments(
        workspace=options.chosen_workspace(workspace),
        ops=op or [],
        devices=options.device_names(device),
        dtypes=dtype or [],
        candidate=candidate,
        reference=reference,
        examples=examples,
        implementation=implementation,
        level=level.value,
        seed=seed,
        budget=budget,
        opinfo=opinfo,
        strict=strict,
        where=where,
        overloads=overload or [],
        forms=form or [],
        time_limit=time_limit,
        sanitize=sanitize,
        shards=[int(share[1])],
        shard_count=int(share[2]),
    )
    arguments.timeout = timeout or arguments.usual_timeout
    files = output.Files(json_file, junit_file, folder=folder, earlier=reproduce)
    recorded = read_result(reproduce) if reproduce else None
    if reproduce and recorded:
        _refuse_recorded_options(context)
        arguments = arguments_to_repeat(recorded, reproduce)
        if candidate and not arguments.candidate:
            raise UsageError(f"{reproduce} is from a run with no candidate.")
        for name, given in (
            ("candidate", candidate),
            ("reference", reference),
            ("examples", examples),
            ("where", where),
        ):
            setattr(arguments, name, given or getattr(arguments, name))
        arguments.workspace = str(workspace) if workspace else arguments.workspace
    result = run(
        Job(arguments),
        options.chosen_runner(runner, arguments),
        gpus,
        recorded.environment if recorded else None,
    )
    if recorded and not result.interrupted:
        result.comparisons.append(compare(recorded, result))
    status = output.record_and_finish(result, files)
    for line in stubs_behind(result):
        say(new_console(), line, "yellow")
    raise Exit(status)


def _refuse_recorded_options(context: Context) -> None:
    for name in _RECORDED.split():
        if (source := context.get_parameter_source(name)) and source.name != "DEFAULT":
            raise UsageError(
                f"--reproduce takes --{name.replace('_', '-')} from the file, so leave it out."
            )
