"""A migration's folder: the pinned original, a working copy, its history, and the recordings."""

import copy
import fnmatch
import itertools
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from filelock import FileLock, Timeout
from msgspec import Meta, Struct, field

from atenport._base.errors import UsageError
from atenport._base.files import make_private_folder, read_json, write_atomically, write_json
from atenport._base.names import Device
from atenport._engine.recordings.header import Recording, read_calls
from atenport._migration import snapshots
from atenport._migration.extension.build_copy import COMPILED_SUFFIXES
from atenport._migration.results import Summary
from atenport._migration.scan.tree import Tree, read_tree
from atenport._migration.snapshots import Snapshot
from atenport._migration.stable.facts import Target
from atenport._report.model import MIGRATION_FORMAT

FORMAT = "atenport-migration/1"
STATE_FILE = "migration.json"
Verdict = Literal["unchecked", "no-build", "differs", "agrees"]


class Step(Struct):
    title: str
    snapshot: str
    verdict: Verdict = "unchecked"
    plain: bool = False  # Built with torch alone.


class State(Struct, forbid_unknown_fields=True):
    format: str
    source: str
    original: str  # Its snapshot.
    device: Device | None = None
    only: list[str] = field(default_factory=list)
    ulps: Annotated[float, Meta(gt=0)] = 64.0
    timeout: Annotated[float, Meta(gt=0)] = 60.0
    unrecorded_seconds: Annotated[float, Meta(ge=0)] = 20.0  # For each entry point, on a CPU.
    kept: dict[str, str] = field(default_factory=dict)  # The original's faults, with reasons.
    steps: list[Step] = field(default_factory=list)
    target: Target = "aten"
    also_python: list[str] = field(default_factory=list)  # Each has another torch.
    apart: list[str] = field(default_factory=list)  # Folders that no step changes.


class Migration:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.original, self.work = self.root / "original", self.root / "work"
        self.recordings = self.root / "recordings"
        self.store = snapshots.Store(self.root / "history")
        self.state = read_json(self.root / STATE_FILE, {FORMAT: State})
        self._last_check = self.root / "last-check.json"
        self._as_given: Snapshot = {}

    def save(self) -> None:
        write_json(self.root / STATE_FILE, self.state)

    def calls(self) -> list[Recording]:
        return read_calls(self.recordings)

    def after(self, steps: int) -> Snapshot:
        if steps:
            return self.store.load(self.state.steps[steps - 1].snapshot)
        return self.store.load(self.state.original) | self._as_given

    def as_if_it_had(self, names: Iterable[str]) -> "Migration":
        """One whose original has these files of the last step, so that they count as unchanged."""
        view, head = copy.copy(self), self.head()
        view._as_given = {name: head[name] for name in names if name in head}
        return view

    def sources(self) -> Tree:
        """The part of the working copy that is being migrated."""
        tree, apart = read_tree(self.work), tuple(f"{folder}/" for folder in self.state.apart)
        for listed in (tree.files, tree.unread, tree.documents, tree.links, tree.aliases):
            for path in list(listed):
                if path.startswith(apart) or tree.aliases.get(path, "").startswith(apart):
                    del listed[path]
        return tree

    def head(self) -> Snapshot:
        return self.after(len(self.state.steps))

    def working_copy(self) -> Snapshot:
        if not self.work.exists():
            snapshots.restore(self.work, self.head())
        snapshot, left_out = snapshots.take(self.work)
        # It would pass for deleted: a patch would delete it, and a revert would overwrite it.
        if left_out and (spoilt := self.head().keys() & left_out):
            raise UsageError(
                f"{self.work / min(spoilt)} is no longer text of at most 8 MiB. "
                "Save it as UTF-8, or move it away."
            )
        return snapshot

    def hand_edits(self) -> list[str]:
        """The files that have changed since the last step."""
        return snapshots.changed(self.head(), self.working_copy())

    def pinned(self) -> Path:
        """The original, once it is known to be as it was."""
        if not self.original.exists():
            snapshots.restore(self.original, self.after(0))
        if names := snapshots.changed(self.after(0), snapshots.take(self.original)[0]):
            raise UsageError(
                f"The pinned original has been changed: {', '.join(names[:5])}. Edits belong in "
                f"{self.work}. Delete {self.original}, and it will be restored."
            )
        return self.original

    def add_step(self, title: str) -> None:
        self.state.steps.append(Step(title, self.store.save(self.working_copy())))
        self.save()

    def revert(self, steps: int) -> list[Path]:
        """Goes back to after that many steps. Returns where what was undone is kept."""
        target, present, kept = self.after(steps), self.working_copy(), []
        folders = (self.root / "reverted" / str(number) for number in itertools.count(1))
        folder = next(f for f in folders if not f.exists() and not f.with_suffix(".patch").exists())
        if undone := snapshots.diff(target, present):
            kept.append(folder.with_suffix(".patch"))
            write_atomically(kept[0], undone, private=True)
        if names := present.keys() & snapshots.unpatchable(target, present):
            kept.append(folder)
            snapshots.restore(folder, {name: present[name] for name in names})
        snapshots.restore(self.work, target)
        del self.state.steps[steps:]
        self.save()
        self.remember(None)
        return kept

    def keep(self, patterns: Sequence[str], reason: str) -> list[str]:
        """Declares faults that the last check found in the original too. Returns their ids."""
        if not reason.strip():
            raise UsageError("Say with --reason why the fault may stay.")
        result = self.last_check()
        shared = sorted({f.id for f in result.findings if f.standing == "shared"} if result else ())
        names: list[str] = []
        for pattern in patterns:
            if not (found := fnmatch.filter(shared, pattern)):
                advice = "" if result else " Run: atenport migrate check"
                known = f" It found: {', '.join(shared)}" if shared else advice
                raise UsageError(
                    f"The last check found no fault {pattern!r} that the original shares.{known}"
                )
            names += found
        self.state.kept |= dict.fromkeys(names, reason)
        self.save()
        return sorted(set(names))

    def forget_verdict(self) -> None:
        """The last step has not been checked with calls that were recorded after it."""
        if self.state.steps:
            self.state.steps[-1].verdict = "unchecked"
            self.save()
        self.remember(None)

    def retarget(self, target: Target) -> None:
        """The steps that were taken stay."""
        if target != self.state.target:
            self.state.target = target
            self.save()
            self.remember(None)

    def last_check(self) -> Summary | None:
        """Of the last step, with today's recordings."""
        if not self._last_check.exists():
            return None
        return read_json(self._last_check, {MIGRATION_FORMAT: Summary})

    def remember(self, result: Summary | None) -> None:
        if result:
            write_json(self._last_check, result, private=True)
        else:
            self._last_check.unlink(missing_ok=True)


