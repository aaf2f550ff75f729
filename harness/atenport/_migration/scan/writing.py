"""Makes a rewrite's changes in place. Files keep their owners and permissions."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from atenport._base.errors import UsageError
from atenport._base.files import locked
from atenport._migration.scan import journal
from atenport._migration.scan.journal import Journal, Replacement, digest, digest_at, leads_out
from atenport._migration.scan.tree import FileChange


def write_changes(root: Path, changes: Sequence[FileChange]) -> None:
    """Makes all of the changes or none."""
    if not changes:
        return
    root = root.resolve()
    replacements = {each.path: each for change in changes for each in _replacements(change)}
    written = {change.new_path: change for change in changes if change.new_path}
    folders = sorted(
        {str(f) for name in written for f in PurePosixPath(name).parents if not (root / f).exists()}
    )
    try:
        with locked(root):
            for each in replacements.values():
                if problem := _obstacle(root, each):
                    raise UsageError(f"Nothing was written: {problem}.")
            with journal.replacing(root, Journal(list(replacements.values()), folders)):
                for folder in folders:
                    (root / folder).mkdir()
                    _adopt(root / folder, (root / folder).parent)
                for name, change in written.items():
                    _stage(root, change, replacements[name].beside(root, "new"))
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename or root}: {error.strerror}") from None


def shareable_mode(copy: Path, sources: Sequence[Path]) -> int:
    """The permissions that let nobody read `copy` who cannot read each of its sources."""
    mode, around = 0o666, set(copy.parents)
    group = next(path for path in (copy, *copy.parents) if path.exists()).stat().st_gid
    for path in {above for source in sources for above in (source, *source.parents)} - around:
        status = path.stat()
        needed = stat.S_IXOTH if stat.S_ISDIR(status.st_mode) else stat.S_IROTH
        if not status.st_mode & needed:
            group_may = status.st_gid == group and status.st_mode & needed << 3
            mode &= 0o660 if group_may else 0o600
        elif not status.st_mode & needed << 3:
            mode &= 0o600
    return mode


def _replacements(change: FileChange) -> Iterator[Replacement]:
    before, after = digest(change.before), digest(change.after)
    if change.old_path:
        stays = change.old_path == change.new_path
        yield Replacement(change.old_path, before, after if stays else None)
    if change.new_path and change.new_path != change.old_path:
        yield Replacement(change.new_path, None, after)


def _obstacle(root: Path, each: Replacement) -> str | None:
    path = root / each.path
    if leads_out(path.parent, root):
        return f"{path} leads out of {root}"
    if digest_at(path) != each.before:
        what = "changed while it was being rewritten" if each.before else "is in the way"
        return f"{path} {what}"
    for place in (path, next(folder for folder in path.parents if folder.exists())):
        # The bit counts too, since root may write to anything.
        if place.exists() and not (
            place.stat().st_mode & stat.S_IWUSR and os.access(place, os.W_OK)
        ):
            return f"{place} is read-only"
    return None


def _stage(root: Path, change: FileChange, staged: Path) -> None:
    """The file is private until it has its final owner."""
    sources = [root / name for name in change.made_from]
    if change.new_kind == "link":
        staged.symlink_to(os.fsdecode(change.after))
        _adopt(staged, staged.parent)
        return
    journal.append_privately(staged, change.after)
    if not change.old_path:
        _adopt(staged, sources[0] if sources else staged.parent)
        like = (sources[0] if sources else staged.parent).stat().st_mode
        staged.chmod(shareable_mode(staged, sources) & like | 0o600)
        return
    old = root / change.old_path
    try:
        os.chown(staged, old.stat().st_uid, old.stat().st_gid)
    except PermissionError:
        raise UsageError(
            f"Nothing was written: {old} would lose its owner or group. Run this as its owner."
        ) from None
    shutil.copystat(old, staged)  # With its access control list.
    os.utime(staged)


def _adopt(path: Path, model: Path) -> None:
    """What root adds to someone's tree is theirs."""
    if os.geteuid() == 0:
        os.chown(path, model.stat().st_uid, model.stat().st_gid, follow_symlinks=False)
