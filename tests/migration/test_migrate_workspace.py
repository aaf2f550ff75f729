"""A migration's folder and history. Nothing here is compiled."""

import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from atenport._base.errors import SetupError, UsageError
from atenport._migration import export, snapshots, steps, workspace
from atenport._migration.destination import PATCH, Destination
from atenport._migration.parity import Agreed, Findings
from atenport._migration.workbench import Workbench
from atenport._migration.workspace import Migration
from support import cli, write

FILES = {
    "src/kernel.c": b"int one(void) {\r\n  return 1; /* caf\xe9 */\r\n}",
    "src/old name.h": b"int one(void);\n",
    os.fsdecode(b"notes-\xff.txt"): b"",
    "make.sh": b"#!/bin/sh\n",
}


@pytest.fixture
def source(tmp_path):
    for name, content in FILES.items():
        write(tmp_path / "repo" / name, "").write_bytes(content)
    (tmp_path / "repo/make.sh").chmod(0o755)
    return tmp_path / "repo"


@pytest.fixture
def migration(source):
    workspace.create(source, workspace.default_folder(source), None, [])
    return Migration(workspace.default_folder(source))


def edit(work):
    (work / "src/kernel.c").rename(work / "src/kernel.cpp")
    (work / "src/kernel.cpp").write_bytes(FILES["src/kernel.c"].replace(b"1;", b"2;"))
    (work / "src/old name.h").unlink()
    (work / "make.sh").unlink()
    write(work / "new/__init__.py", "")
    write(work / "new/setup.py", "pass\n")


def test_only_sources_are_pinned_and_no_link_is_followed(source, tmp_path):
    for name in (".git/config", "build/temp.linux/x.d", "venv/pyvenv.cfg", "src/__pycache__/x"):
        write(source / name, "text")
    write(source / "weights.pth", "\0")
    os.mkfifo(source / "pipe")
    (source / "data").symlink_to(write(tmp_path / "outside/secret.c", "int x;").parent)
    left_out = workspace.create(source, tmp_path / "w", None, [])
    assert left_out == ["pipe", "weights.pth"]
    pinned = Migration(tmp_path / "w").after(0)
    assert set(pinned) == {*FILES, "data"}
    assert (pinned["data"].kind, pinned["make.sh"].kind) == ("link", "executable")


@pytest.mark.slow
def test_revert_brings_back_every_byte_and_loses_nothing(migration):
    original = migration.working_copy()
    edit(migration.work)
    assert steps.take_hand_edits(migration)
    assert not steps.take_hand_edits(migration)
    write(migration.work / "later.py", "not yet a step\n")
    edited = migration.working_copy()

    cli("migrate", "revert", status=0, cwd=migration.root)
    assert snapshots.changed(edited, migration.working_copy()) == ["later.py"]
    cli("migrate", "revert", status=0, cwd=migration.root)
    assert migration.working_copy() == original
    assert not (migration.work / "new").exists()
    assert "nothing to revert" in cli("migrate", "revert", status=2, cwd=migration.root)

    for patch in ("2.patch", "1.patch"):
        command = ["git", "apply", migration.root / "reverted" / patch]
        subprocess.run(command, cwd=migration.work, check=True)
    assert migration.working_copy() == edited


def test_revert_keeps_what_no_patch_can_carry(migration):
    (migration.work / "libhelper.a").write_bytes(b"\0built by hand")
    (migration.work / "link").symlink_to("make.sh")
    patch, folder = migration.revert(0)
    assert migration.hand_edits() == []
    assert (folder / "libhelper.a").read_bytes() == b"\0built by hand"
    assert b"+make.sh" in patch.read_bytes()


def test_a_source_saved_as_utf16_is_not_taken_for_deleted(migration):
    (migration.work / "src/old name.h").write_text("int two(void);", encoding="utf-16")
    for act in (export.patch, steps.take_hand_edits, lambda it: it.revert(0)):
        with pytest.raises(UsageError, match="old name.h is no longer text"):
            act(migration)


def test_init_names_links_out_and_work_for_a_person(source):
    (source / "absolute.h").symlink_to(source / "src/old name.h")
    (source / "inner.h").symlink_to("src/old name.h")
    write(source / "op.cpp", "#include <TH/TH.h>\nvoid f() { AT_CHECK(x); THFloatTensor_free(x); }")
    output = cli("migrate", "init", source, status=0)
    assert "not pinned or rewritten: absolute.h\n" in output
    assert "1 place(s) need a person" in output and "until then: th-lifetime." in output


def test_init_fails_if_it_leaves_out_a_source(source):
    (source / "wide.c").write_text("int two;", encoding="utf-16")
    assert "wide.c" in cli("migrate", "init", source, status=3)


@pytest.mark.parametrize("tool", [["git", "apply"], ["patch", "-p1", "--binary", "--batch"]])
def test_the_patch_turns_the_repository_into_the_working_copy(tool, source):
    write(source / "run.sh", "true\n")
    write(source / "plain.sh", "true\n").chmod(0o755)
    (source / "alias.c").symlink_to("src/kernel.c")
    workspace.create(source, workspace.default_folder(source), None, [])
    migration = Migration(workspace.default_folder(source))
    edit(migration.work)
    for name in ("run.sh", "new/setup.py", "src/kernel.cpp"):
        (migration.work / name).chmod(0o700)
    (migration.work / "plain.sh").chmod(0o600)
    (migration.work / "alias.c").unlink()
    (migration.work / "alias.c").symlink_to("src/kernel.cpp")
    subprocess.run(tool, input=export.patch(migration), cwd=source, check=True)
    assert snapshots.take(source)[0] == migration.working_copy()