def create(
    source: Path, root: Path, device: Device | None, only: list[str], target: Target = "aten"
) -> list[str]:
    """Returns the files that were not copied."""
    source, root = source.resolve(), root.resolve()
    if root.is_relative_to(source):
        raise UsageError(
            f"{root} is inside {source}, which is never changed. Choose another place."
        )
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise UsageError(f"{root} is in the way. Choose another folder with --workspace.")
    snapshot, left_out = snapshots.take(source)
    has_sources = any(name.endswith(COMPILED_SUFFIXES) for name in snapshot)
    scripts = (file.content for name, file in snapshot.items() if name.endswith(".py"))
    if not (has_sources or any(b"load_inline" in script for script in scripts)):
        raise UsageError(f"{source} has no C, C++ or CUDA source.")
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent, prefix=".migration-") as folder:
        staged = Path(folder) / "workspace"
        digest = snapshots.Store(staged / "history").save(snapshot)
        for name in ("original", "work"):
            snapshots.restore(staged / name, snapshot)
        state = State(FORMAT, str(source), digest, device, only, target=target)
        write_json(staged / STATE_FILE, state)
        _make_private(root)  # It may be the current folder, which must not be replaced.
        for name in ("history", "original", "work", STATE_FILE):
            shutil.move(staged / name, root / name)
    return left_out


def _make_private(root: Path) -> None:
    """Whatever kept others from the user's files, such as a folder above them, is left behind."""
    try:
        make_private_folder(root)
    except OSError as error:
        raise UsageError(f"Cannot make {root} private: {error.strerror}") from None


def default_folder(source: Path) -> Path:
    """Beside the source, where it is found from the source and from the folder that holds both."""
    source = source.resolve()
    return source.parent / f"{source.name}-migration"


def find(folder: Path | None) -> Path:
    if folder:
        if not (folder / STATE_FILE).is_file():
            raise UsageError(f"{folder} is no migration workspace: it has no {STATE_FILE}.")
        return folder
    here = Path.cwd()
    for place in (here, *here.parents):
        for root in (place, default_folder(place)):
            if (root / STATE_FILE).is_file():
                return root
    below = sorted(file.parent for file in here.glob(f"*/{STATE_FILE}"))
    if len(below) == 1:
        return below[0]
    problem = "There are several migrations here" if below else "There is no migration here"
    raise UsageError(f"{problem}. Name one with --workspace, or run: atenport migrate init PATH")


@contextmanager
def locked(folder: Path | None) -> Iterator[Migration]:
    root = find(folder)
    _make_private(root)
    lock = FileLock(root / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UsageError(f"Another atenport command is using {root}.") from None
    try:
        yield Migration(root)
    finally:
        lock.release()
