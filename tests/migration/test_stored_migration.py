"""Files that an earlier release stored still open. Only the path of the source was changed."""

import shutil

import torch

from atenport._base.files import read_json
from atenport._engine.recordings.portable import Archive
from atenport._migration.scan.findings import FORMAT, ScanFile
from atenport._migration.workspace import Migration
from support import ROOT, cli

STORED = ROOT / "tests" / "stored"


def test_a_workspace_opens_with_its_history_and_last_check(tmp_path):
    root = shutil.copytree(STORED / "migration", tmp_path / "migration")
    output = cli("migrate", "status", "--workspace", root, status=0)
    assert "kept: twice.twice:layout" in output and "Last check: PASS" in output
    assert "2.0f * " in (root / "work/twice.c").read_text()
    cli("migrate", "revert", "--workspace", root, status=0)
    assert "2.0f * " not in (root / "work/twice.c").read_text()


def test_a_result_opens():
    result = Migration(STORED / "migration").last_check()
    assert [finding.id for finding in result.findings] == ["twice.twice:layout"]
    assert (result.exit_status([]), result.exit_status(["twice.twice:layout"])) == (1, 0)


def test_a_recording_opens():
    [call] = Migration(STORED / "migration").calls()
    archive = Archive(call.path)
    values = archive.values(archive.tensors())
    assert call.header.entry == "twice.twice"
    assert torch.equal(values["argument 0 (x)"], torch.arange(6.0).reshape(2, 3))


def test_a_scan_opens():
    scan = read_json(STORED / "scan.json", {FORMAT: ScanFile})
    assert scan.files_read == 3
    assert ("twice.c", "th-header") in {(each.file, each.rule) for each in scan.findings}
