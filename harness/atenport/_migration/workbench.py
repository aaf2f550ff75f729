"""Builds two sides of a migration and compares them. It gives no step a verdict."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from atenport._base.errors import AtenportError, SetupError, UsageError
from atenport._base.names import Progress
from atenport._engine.cases.model import Case
from atenport._engine.recordings.header import Recording
from atenport._engine.results import Row
from atenport._migration import parity, snapshots
from atenport._migration.extension.build import Adapt, SetAside, build_tree
from atenport._migration.extension.model import Build
from atenport._migration.parity import Findings
from atenport._migration.results import Checked
from atenport._migration.stable.engine import scan
from atenport._migration.stable.facts import Learnt
from atenport._migration.stable.proof import prove
from atenport._migration.workspace import Migration
from atenport._report.model import Arguments


@dataclass
class Workbench:
    workspace: Migration
    progress: Progress
    scratch: Path
    asked: Arguments = field(default_factory=Arguments)  # Its devices, and --sanitize.
    timed: bool = False
    replayed: Case | None = None  # Then it is the only case.
    checked: Checked = field(default_factory=Checked)

    def build(
        self,
        name: str,
        root: Path,
        plain: bool = False,
        narrowed: bool = True,
        adapt: Adapt | None = None,
    ) -> Build:
        state, original = self.workspace.state, self.checked.builds.get("the original")
        # Only the original's own failures are set aside. A step must not break an extension.
        set_aside: SetAside = "failing" if root == self.workspace.original else ()
        if original and root == self.workspace.work:
            set_aside = original.set_aside
        try:
            build = build_tree(
                root,
                compat=not plain,
                cuda=None if state.device is None else state.device == "cuda",
                only=state.only if narrowed else (),
                progress=partial(self.progress, f"building {name}"),
                adapt=adapt,
                set_aside=set_aside,
            )
        except AtenportError as error:
            how = " with plain torch" if plain else ""
            raise type(error)(f"Cannot build {name}{how}. {error}") from None
        self.checked.builds[name] = build
        return build

    def original(self) -> Build:
        return self.build("the original", self.workspace.pinned())

    def learn(self) -> list[Learnt]:
        """What the original's native functions write and return."""
        original, workspace = self.original(), self.workspace
        self.progress("varying the recorded calls", 0, 1, "")
        return prove.learn(original, workspace.calls(), workspace.state.timeout)

    def against(self, other: str, calls: list[Recording]) -> Findings:
        """`other` is a fork's folder, or names a callable."""
        if Path(other).is_dir():
            original, fork = self.original(), self._fork(Path(other))
            return self._compare(original, fork, "the fork", calls, other)
        if ":" not in other:
            raise UsageError(f"{other} is no folder. A callable is FILE.py:NAME or MODULE:NAME.")
        if len(entries := sorted({call.header.entry for call in calls})) > 1:
            raise UsageError(f"Say with --entry which one {other} stands for: {', '.join(entries)}")
        return self._compare(self.original(), other, Path(other).name, calls, other)

    def _fork(self, root: Path) -> Build:
        try:
            return self.build("the fork", root, narrowed=False)
        except SetupError as with_headers:
            # A fork that defines its own THCCeilDiv may clash with the headers.
            try:
                return self.build("the fork", root, plain=True, narrowed=False)
            except SetupError as without:
                raise SetupError(f"{with_headers}\n{without}") from None

    def working_copy(self, calls: list[Recording], plain: bool = False) -> tuple[Findings, Build]:
        workspace, original = self.workspace, self.original()
        before = workspace.working_copy()
        # As soon as it should need no help, it gets none.
        plain = plain or not any(f.breaks for f in scan(workspace.sources(), "aten"))
        self.checked.plain = plain
        try:
            build = self.build("the working copy", workspace.work, plain)
            if lost := _lost_cuda(original, build):
                raise SetupError(f"The working copy builds {lost} without its CUDA sources.")
        except AtenportError as error:
            self.checked.no_build = str(error)
            raise
        outcome = self._compare(original, build, "the working copy", calls)
        if (
            workspace.state.target == "stable" or workspace.state.also_python
        ) and not self.replayed:
            self._prove(build, outcome)
        if names := before.keys() & snapshots.changed(before, workspace.working_copy()):
            self.checked.summary = None
            raise SetupError(f"{min(names)} changed while it was checked. Run the command again.")
        return outcome, build

    def _prove(self, build: Build, outcome: Findings) -> None:
        state, summary = self.workspace.state, outcome.summary
        is_due = not any(f.breaks for f in scan(self.workspace.sources(), "stable"))
        self.progress("proving it stable", 0, 1, "")
        proof = summary.proof = prove.prove(
            build, outcome, state.also_python, is_due, state.timeout
        )
        if summary.run and (problems := proof.faults + proof.missed):  # For the reports.
            summary.run.results.append(
                row := Row(op="stable ABI", device="cpu", reason=problems[0])
            )
            for problem in problems:
                row.miss(problem)

    def _compare(
        self,
        original: Build,
        other: Build | str,
        name: str,
        calls: list[Recording],
        against: str | None = None,
    ) -> Findings:
        workspace, state = self.workspace, self.workspace.state
        arguments = replace(
            self.asked,
            command="migrate",
            workspace=str(workspace.root),
            implementation=name,
            against=against,
            timeout=state.timeout,
        )
        settings = parity.Settings(
            arguments,
            workspace.recordings,
            state.ulps,
            state.unrecorded_seconds,
            state.kept,
            () if against else tuple(state.only),
            self.timed,
            self.replayed,
        )
        progress = partial(self.progress, "checking")
        outcome = parity.check(original, other, calls, settings, self.scratch, progress)
        summary = self.checked.summary = outcome.summary
        if summary.run and not self.replayed:
            recorded = {call.header.entry for call in workspace.calls()}  # `calls` may be fewer.
            summary.unrecorded = sorted(outcome.natives - recorded)
            summary.run.results += [
                Row(op=entry, device="cpu", reason="no call of it is recorded")
                for entry in summary.unrecorded
            ]
        return outcome


def _lost_cuda(original: Build, build: Build) -> str | None:
    """With no GPU to run them, nothing else would notice."""
    if any(module.with_cuda for module in build.modules):
        return None
    return next((module.name for module in original.modules if module.with_cuda), None)


@contextmanager
def workbench(workspace: Migration, progress: Progress) -> Iterator[Workbench]:
    with tempfile.TemporaryDirectory(prefix="atenport-") as scratch:
        yield Workbench(workspace, progress, Path(scratch))
