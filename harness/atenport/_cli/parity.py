import re
from enum import StrEnum
from typing import Annotated

from typer import Exit, Option

from atenport._cli import options, output
from atenport._errors import UsageError
from atenport._parity.run import run_parity
from atenport._results.model import Arguments


class LevelChoice(StrEnum):
    default = "default"
    full = "full"
    huge = "huge"


def parity(
    op: options.Ops = None,
    dtype: options.Dtypes = None,
    device: options.Devices = None,
    level: Annotated[
        LevelChoice, Option(help="full adds random cases; huge adds over 2^31 and 2^32 elements.")
    ] = LevelChoice.default,
    seed: Annotated[int, Option(help="The same seed gives the same cases anywhere.")] = 0,
    candidate: options.Candidate = None,
    implementation: options.ImplementationName = "ported",
    workspace: options.WorkspaceFolder = None,
    runner: options.Runner = options.RunnerChoice.auto,
    shard: Annotated[str, Option(metavar="I/N", help="Run the I-th of N shares, from 1.")] = "1/1",
    budget: Annotated[
        float,
        Option(
            min=0, max=1e6, help="Seconds of random cases for each op and device, at level full."
        ),
    ] = 20,
    timeout: Annotated[
        float, Option(min=0.1, max=1e6, help="Seconds after which a call counts as hung.")
    ] = 10,
    sanitize: Annotated[
        bool, Option("--sanitize", help="Run the CUDA cases under compute-sanitizer.")
    ] = False,
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
) -> None:
    """Build, check, and time briefly."""
    share = re.fullmatch(r"(\d{1,6})/(\d{1,6})", shard)
    if not share or not 1 <= int(share[1]) <= int(share[2]):
        raise UsageError(f"--shard is I/N with I from 1 to N, such as 2/4, not {shard!r}.")
    arguments = Arguments(
        workspace=str(workspace) if workspace else None,
        ops=op or [],
        devices=options.device_names(device),
        dtypes=dtype or [],
        candidate=candidate,
        implementation=implementation,
        level=level.value,
        seed=seed,
        budget=budget,
        timeout=timeout,
        sanitize=sanitize,
        shards=[int(share[1])],
        shard_count=int(share[2]),
    )
    with output.progress() as progress:
        result = run_parity(arguments, progress)
    raise Exit(output.finish(result, json_file, junit_file))
