from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from atenport._cli import options, output
from atenport._errors import SetupError
from atenport._results.merge import merge, missing_shards
from atenport._status.records import record


def report(
    files: Annotated[list[Path], Argument(help="Result files, such as the shards of one run.")],
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
) -> None:
    """Merge result files and show them."""
    result = merge(files)
    output.finish(result, json_file, junit_file)
    if result.arguments.shard_count > 1:  # Only now is the whole run known.
        record(result)
    if (missing := missing_shards(result)) and not result.findings:
        raise SetupError(
            f"Shard {', '.join(map(str, missing))} of {result.arguments.shard_count} is missing."
        )
    raise Exit(result.exit_status)
