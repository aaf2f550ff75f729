"""Nothing that is made from a user's files can be read by anyone else. Nothing here is compiled."""

import os
import stat

import pytest

from atenport._base.files import cache_folder, write_atomically
from atenport._migration import workspace
from support import write


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def is_open(path):
    return bool(path.stat().st_mode & 0o077)


@pytest.fixture
def source(tmp_path):
    write(tmp_path / "repo/kernel.c", "int one;")
    write(tmp_path / "repo/.env", "TOKEN=1").chmod(0o600)
    (tmp_path / "repo").chmod(0o700)
    return tmp_path / "repo"


@pytest.mark.parametrize("exists", [False, True])
def test_a_workspace_and_every_copy_in_it_are_private(source, tmp_path, exists):
    root = tmp_path / "workspace"
    if exists:
        root.mkdir()
    workspace.create(source, root, None, [])
    (root / "work/.env").unlink()
    [undone] = workspace.Migration(root).revert(0)
    copies = [p for p in root.rglob("*") if p.is_file() and b"TOKEN=1" in p.read_bytes()]
    assert len(copies) == 4 and undone in copies
    assert not any(map(is_open, [root, *copies]))


def test_an_open_workspace_is_closed_before_more_goes_into_it(source, tmp_path):
    workspace.create(source, root := tmp_path / "workspace", None, [])
    root.chmod(0o755)
    with workspace.locked(root):
        assert not is_open(root)


def test_the_cache_is_private_even_if_it_was_not(tmp_path, monkeypatch):
    monkeypatch.setenv("ATENPORT_CACHE", str(tmp_path))
    (tmp_path / "build").mkdir()
    assert not is_open(cache_folder("build")) and not is_open(cache_folder("runs"))


def test_a_private_file_is_not_open_while_it_is_replaced(tmp_path, monkeypatch):
    (path := write(tmp_path / "result.json", "old")).chmod(0o600)
    created, real_open = [], os.open

    def watched(*arguments):
        descriptor = real_open(*arguments)
        created.append(stat.S_IMODE(os.fstat(descriptor).st_mode))
        return descriptor

    monkeypatch.setattr(os, "open", watched)
    write_atomically(path, b"new")
    assert created == [0o600] and not is_open(path)
