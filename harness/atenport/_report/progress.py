"""Shows how far a run has come, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress

from atenport._base.names import Progress
from atenport._base.text import printable
from atenport._report.terminal import new_console, say

_WORTH_SAYING = 10  # Seconds.


class TimeLeft:
    """Goes by each stage's pace since its first step ended, which may have waited for a build."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._starts: dict[str, tuple[float, int]] = {}

    def __call__(self, stage: str, done: int, total: int) -> str:
        now = self._clock()
        if done in (0, total):  # A stage may come round again.
            self._starts.pop(stage, None)
            return ""
        start, first = self._starts.setdefault(stage, (now, done))
        if done < first + 2:
            return ""
        seconds = (now - start) / (done - first) * (total - done)
        if seconds < _WORTH_SAYING:
            return ""
        amount = f"{seconds / 60:.0f} min" if seconds > 95 else f"{round(seconds, -1):.0f} s"
        return f"about {amount} left"


@contextmanager
def progress(logs: bool = True) -> Iterator[Progress]:
    """Where no bar can be drawn, it `logs` a line for each step."""
    console, time_left = new_console(stderr=True), TimeLeft()

    def log(stage: str, done: int, total: int, item: str) -> None:
        left = time_left(stage, done, total)
        if item and logs:
            say(console, f"{stage} {done}/{total} {item}{f' ({left})' if left else ''}")

    if not (console.is_terminal or console.is_jupyter):
        yield log
        return
    columns = (
        rich.progress.TextColumn("{task.description}"),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.fields[left]}"),
        rich.progress.TextColumn("{task.fields[item]}", markup=False),
    )
    with rich.progress.Progress(*columns, console=console, transient=True) as bars:
        tasks: dict[str, rich.progress.TaskID] = {}

        def update(stage: str, done: int, total: int, item: str) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, left="", item="")
            left = time_left(stage, done, total)
            bars.update(tasks[stage], completed=done, total=total, left=left, item=printable(item))

        yield update
