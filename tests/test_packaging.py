"""A wheel built from the sdist works from any folder, and dispatch follows the manifest."""

import shutil
import zipfile

import pytest

from atenport._container.layout import INPUTS
from atenport._ports.libraries import library_of
from atenport._ports.manifest.workspace import Workspace
from support import ROOT, cli, copy_with_triu_on_legacy, python, write

pytestmark = pytest.mark.compiles


def test_wheel_works_away_from_the_checkout(tmp_path):
    python("-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT, status=0)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    assert all((tmp_path / "site/atenport/_workspace" / name).is_file() for name in INPUTS)
    elsewhere = {"cwd": tmp_path, "env": {"PYTHONPATH": tmp_path / "site"}}
    script = (
        "import atenport, torch; print(atenport.__file__, "
        "atenport.ops.triu(torch.ones(2, 2)).tolist())"
    )
    output = python("-c", script, status=0, **elsewhere).stdout
    assert f"{tmp_path}/site/atenport/__init__.py [[1.0, 1.0], [0.0, 1.0]]" in output
    cli("parity", "--op", "tril", "--dtype", "int8", "--out", "report", status=0, **elsewhere)
    assert "<title>PASS" in (tmp_path / "report/report.html").read_text()


def test_dispatch_follows_the_manifest(tmp_path):
    copy_with_triu_on_legacy(tmp_path)
    script = f"""
import atenport, pytest, torch
atenport.load({str(tmp_path)!r})
batch = torch.ones(2, 2, 2)
assert torch.ops.atenport.tril(batch).sum() == 6
with pytest.raises(RuntimeError, match="matrix"):  # TH takes no batch.
    torch.ops.atenport.triu(batch)
with pytest.raises(atenport.AtenportError, match="already loaded"):
    atenport.load(ops=["triu"])
"""
    python("-c", script, status=0)


def test_a_workspaces_shared_source_replaces_the_bundled_one(tmp_path):
    for folder in ("legacy/cross", "ported/cross"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    own = write(tmp_path / "ported/common/layout.cpp", "// The user's own.\n")
    units = library_of(Workspace(tmp_path).op("cross").family, "ported", with_cuda=False).units
    assert [unit.source for unit in units if unit.source.name == "layout.cpp"] == [own]
    assert ROOT / "ported/common/outputs.cpp" in [unit.source for unit in units]
