"""`rewrite --write` makes all of its changes or none, and keeps owners, permissions and links."""

import os
import shutil
import signal
import sys
from itertools import count

import pytest

from atenport._base.errors import UsageError
from atenport._migration.scan.engine import rewrite
from atenport._migration.scan.tree import FileChange, read_tree
from atenport._migration.scan.writing import write_changes
from scan_support import contents, write_tree
from support import ROOT

OLD, NEW = b"old\n", b"new\n"
FILES = {"edited.c": OLD, "src/renamed.c": OLD, "deleted.py": OLD}
CHANGES = [
    FileChange("edited.c", "edited.c", OLD, NEW),
    FileChange("src/renamed.c", "src/renamed.cpp", OLD, NEW),
    FileChange("deleted.py", None, OLD, b""),
    FileChange(None, "new/deep/created.py", b"", NEW, made_from=("deleted.py",)),
]
AFTER = dict.fromkeys(["edited.c", "src/renamed.cpp", "new/deep/created.py"], NEW)
SOURCES = "row_shift/src"


def state(root):
    folders = {str(path.relative_to(root)) for path in root.rglob("*") if path.is_dir()}
    return contents(root), folders


def write_until(root, stop, how):
    """In a child, which is stopped at its `stop`th use of a file. False if it had finished."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] != 0
    steps = count()

    def hook(event, _):
        if (event == "open" or event.startswith("os.")) and next(steps) == stop:
            if how == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise KeyboardInterrupt if how == "interrupt" else OSError(28, "No space left")

    try:
        sys.addaudithook(hook)
        write_changes(root, CHANGES)
    finally:
        os._exit(next(steps) > stop)


def half_written(tmp_path):
    for stop in count():
        root = write_tree(tmp_path / str(stop), FILES)
        assert write_until(root, stop, "kill")
        if (root / "src/renamed.cpp").exists():
            return root


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(ROOT / "examples/row_shift", tmp_path / "tree")


def convert(root):
    write_changes(root, rewrite(read_tree(root)).changes)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["kill", "interrupt", "error"])
def test_a_write_that_is_stopped_anywhere_ends_as_all_or_nothing(how, tmp_path):
    ends = [(FILES, {"src"}), (AFTER, {"src", "new", "new/deep"})]
    seen = set()
    for stop in count():
        root = write_tree(tmp_path / str(stop), FILES)
        for name in FILES:
            (root / name).chmod(0o600)
        if not write_until(root, stop, how):
            break
        assert not any(path.stat().st_mode & 0o077 for path in root.rglob("*") if path.is_file())
        assert how == "kill" or state(root) in ends
        read_tree([root, root / "src", tmp_path][stop % 3])
        seen.add(ends.index(state(root)))
    assert seen == {0, 1} and state(root) == ends[1]


def test_an_edit_after_a_kill_is_not_undone(tmp_path):
    root = half_written(tmp_path)
    (root / "edited.c").write_bytes(b"an afternoon's work")
    before = state(root)
    with pytest.raises(UsageError, match="edited.c has been edited since"):
        read_tree(root)
    assert state(root) == before
    (root / "edited.c").rename(tmp_path / "mine.c")
    assert read_tree(root).undone == [root] and contents(root) == FILES


def test_a_new_file_stays_if_its_original_was_cleared_away(tmp_path):
    root = half_written(tmp_path)
    for litter in (root / "src").glob(".atenport-*"):
        litter.unlink()
    with pytest.raises(UsageError, match="renamed.c is gone"):
        read_tree(root)
    assert (root / "src/renamed.cpp").exists()


def test_a_journal_reaches_nothing_outside_its_tree(tmp_path):
    root = half_written(tmp_path)
    (root / "src").rename(tmp_path / "outside")
    (root / "src").symlink_to(tmp_path / "outside")
    with pytest.raises(UsageError, match="names a file outside"):
        read_tree(root)
    assert (tmp_path / "outside/renamed.cpp").exists()


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        (FileChange("b.cpp", "b.cpp", b"other", NEW), "changed while"),
        (FileChange(None, "b.cpp", b"", NEW), "in the way"),
        (FileChange(None, "link/new.cpp", b"", NEW), "leads out of"),
        (FileChange("locked.cpp", "locked.cpp", OLD, NEW), "locked.cpp is read-only"),
        (FileChange("locked.cpp", None, OLD, b""), "locked.cpp is read-only"),
        (FileChange(None, "closed/new/c.cpp", b"", NEW), "closed is read-only"),
    ],
)
def test_a_write_that_is_refused_changes_nothing(second, problem, tmp_path):
    root = write_tree(tmp_path / "root", dict.fromkeys(["a.cpp", "b.cpp", "locked.cpp"], OLD))
    (root / "link").symlink_to(write_tree(tmp_path / "outside", {"other": b""}))
    (root / "locked.cpp").chmod(0o444)
    (root / "closed").mkdir(0o555)
    before = state(tmp_path)
    with pytest.raises(UsageError, match=problem):
        write_changes(root, [FileChange("a.cpp", "a.cpp", OLD, NEW), second])
    assert state(tmp_path) == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write for another user")
def test_root_leaves_everything_to_the_trees_owner(example):
    for path in (example, *example.rglob("*")):
        os.chown(path, 1234, 5678)
    convert(example)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in example.rglob("*")} == {
        (1234, 5678)
    }


def test_no_new_file_is_more_readable_than_its_sources(example):
    modes = {"build.py": 0o640, f"{SOURCES}/row_shift.h": 0o600, f"{SOURCES}/row_shift.c": 0o750}
    for name, mode in modes.items():
        (example / name).chmod(mode)
    convert(example)
    made = ["setup.py", f"{SOURCES}/shift_bindings.cpp", f"{SOURCES}/row_shift.cpp"]
    assert [(example / name).stat().st_mode & 0o777 for name in made] == [*modes.values()]


def test_sources_are_found_through_links_which_follow_a_rename(example):
    (example / "shared").mkdir()
    for name, real in {"row_shift.c": "cpu.c", "row_shift_kernel.h": "kernel.h"}.items():
        (example / SOURCES / name).rename(example / "shared" / real)
        (example / SOURCES / name).symlink_to(f"../../shared/{real}")
    (example / SOURCES).rename(example / "row_shift/native")
    (example / SOURCES).symlink_to("native")
    (example / "short.c").symlink_to(f"{SOURCES}/row_shift.c")
    expected = rewrite(read_tree(example)).tree
    convert(example)
    links = {
        str(p.relative_to(example)): os.readlink(p) for p in example.rglob("*") if p.is_symlink()
    }
    assert links["short.cpp"] == f"{SOURCES}/row_shift.cpp" and "short.c" not in links
    assert all((example / name).exists() for name in links)
    assert b"at::Tensor" in (example / "short.cpp").read_bytes()
    assert f'"{SOURCES}/row_shift.cpp"' in (example / "setup.py").read_text()
    after = read_tree(example)
    assert (after.files, after.links) == (expected.files, expected.links)
    assert rewrite(after).changes == []
