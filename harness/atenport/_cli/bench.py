from enum import StrEnum
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from typer import Exit, Option

from atenport._base.errors import UsageError
from atenport._base.text import printable
from atenport._cli import options, output
from atenport._cli.runner import run
from atenport._container.job import Job
from atenport._ports.bench.regressions import regressions
from atenport._report.merge import read_result
from atenport._report.model import Arguments, Comparison


class Extra(StrEnum):
    compile = "compile"


def bench(
    op: options.Ops = None,
    dtype: options.Dtypes = None,
    device: options.Devices = None,
    row: Annotated[
        list[str] | None, Option(help="Keep to rows with this name, form or size; repeat for more.")
    ] = None,
    extra: Annotated[Extra | None, Option("--with", help="Also time torch.compile.")] = None,
    candidate: options.Candidate = None,
    reference: options.ReferenceName = None,
    examples: options.ExamplesName = None,
    implementation: options.ImplementationName = "ported",
    workspace: options.WorkspaceFolder = None,
    runner: options.Runner = options.RunnerChoice.auto,
    gpus: options.GpuNames = None,
    seconds: Annotated[
        float, Option(min=0, max=600, help="Time for each row, beyond its first 11 rounds.")
    ] = 0.5,
    against: Annotated[
        Path | None, Option(metavar="OLD.json", help="Exit 1 if a row got slower.")
    ] = None,
    any_hardware: Annotated[
        bool, Option("--any-hardware", help="Let --against compare other hardware.")
    ] = False,
    json_file: options.JsonFile = None,
    folder: options.ReportFolder = None,
) -> None:
    """Time legacy, ported and built-in, or a kernel and its reference, interleaved."""
    files = output.Files(json_file, folder=folder, earlier=against)
    old = read_result(against) if against else None
    if old and old.arguments.command != "bench":
        raise UsageError(
            f"{against} is from `atenport {old.arguments.command}`, not from `atenport bench`."
        )
    arguments = Arguments(
        command="bench",
        workspace=options.chosen_workspace(workspace),
        ops=op or [],
        devices=options.device_names(device),
        dtypes=dtype or [],
        candidate=candidate,
        reference=reference,
        examples=examples,
        implementation=implementation,
        rows=row or [],
        seconds=seconds,
        with_compile=extra is not None,
    )
    arguments.timeout = arguments.usual_timeout
    hardware = replace(old, timings=[]) if old and not any_hardware else None
    result = run(
        Job(arguments, same_hardware_as=hardware), options.chosen_runner(runner, arguments), gpus
    )
    shared, slower = regressions(old, result) if old else (0, [])
    if shared:
        comparison = Comparison(
            details=[f"regression: {line}" for line in slower],
            conclusion=printable(f"{len(slower)} of {shared} rows are slower than in {against}."),
            verdict="fail" if slower else "pass",
        )
        result.comparisons.append(comparison)
    status = output.record_and_finish(result, files)
    if old and status == 0 and not shared:
        raise UsageError(f"{against} has none of these rows, so nothing was compared.")
    raise Exit(status)
