"""Changes the working copy a step at a time, and says what is left to change."""

import fnmatch
from collections.abc import Callable, Sequence

from atenport._base.errors import UsageError
from atenport._engine.recordings.header import Recording
from atenport._migration import snapshots
from atenport._migration.results import Checked
from atenport._migration.scan.findings import ScanFinding
from atenport._migration.scan.rules import MENDS, Group
from atenport._migration.scan.tree import FileChange
from atenport._migration.scan.writing import write_changes
from atenport._migration.stable.engine import groups_of, mend, rewrite, scan
from atenport._migration.stable.facts import Learnt
from atenport._migration.workspace import Migration

HAND_EDITS = "hand edits"
_MEND_OF = {"layout": "contiguous", "stream": "streams", "crash": "errors"}


def all_groups(workspace: Migration) -> dict[str, Group]:
    """The steps to the workspace's target, in order."""
    return groups_of(workspace.state.target)


def pending_groups(workspace: Migration) -> list[str]:
    """Those that would change something if they were applied in order."""
    tree, pending = workspace.sources(), []
    for group in all_groups(workspace):
        if (done := rewrite(tree, [group])).changes:
            tree = done.tree
            pending.append(group)
    return pending


def left_to_a_person(workspace: Migration) -> list[ScanFinding]:
    """What still stops the tree building or running with plain torch, and no rewrite mends."""
    found = scan(workspace.sources(), workspace.state.target)
    left = [finding for finding in found if finding.breaks and not finding.automatic]
    # A TH header goes by itself, once the rest is done.
    return [finding for finding in left if finding.rule != "th-header"] or left


def stale_documents(workspace: Migration) -> list[ScanFinding]:
    return [f for f in scan(workspace.sources(), "aten") if f.rule == "stale-document"]


def not_rewritten(workspace: Migration) -> list[str]:
    """The sources that cannot be read, or do not parse."""
    tree = workspace.sources()
    return sorted({*tree.unread, *(f.file for f in scan(tree, "aten") if f.rule == "unparsed")})


def take_hand_edits(workspace: Migration) -> bool:
    if edited := workspace.hand_edits():
        workspace.remember(None)
        workspace.add_step(HAND_EDITS)
    return bool(edited)


def apply_groups(
    workspace: Migration, groups: Sequence[str], learn: Callable[[], list[Learnt]] = list
) -> bool:
    """`learn` runs the original, for the step that needs to know what its functions do."""
    learnt = learn() if "register" in groups else []
    if changes := rewrite(workspace.sources(), groups, learnt).changes:
        workspace.remember(None)
        write_changes(workspace.work, changes)
        workspace.add_step(", ".join(group for group in all_groups(workspace) if group in groups))
    return bool(changes)


def _mended(workspace: Migration, mends: Sequence[str]) -> list[FileChange]:
    result = workspace.last_check()
    faults = result.undeclared(workspace.state.kept) if result else []
    wrong = {fault.entry.rpartition(".")[2] for fault in faults if fault.fault == "layout"}
    return mend(workspace.sources(), mends, wrong).changes


def apply_mends(workspace: Migration, mends: Sequence[str]) -> bool:
    if changes := _mended(workspace, mends):
        workspace.remember(None)
        write_changes(workspace.work, changes)
        workspace.add_step("mend " + ", ".join(name for name in MENDS if name in mends))
    return bool(changes)


def offered_mends(workspace: Migration) -> list[str]:
    """Those that have something to change, for a fault that the last check found and none kept."""
    result = workspace.last_check()
    faults = {fault.fault for fault in result.undeclared(workspace.state.kept)} if result else set()
    names = [name for fault, name in _MEND_OF.items() if fault in faults]
    return [name for name in names if _mended(workspace, [name])]


def untouched_new_files(workspace: Migration) -> set[str]:
    """Those that a rewrite made, and that nobody has edited since."""
    made: set[str] = set()
    for number, step in enumerate(workspace.state.steps):
        before, after = workspace.after(number), workspace.after(number + 1)
        if step.title == HAND_EDITS:
            made -= set(snapshots.changed(before, after))
        else:
            made |= after.keys() - before.keys()
    return made


def select(calls: list[Recording], patterns: Sequence[str]) -> list[Recording]:
    """A pattern may leave out the module's name."""

    def matches(call: Recording, pattern: str) -> bool:
        return any(fnmatch.fnmatchcase(call.header.entry, p) for p in (pattern, f"*.{pattern}"))

    if not calls:
        raise UsageError("Nothing is recorded yet. Run: atenport migrate record -- python SCRIPT")
    for pattern in patterns:
        if not any(matches(call, pattern) for call in calls):
            known = ", ".join(sorted({call.header.entry for call in calls}))
            raise UsageError(f"No recorded entry point matches {pattern!r}. There are: {known}")
    return [call for call in calls if not patterns or any(matches(call, p) for p in patterns)]


def settle_step(workspace: Migration, checked: Checked) -> None:
    """Gives the last step its verdict. The check was of the working copy, with every recording."""
    summary = checked.summary
    if not (summary or checked.no_build) or workspace.hand_edits():
        return
    for step in workspace.state.steps[-1:]:
        step.plain = checked.plain
        if summary is None:
            step.verdict = "no-build"
        elif summary.differs or (summary.proof and summary.proof.faults):
            step.verdict = "differs"
        else:
            step.verdict = "agrees" if summary.agrees else "unchecked"
        workspace.save()
    if summary:
        workspace.remember(summary)
