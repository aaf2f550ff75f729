"""Progress while a command runs, and its files and exit status when it ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from rich.console import Console

from atenport._base.errors import UsageError
from atenport._base.files import new_result_file, write_atomically, write_json
from atenport._ports.status.records import record
from atenport._report.junit import junit
from atenport._report.markdown import markdown
from atenport._report.model import Result
from atenport._report.progress import progress as progress
from atenport._report.terminal import new_console, say, show

INTERRUPTED = 130
_IN_A_FOLDER = _RESULT, _PAGE, _MARKDOWN = "result.json", "report.html", "report.md"


def line(text: str, style: str = "") -> None:
    say(new_console(), text, style)


def tell(text: str) -> None:
    """A remark on how the run is going, as opposed to a part of its result."""
    say(new_console(stderr=True), text)


@dataclass(frozen=True)
class Files:
    """Where a result is to go."""

    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None
    markdown: Path | None = None
    folder: Path | None = None  # For the result file, the page and the Markdown together.
    read: Sequence[Path] = ()  # Result files, which no rendering may replace.
    earlier: Path | None = None  # The run that this one is compared with. Nothing may replace it.

    def __post_init__(self) -> None:
        inside = [self.folder / name for name in _IN_A_FOLDER] if self.folder else []
        renderings = self.junit, self.html, self.markdown
        for path in filter(None, (self.json, *renderings, *inside)):
            if self.earlier and path.resolve() == self.earlier.resolve():
                raise UsageError(f"{path} is the run to compare with, so it cannot be replaced.")
        taken = {path.resolve() for path in (*self.read, self.json, *inside) if path}
        for path in filter(None, renderings):
            if path.resolve() in taken and (path.is_file() or not path.exists()):
                raise UsageError(f"{path} is named twice, so one file would replace the other.")
            taken.add(path.resolve())


def finish(
    result: Result,
    files: Files | None = None,
    stored: Struct | None = None,
    display: Callable[[Console, Path], None] | None = None,
) -> int:
    """Keeps the result, since each finding's replay command reads it, and shows it.

    A migration has its own file around the result, `stored`, and its own way to `display` it."""
    files, console = files or Files(), new_console()
    content, private = stored or result, result.arguments.is_migration

    def show_with(result_file: Path) -> None:
        if display:
            display(console, result_file)
        else:
            show(console, result, result_file)
        say(console, f"Result file: {result_file}", "dim")

    try:
        result_file = _keep(content, files, private)
    except UsageError:  # A mistyped path must not cost the run.
        show_with(_keep(content, Files(), private))
        raise
    try:
        _render(result, result_file, files)
    finally:
        show_with(result_file)
    if files.folder:
        say(new_console(), f"Report folder: {files.folder.absolute()}", "bold")
    return INTERRUPTED if result.interrupted else result.exit_status


def record_and_finish(result: Result, files: Files) -> int:
    """A failure must end an earlier pass even if its files cannot be written."""
    try:
        return finish(result, files)
    finally:
        record(result)


def _keep(content: Struct, files: Files, private: bool) -> Path:
    paths = [path for path in (files.json, files.folder and files.folder / _RESULT) if path]
    if not paths and len(files.read) == 1 and files.read[0].is_file():
        return files.read[0].absolute()
    paths = paths or [new_result_file()]
    for path in paths:
        write_json(path, content, private)
    return paths[0].absolute()


def _render(result: Result, result_file: Path, files: Files) -> None:
    private = result.arguments.is_migration  # Its scripts spell out the user's recorded data.
    if files.junit:
        write_atomically(files.junit, junit(result, result_file), private)
    if files.markdown:
        write_atomically(files.markdown, markdown(result).encode(), private)
    if files.html:
        from atenport._report.page.render import page

        # The page is passed around, and another clone has the same relative path.
        here = Path.cwd()
        named = result_file.relative_to(here) if result_file.is_relative_to(here) else result_file
        write_atomically(files.html, page(result, named).encode(), private)
    if folder := files.folder:
        inside = Files(html=folder / _PAGE, markdown=folder / _MARKDOWN)
        _render(result, (folder / _RESULT).absolute(), inside)
