from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from atenport._base.errors import SetupError
from atenport._cli import options, output
from atenport._ports.status.records import record
from atenport._report.merge import merge, missing_shards


def report(
    files: Annotated[
        list[Path],
        Argument(help="Result files: of parity, of its shards and of bench, or a migration's."),
    ],
    html_file: Annotated[
        Path | None, Option("--html", dir_okay=False, help="Write a self-contained page here.")
    ] = None,
    markdown_file: Annotated[
        Path | None,
        Option("--markdown", dir_okay=False, help="Write a pull request's before and after here."),
    ] = None,
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
) -> None:
    """Merge result files and render them."""
    targets = output.Files(json_file, junit_file, html_file, markdown_file, read=files)
    result = merge(files)
    output.finish(result, targets)
    if result.arguments.shard_count > 1:  # Only now is the whole run known.
        record(result)
    if (missing := missing_shards(result)) and result.verdict != "fail":
        raise SetupError(f"Shard {missing} of {result.arguments.shard_count} is missing.")
    raise Exit(result.exit_status)