def test_a_change_that_no_patch_can_carry_is_refused(migration):
    (migration.work / "libhelper.a").write_bytes(b"\0built by hand")
    with pytest.raises(UsageError, match="libhelper.a"):
        export.patch(migration)


def test_an_edit_during_a_check_voids_it(migration, tmp_path):
    checker = Workbench(migration, print, tmp_path)
    checker.build = lambda *_: SimpleNamespace(modules=[])
    checker._compare = lambda *_, **__: write(migration.work / "src/kernel.c", "int two;")
    with pytest.raises(SetupError, match="src/kernel.c changed while it was checked"):
        checker.working_copy([])


def test_the_exported_test_follows_a_renamed_extension(tmp_path):
    header = SimpleNamespace(kind="native", module="_C", name="forward", device="cpu")
    call = SimpleNamespace(path=write(tmp_path / "call.zip", ""), header=header)
    agreed = [Agreed(call, None, [{"name": "as recorded"}])]
    outcome = Findings(None, agreed, places={"_ops.forward": ("pool._ops", "forward")})
    module = SimpleNamespace(name="pool._ops", label="_ops", location="pool/_ops", kind="setup")
    assert export.files_of_test(outcome, SimpleNamespace(modules=[module]), "t.py", "d")[1] == 1


def test_export_notices_that_the_repository_has_moved_on(migration, source):
    edit(migration.work)
    write(source / "README", "not in the patch")
    assert export.drifted(migration) == []
    write(source / "src/kernel.c", "int two;")
    assert export.drifted(migration) == ["src/kernel.c"]


def exported(migration, folder):
    it = Destination(migration, folder)
    it.write({PATCH: export.patch(migration), it.test: b"ours", f"{it.data}/call.zip": b"ours"})
    return it


@pytest.mark.parametrize("name", [PATCH, "test_parity.py", "parity_calls/theirs.zip"])
@pytest.mark.parametrize("after_an_export", [False, True])
def test_export_overwrites_no_file_of_the_user(migration, tmp_path, name, after_an_export):
    for _ in range(2 * after_an_export):
        exported(migration, tmp_path / "tests")
    theirs = write(tmp_path / "tests" / name, "theirs")
    with pytest.raises(UsageError, match="in the way"):
        exported(migration, tmp_path / "tests")
    assert theirs.read_text() == "theirs"


@pytest.mark.parametrize("name", ["test_parity.py", "parity_calls/call.zip"])
@pytest.mark.parametrize("folder", ["out", "repo"])
def test_the_printed_commands_overwrite_and_open_nothing(migration, source, name, folder):
    theirs = write(source / name, "theirs")
    (source / "src/kernel.c").chmod(0o600)
    edit(migration.work)
    it = exported(migration, source.parent / folder)
    for command in it.commands():
        subprocess.run(["sh", "-c", command], cwd=source, check=True, umask=0o022)
    assert theirs.read_text() == "theirs"
    for made in (it.test, f"{it.data}/call.zip"):
        assert (source / made).read_text() == "ours"
    for private in ("src/kernel.cpp", f"{it.data}/call.zip", it.folder / PATCH):
        assert not (source / private).stat().st_mode & 0o077


def test_a_changed_original_is_refused_and_can_be_restored(migration):
    write(migration.original / "src/kernel.c", "int two;")
    with pytest.raises(UsageError, match="src/kernel.c"):
        migration.pinned()
    shutil.rmtree(migration.original)
    assert (migration.pinned() / "src/kernel.c").read_bytes() == FILES["src/kernel.c"]


def test_a_history_cannot_write_outside_the_working_copy(migration):
    with pytest.raises(UsageError, match="outside"):
        snapshots.restore(migration.work, {"../escaped": snapshots.File("file", b"x")})
    assert not (migration.root / "escaped").exists()


def test_a_damaged_history_is_reported(migration):
    (migration.root / "history" / migration.state.original).write_text("{}")
    with pytest.raises(UsageError, match="damaged"):
        migration.head()


@pytest.mark.parametrize("place", ["repo", "repo/src", "repo-migration/work/src", "."])
def test_the_workspace_is_found_from_nearby(migration, tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path / place)
    assert workspace.find(None) == migration.root


def test_one_command_at_a_time(migration):
    with workspace.locked(migration.root):
        assert "Another atenport" in cli("migrate", "revert", status=2, cwd=migration.root)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["init", "repo"], "in the way"),
        (["init", "repo", "--workspace", "repo/w"], "never changed"),
        (["status", "--workspace", "repo"], "no migration workspace"),
        (["next"], "Nothing is recorded"),
        (["next", "--group", "nonsense"], "no group 'nonsense'"),
        (["record"], "either a command"),
        (["revert", "--to", "3"], "no step 3"),
        (["keep", "*", "--reason", "why"], "found no fault"),
    ],
)
def test_bad_usage_is_explained(migration, tmp_path, arguments, message):
    assert message in cli("migrate", *arguments, status=2, cwd=tmp_path)


def test_a_newer_workspace_is_refused(migration):
    (migration.root / "migration.json").write_text(json.dumps({"format": "atenport-migration/2"}))
    assert "Upgrade" in cli("migrate", "status", status=2, cwd=migration.root)


def test_a_tree_whose_only_source_is_inline_can_be_migrated(tmp_path):
    script = "from torch.utils.cpp_extension import load_inline\nload_inline('a', 'void f() {}')\n"
    write(tmp_path / "tree/ops.py", script)
    assert "by load_inline" in cli("migrate", "init", tmp_path / "tree", status=0)
