import shlex
import sys
from typing import Annotated

import typer

from atenport._base.text import printable
from atenport._cli.scan import Aim, Mends, Sources, TargetChoice, finish
from atenport._report.terminal import new_console, say


def rewrite(
    path: Sources,
    write: Annotated[bool, typer.Option("--write", help="Change the files.")] = False,
    target: Aim = TargetChoice.aten,
    mends: Mends = None,
) -> None:
    """Print a diff of every mechanical change, and list what needs a person."""
    from atenport._migration.scan.diff import apply_command, unified_diff
    from atenport._migration.scan.terminal import counted, show_skipped
    from atenport._migration.scan.tree import read_tree
    from atenport._migration.scan.writing import write_changes
    from atenport._migration.stable import engine
    from atenport._migration.stable.terminal import show_findings

    tree = read_tree(path)
    if mends:
        mended = engine.mend(tree, list(mends))
        found = engine.scan(mended.tree, "aten")
        changes, left = mended.changes, [each for each in found if not each.automatic]
    else:
        changes, left = engine.changes_and_left(tree, target.value)
    notes = new_console(stderr=True)  # Standard output is a patch, and nothing else.
    if write:
        write_changes(tree.root, changes)
        for change in changes:
            say(notes, change.summary)
    else:
        diff = unified_diff(changes)
        if sys.stdout.isatty():
            diff = printable(diff.decode(errors="replace").replace("\r\n", "\n")).encode()
        sys.stdout.buffer.write(diff)
        sys.stdout.flush()
    show_findings(notes, left)
    say(notes, "")
    show_skipped(notes, tree)
    files = counted(len(changes), "file")
    apply = shlex.join(apply_command(tree.root))
    done = f"Changed {files}." if write else f"--write, or `{apply}` there, would change {files}."
    breaking = sum(finding.breaks for finding in left)
    rest = f"Left for a person: {breaking} that break, {len(left) - breaking} to look at."
    say(notes, f"{done if changes else 'Nothing to rewrite.'} {rest}", "bold")
    unparsed = {finding.file for finding in left if finding.rule == "unparsed"}
    finish(notes, tree, is_failure=bool(breaking), unparsed=len(unparsed))
