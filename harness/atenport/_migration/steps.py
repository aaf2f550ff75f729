"""Changes the working copy a step at a time, and checks it or a fork against the original."""

import fnmatch
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from atenport._base.errors import AtenportError, SetupError, UsageError
from atenport._base.names import Progress
from atenport._engine.cases.model import Case
from atenport._engine.recordings.header import Recording
from atenport._migration import parity, snapshots
from atenport._migration.extension.build import Adapt, build_tree
from atenport._migration.extension.model import Build
from atenport._migration.parity import Findings
from atenport._migration.scan.engine import rewrite, scan
from atenport._migration.scan.findings import ScanFinding
from atenport._migration.scan.rules import GROUPS
from atenport._migration.scan.tree import read_tree
from atenport._migration.scan.writing import write_changes
from atenport._migration.workspace import Migration
from atenport._report.model import Arguments

HAND_EDITS = "hand edits"


def pending_groups(workspace: Migration) -> list[str]:
    """Those that would change something if they were applied in order."""
    tree, pending = read_tree(workspace.work), []
    for group in GROUPS:
        if (done := rewrite(tree, [group])).changes:
            tree = done.tree
            pending.append(group)
    return pending


def left_to_a_person(workspace: Migration) -> list[ScanFinding]:
    """What still stops the tree building or running with plain torch, and no rewrite mends."""
    left = [f for f in scan(read_tree(workspace.work)) if f.breaks and not f.automatic]
    # A TH header goes by itself, once the rest is done.
    return [finding for finding in left if finding.rule != "th-header"] or left


def not_rewritten(workspace: Migration) -> list[str]:
    """The sources that cannot be read, or do not parse."""
    tree = read_tree(workspace.work)
    return sorted({*tree.unread, *(f.file for f in scan(tree) if f.rule == "unparsed")})


def take_hand_edits(workspace: Migration) -> bool:
    if edited := workspace.hand_edits():
        workspace.remember(None)
        workspace.add_step(HAND_EDITS)
    return bool(edited)


def apply_groups(workspace: Migration, groups: Sequence[str]) -> bool:
    if changes := rewrite(read_tree(workspace.work), groups).changes:
        workspace.remember(None)
        write_changes(workspace.work, changes)
        workspace.add_step(", ".join(group for group in GROUPS if group in groups))
    return bool(changes)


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


@dataclass
class Workbench:
    workspace: Migration
    progress: Progress
    on_built: Callable[[str, Build], None]
    scratch: Path
    sanitize: bool = False
    timed: bool = False
    replayed: Case | None = None  # Then it is the only case.

    def build(
        self,
        name: str,
        root: Path,
        plain: bool = False,
        narrowed: bool = True,
        adapt: Adapt | None = None,
    ) -> Build:
        state = self.workspace.state
        try:
            build = build_tree(
                root,
                compat=not plain,
                cuda=None if state.device is None else state.device == "cuda",
                only=state.only if narrowed else (),
                progress=partial(self.progress, f"building {name}"),
                adapt=adapt,
            )
        except AtenportError as error:
            how = " with plain torch" if plain else ""
            raise type(error)(f"Cannot build {name}{how}. {error}") from None
        self.on_built(name, build)
        return build

    def original(self) -> Build:
        return self.build("the original", self.workspace.pinned())

    def against(self, other: str, calls: list[Recording]) -> Findings:
        """`other` is a fork's folder, or names a callable."""
        if Path(other).is_dir():
            original, fork = self.original(), self._fork(Path(other))
            return self._compare(original, fork, "the fork", calls, other)
        if ":" not in other:
            raise UsageError(f"{other} is no folder. A callable is FILE.py:NAME or MODULE:NAME.")
        if len(entries := sorted({call.header.entry for call in calls})) > 1:
            raise UsageError(f"Say with --entry which one {other} stands for: {', '.join(entries)}")
        return self._compare(self.original(), other, other, calls, other)

    def _fork(self, root: Path) -> Build:
        try:
            return self.build("the fork", root, narrowed=False)
        except SetupError as with_headers:
            # A fork that defines its own THCCeilDiv may clash with the headers.
            try:
                return self.build("the fork", root, plain=True, narrowed=False)
            except SetupError as without:
                raise SetupError(f"{with_headers}\n{without}") from None

    def working_copy(
        self, calls: list[Recording], whole: bool = True, plain: bool = False
    ) -> tuple[Findings, Build]:
        """If `whole`, the calls are all there are, so the last step gets its verdict."""
        workspace, original = self.workspace, self.original()
        steps = workspace.state.steps
        checked = workspace.working_copy()
        edited = snapshots.changed(workspace.head(), checked)
        step = steps[-1] if steps and whole and not edited else None
        # As soon as it should need no help, it gets none.
        plain = plain or not any(finding.breaks for finding in scan(read_tree(workspace.work)))
        try:
            build = self.build("the working copy", workspace.work, plain)
            if lost := _lost_cuda(original, build):
                raise SetupError(f"The working copy builds {lost} without its CUDA sources.")
        except AtenportError:
            if step:
                step.verdict, step.plain = "no-build", plain
                workspace.save()
            raise
        outcome = self._compare(original, build, "the working copy", calls)
        if names := checked.keys() & snapshots.changed(checked, workspace.working_copy()):
            raise SetupError(f"{min(names)} changed while it was checked. Run the command again.")
        result = outcome.summary
        if step:
            step.plain = plain
            step.verdict = (
                "differs" if result.differs else "agrees" if result.agrees else "unchecked"
            )
            workspace.save()
        if whole and not edited:
            workspace.remember(result)
        return outcome, build

    def _compare(
        self,
        original: Build,
        other: Build | str,
        name: str,
        calls: list[Recording],
        against: str | None = None,
    ) -> Findings:
        workspace, state = self.workspace, self.workspace.state
        arguments = Arguments(
            command="migrate",
            workspace=str(workspace.root),
            implementation=name,
            against=against,
            timeout=state.timeout,
            sanitize=self.sanitize,
        )
        settings = parity.Settings(
            arguments,
            workspace.recordings,
            state.ulps,
            state.kept,
            tuple(state.only),
            self.timed,
            self.replayed,
        )
        progress = partial(self.progress, "checking")
        outcome = parity.check(original, other, calls, settings, self.scratch, progress)
        recorded = {call.header.entry for call in self.workspace.calls()}  # `calls` may be fewer.
        outcome.summary.unrecorded = sorted(outcome.natives - recorded)
        return outcome


def _lost_cuda(original: Build, build: Build) -> str | None:
    """With no GPU to run them, nothing else would notice."""
    if any(module.with_cuda for module in build.modules):
        return None
    return next((module.name for module in original.modules if module.with_cuda), None)


@contextmanager
def checker(
    workspace: Migration, progress: Progress, on_built: Callable[[str, Build], None]
) -> Iterator[Workbench]:
    with tempfile.TemporaryDirectory(prefix="atenport-") as scratch:
        yield Workbench(workspace, progress, on_built, Path(scratch))
