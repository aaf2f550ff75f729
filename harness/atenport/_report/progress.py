"""Shows how far a run has come, on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress

from atenport._base.names import Progress
from atenport._base.text import printable
from atenport._report.terminal import new_console, say


@contextmanager
def progress(logs: bool = True) -> Iterator[Progress]:
    """Where no bar can be drawn, it `logs` a line for each step."""
    console = new_console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield (
            lambda stage, done, total, item: (
                say(console, f"{stage} {done}/{total} {item}") if item and logs else None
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
