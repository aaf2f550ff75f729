"""Progress while a command runs, and its files and exit status when it ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rich.progress

from atenport._files import new_result_file, write_atomically, write_json
from atenport._results.junit import junit
from atenport._results.model import Result
from atenport._results.terminal import new_console, say, show
from atenport._results.text import printable
from atenport._run import Progress

INTERRUPTED = 130


def tell(text: str) -> None:
    """A remark on how the run is going, as opposed to a part of its result."""
    say(new_console(stderr=True), text)


@contextmanager
def progress() -> Iterator[Progress]:
    console = new_console(stderr=True)
    if not console.is_terminal:
        yield (
            lambda stage, done, total, item: (
                say(console, f"{stage} {done}/{total} {item}") if item else None
            )
        )
        return
    columns = (
        rich.progress.TextColumn("{task.description}"),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.fields[item]}", markup=False),
    )
    with rich.progress.Progress(*columns, console=console, transient=True) as bars:
        tasks: dict[str, rich.progress.TaskID] = {}

        def update(stage: str, done: int, total: int, item: str) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, item="")
            bars.update(tasks[stage], completed=done, total=total, item=printable(item))

        yield update


def finish(result: Result, json_file: Path | None, junit_file: Path | None = None) -> int:
    """The result is always kept, because each finding's replay command reads it."""
    kept = new_result_file()
    path = (json_file or kept).absolute()
    console = new_console()
    show(console, result, path)
    try:
        write_json(path, result)
    except Exception:
        write_json(kept, result)
        say(console, f"Result file: {kept}")
        raise
    say(console, f"Result file: {path}", "dim")
    if junit_file:
        write_atomically(junit_file, junit(result, path))
    return INTERRUPTED if result.interrupted else result.exit_status
