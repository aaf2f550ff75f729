"""The scan and rewrite commands, on real folders."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from atenport._cli.main import app
from atenport._migration.scan.engine import rewrite
from atenport._migration.scan.tree import MAX_BYTES, read_tree
from scan_support import contents, write_tree
from support import ROOT, cli, environment, python

OLD = b"void f() { AT_CHECK(x); }\n"
NEW = b"void f() { TORCH_CHECK(x); }\n"


def test_scan_groups_its_findings_and_writes_them(tmp_path):
    code = "void f() {\n" + "  x.data<int>();\n" * 9 + "  exit(1);\n  AT_CHECK(x);\n}\n"
    write_tree(tmp_path, {"src/[bold]op.cpp": code})
    output = cli("scan", tmp_path, "--json", tmp_path / "scan.json", status=1)
    headings = ["Breaks the build (1)", "Hazard (1)", "Merely deprecated (9)"]
    assert [line for line in output.splitlines() if line in headings] == headings
    assert "src/[bold]op.cpp:12: AT_CHECK" in output and "and 4 more" in output
    written = json.loads((tmp_path / "scan.json").read_text())
    assert written["format"] == "atenport-scan/1" and len(written["findings"]) == 11
    expected = {"file": "src/[bold]op.cpp", "line": 12, "rule": "at-check", "severity": "build"}
    assert written["findings"][-1].items() >= expected.items()


def test_scan_imports_no_torch_and_runs_nothing(tmp_path):
    write_tree(tmp_path, {"setup.py": f"open({str(tmp_path / 'ran')!r}, 'w')\n"})
    output = python("-X", "importtime", "-m", "atenport", "scan", tmp_path, status=0).stdout
    assert "atenport._migration.scan.engine" in output and " torch" not in output
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_bad_path_is_a_usage_error(tmp_path):
    assert "does not exist" in cli("scan", tmp_path / "lost", status=2)
    (tmp_path / "notes.txt").touch()
    assert "is not a C, C++" in cli("rewrite", tmp_path / "notes.txt", status=2)


@pytest.mark.slow
def test_the_patch_and_write_give_the_same_tree(tmp_path):
    patched, written = (
        shutil.copytree(ROOT / "examples" / "row_shift", tmp_path / name) for name in "ab"
    )
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)  # So it is a subfolder.
    before = contents(patched)
    command = [sys.executable, "-m", "atenport", "rewrite", patched]
    printed = subprocess.run(command, capture_output=True, check=True, env=environment())
    assert contents(patched) == before and b"`git apply --directory=a`" in printed.stderr
    subprocess.run(["git", "apply", "--directory=a"], input=printed.stdout, cwd=patched, check=True)
    assert "renamed" in cli("rewrite", written, "--write", status=0)
    assert contents(patched) == contents(written) != before
    assert rewrite(read_tree(written)).changes == []


def test_what_is_left_gets_a_worked_example(tmp_path):
    write_tree(tmp_path, {"op.cpp": "void f() { THFloatVector_fill(); }\n"})
    output = cli("rewrite", tmp_path / "op.cpp", status=1)
    assert "op.cpp:1: THFloatVector_fill" in output and "std::fill_n(data" in output


@pytest.mark.slow
def test_limits_are_reported_and_nothing_outside_is_touched(tmp_path):
    outside = write_tree(tmp_path / "outside", {"op.cpp": OLD})
    skipped = {
        "big.cpp": OLD.ljust(MAX_BYTES + 1),
        "blob.h": OLD + b"\0",
        "wide.cpp": OLD.decode().encode("utf-16"),
        "env/pyvenv.cfg": b"",
        "env/op.cpp": OLD,
    }
    odd_name = os.fsdecode(b"caf\xe9.cpp")
    root = write_tree(tmp_path / "root", skipped | {odd_name: OLD})
    (root / odd_name).chmod(0o751)
    (root / "file.cpp").symlink_to(outside / "op.cpp")
    (root / "folder").symlink_to(outside)
    (root / "loop").symlink_to(root)
    os.mkfifo(root / "pipe.cpp")
    cli("scan", root, "--json", tmp_path / "scan.json", status=1)
    listed = json.loads((tmp_path / "scan.json").read_text())["skipped"]
    assert {each["file"]: each["reason"].split(",")[0] for each in listed} == {
        "big.cpp": "larger than 8 MiB",
        "blob.h": "a binary file",
        "env": "a Python environment",
        "file.cpp": "a link out of the tree",
        "folder": "a link out of the tree",
        "pipe.cpp": "not a regular file",
        "wide.cpp": "UTF-16",
    }
    assert "skipped big.cpp: larger than 8 MiB" in cli("rewrite", root, "--write", status=3)
    assert (root / odd_name).read_bytes() == NEW
    assert (root / odd_name).stat().st_mode & 0o777 == 0o751
    assert (outside / "op.cpp").read_bytes() == OLD
    assert all((root / name).read_bytes() == data for name, data in skipped.items())


@pytest.mark.parametrize("command", ["scan", "rewrite"])
@pytest.mark.parametrize(
    "make",
    [
        lambda root: (root / "blob.h").write_bytes(b"\0"),
        lambda root: (root / "lost.cpp").symlink_to("gone.cpp"),
        lambda root: (root / "op.cpp").symlink_to("notes.txt"),
        lambda root: (root / "vendor").symlink_to(write_tree(root.parent / "v", {"a/op.cu": OLD})),
        lambda root: (root / "clean.cpp").unlink(),
    ],
)
def test_a_source_that_was_not_read_is_never_a_success(command, make, tmp_path):
    root = write_tree(tmp_path / "root", {"clean.cpp": NEW, "notes.txt": OLD, "env/pyvenv.cfg": ""})
    (root / "data").symlink_to(write_tree(tmp_path / "data", {"cat.jpg": b"\0"}))
    assert CliRunner().invoke(app, [command, str(root)]).exit_code == 0
    make(root)
    assert CliRunner().invoke(app, [command, str(root)]).exit_code == 3


def test_a_rewrite_that_cannot_parse_a_source_is_incomplete(tmp_path):
    write_tree(tmp_path, {"op.cpp": OLD + b"{"})
    assert "Incomplete: 1 of the sources" in cli("rewrite", tmp_path, status=3)


@pytest.mark.parametrize(("private", "mode"), [("src/op.cpp", 0o600), ("src", 0o700)])
def test_the_findings_of_a_private_source_are_private(private, mode, tmp_path):
    write_tree(tmp_path, {"src/op.cpp": OLD})
    (tmp_path / private).chmod(mode)
    CliRunner().invoke(app, ["scan", str(tmp_path), "--json", str(tmp_path / "scan.json")])
    assert (tmp_path / "scan.json").stat().st_mode & 0o777 == 0o600
