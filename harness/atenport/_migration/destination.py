"""Puts an export in place, and says how to take it home. Neither overwrites a user's file."""

import hashlib
import itertools
import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from atenport._base.errors import UsageError
from atenport._base.files import make_private_folder, write_atomically
from atenport._migration import snapshots
from atenport._migration.scan.diff import apply_command
from atenport._migration.workspace import Migration

PATCH = "migration.patch"


class Destination:
    def __init__(self, workspace: Migration, folder: Path) -> None:
        self.folder, self._workspace = folder.absolute(), workspace
        self.source = Path(workspace.state.source)
        if any(folder.resolve().is_relative_to(t) for t in (workspace.work, workspace.original)):
            raise UsageError(f"{folder} is inside a tree that is being compared. Choose another.")
        self._is_home = folder.resolve() == self.source
        # A name proves nothing, so an earlier export's files are known by their hashes.
        self._ledger = workspace.root / "exported.txt"
        self._ours = set(self._ledger.read_text().split() if self._ledger.exists() else ())
        endings = (f"_{number}" if number > 1 else "" for number in itertools.count(1))
        pairs = ((f"test_parity{ending}.py", f"parity_calls{ending}") for ending in endings)
        self.test, self.data = next(pair for pair in pairs if all(map(self._is_free, pair)))
        self._check()

    def _is_free(self, name: str) -> bool:
        """In the repository, once it is patched."""
        there = self.source / name
        is_taken = os.path.lexists(there) and not (self._is_home and self._is_ours(there))
        return not is_taken and not os.path.lexists(self._workspace.work / name)

    def _is_ours(self, path: Path) -> bool:
        if path.is_symlink() or not os.access(path, os.R_OK):
            return False
        if path.is_dir():
            return all(each.is_file() and self._is_ours(each) for each in path.iterdir())
        return path.is_file() and _digest(path) in self._ours

    def _check(self) -> None:
        for path in (self.folder / name for name in (PATCH, self.test, self.data)):
            if os.path.lexists(path) and not self._is_ours(path):
                raise UsageError(
                    f"{path} is in the way, and is not as this migration exported it. "
                    "Move it, or choose another folder with --out."
                )

    def write(self, files: Mapping[str, bytes | Path]) -> None:
        """Replaces an earlier export."""
        self._check()  # Again, since the build took a while.
        self._ours |= set(map(_digest, files.values()))
        write_atomically(self._ledger, "\n".join(sorted(self._ours)).encode(), private=True)
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            make_private_folder(self.folder / self.data)
            for name, content in files.items():
                data = content.read_bytes() if isinstance(content, Path) else content
                write_atomically(self.folder / name, data, private=True)
            for path in (self.folder / self.data).iterdir():
                if f"{self.data}/{path.name}" not in files and self._is_ours(path):
                    path.unlink()
        except OSError as error:
            raise UsageError(f"Cannot write {error.filename}: {error.strerror}") from None

    def commands(self) -> Iterator[str]:
        """To be run in the repository."""
        touched = snapshots.changed(self._workspace.after(0), self._workspace.working_copy())
        if (self.folder / PATCH).stat().st_size:
            apply = shlex.join([*apply_command(self.source), str(self.folder / PATCH)])
            # Git writes each file anew, with the mode that the umask leaves.
            paths = [self.source / name for name in touched]
            paths += [p for path in paths for p in path.parents if self.source in p.parents]
            is_open = all(path.stat().st_mode & 0o044 == 0o044 for path in paths if path.exists())
            yield apply if is_open else f"(umask 077 && {apply})"
        if not self._is_home:
            yield shlex.join(
                ["cp", "-rn", *(str(self.folder / name) for name in (self.test, self.data)), "."]
            )


def _digest(content: bytes | Path) -> str:
    return hashlib.sha256(
        content.read_bytes() if isinstance(content, Path) else content
    ).hexdigest()
