"""Tells the user what is left of a migration, and which command comes next."""

import shlex

from rich.console import Console

from atenport._migration.workspace import Migration
from atenport._report.terminal import say


def show_way_ahead(console: Console, migration: Migration) -> None:
    from atenport._migration import steps
    from atenport._migration.scan.terminal import show_findings

    history, pending = migration.state.steps, steps.pending_groups(migration)
    left = steps.left_to_a_person(migration)
    edited = migration.hand_edits()
    verdict = "unchecked" if edited else history[-1].verdict if history else "agrees"
    if pending:
        say(console, f"Rewrites to come: {', '.join(pending)}.")
    if left and pending and verdict != "no-build":
        rules = ", ".join(dict.fromkeys(finding.rule for finding in left))
        say(
            console,
            f"{len(left)} place(s) need a person, and a step may not build until then: {rules}.",
        )
    elif left:
        why = ", and may be why it does not build" if verdict == "no-build" else ""
        say(console, f"These need a person{why}. In {migration.work}:", "bold")
        rest = shlex.join(["atenport", "scan", str(migration.work)])
        show_findings(console, left, abridged=("build", "run"), whole=f"`{rest}`")
    if not migration.calls() and _nothing_runs(migration):
        patch = shlex.join(["atenport", "rewrite", migration.state.source])
        say(console, "Nothing can run on this machine, so nothing can be recorded here.", "bold")
        say(console, f"Go on where it can. For a patch that nothing has checked, run: {patch}")
    elif not migration.calls():
        say(console, "Next: atenport migrate record -- python YOUR_SCRIPT.py", "bold")
    elif verdict in ("no-build", "differs"):
        say(
            console,
            f"Next: edit {migration.work} and run `atenport migrate next`, or revert.",
            "bold",
        )
    elif pending or verdict == "unchecked":
        say(console, "Next: atenport migrate next", "bold")
    elif mends := steps.offered_mends(migration):
        options = "".join(f" --mend {name}" for name in mends)
        say(console, f"Next: atenport migrate next{options}, or keep the faults.", "bold")
    elif left:
        say(console, "Next: edit them, and run `atenport migrate next`.", "bold")
    else:
        say(console, "Next: atenport migrate export", "bold")


def _nothing_runs(migration: Migration) -> bool:
    from atenport._migration.inventory import abilities
    from atenport._migration.scan.extensions import declared_extensions
    from atenport._migration.scan.tree import read_tree

    extensions, machine = declared_extensions(read_tree(migration.original)), abilities()
    return bool(extensions) and not any(map(machine.runs, extensions))
