from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from atenport._base.errors import SetupError
from atenport._base.files import write_json
from atenport._base.text import printable
from atenport._report.terminal import new_console, say

if TYPE_CHECKING:
    from atenport._migration.scan.tree import Tree

Sources = Annotated[
    Path, typer.Argument(metavar="PATH", help="An extension's folder, or one file.")
]


class TargetChoice(StrEnum):
    aten = "aten"
    stable = "stable"


TARGET_HELP = "Today's ATen, or onward to torch's stable ABI."
Aim = Annotated[TargetChoice, typer.Option("--target", help=TARGET_HELP)]


class MendChoice(StrEnum):
    contiguous = "contiguous"
    streams = "streams"
    guards = "guards"
    errors = "errors"


Mends = Annotated[
    list[MendChoice] | None,
    typer.Option("--mend", help="Mend this hazard, in place of rewriting; repeat for more."),
]


def scan(
    path: Sources,
    json_file: Annotated[
        Path | None, typer.Option("--json", metavar="FILE", help="Write the findings here too.")
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="List every use of what is merely deprecated.")
    ] = False,
    target: Aim = TargetChoice.aten,
) -> None:
    """Find legacy API in an extension's sources. Nothing of it is built or run."""
    from msgspec.structs import replace

    from atenport._migration.inventory import show_extensions
    from atenport._migration.scan.extensions import declared_extensions
    from atenport._migration.scan.findings import ScanFile, Skipped
    from atenport._migration.scan.terminal import counted, show_skipped
    from atenport._migration.scan.tree import read_tree
    from atenport._migration.scan.writing import shareable_mode
    from atenport._migration.stable import engine
    from atenport._migration.stable.terminal import show_findings

    tree = read_tree(path)
    findings = engine.scan(tree, target.value)
    console = new_console()
    # What is merely deprecated can outnumber real errors ten to one, and must not bury them.
    show_findings(
        console, findings, examples=False, abridged=() if every else ["deprecated"], whole="--all"
    )
    say(console, "")
    show_extensions(console, declared_extensions(tree))
    show_skipped(console, tree)
    others = f" ({tree.other_files} others are not sources)" if tree.other_files else ""
    summary = f"{counted(len(findings), 'finding')} in {counted(len(tree.files), 'file')}{others}."
    if findings:
        automatic = sum(finding.automatic for finding in findings)
        command = "atenport rewrite" + " --target stable" * (target == "stable")
        summary += f" `{command}` mends {automatic}, and has worked examples for the rest."
    say(console, summary, "bold" if findings or tree.unread or not tree.files else "bold green")
    if json_file:
        # JSON cannot hold a file name that is not valid Unicode.
        listed = [
            replace(f, file=printable(f.file), message=printable(f.message)) for f in findings
        ]
        skipped = [Skipped(printable(name), why) for name, why in tree.skipped.items()]
        quoted = [tree.root / name for name in {finding.file for finding in findings}]
        private = shareable_mode(json_file.absolute(), [tree.root, *quoted]) != 0o666
        record = ScanFile(files_read=len(tree.files), skipped=skipped, findings=listed)
        write_json(json_file, record, private)
    finish(console, tree, is_failure=bool(findings))


def finish(console: Console, tree: "Tree", is_failure: bool, unparsed: int = 0) -> None:
    """Status 0 says that every source was looked at."""
    if missed := len(tree.unread) + unparsed:
        say(console, f"Incomplete: {missed} of the sources could not be read.", "bold red")
    elif not tree.files:
        say(console, f"{tree.root} has no C, C++, CUDA, Python or build file.", "bold red")
    is_incomplete = missed or not tree.files
    raise typer.Exit(1 if is_failure else SetupError.exit_status if is_incomplete else 0)
