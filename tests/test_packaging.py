"""A wheel built from the sdist works from any folder, and dispatch follows the manifest."""

import shutil
import zipfile

from support import ROOT, cli, python


def test_wheel_works_away_from_the_checkout(tmp_path):
    python("-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT, status=0)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    elsewhere = {"cwd": tmp_path, "env": {"PYTHONPATH": tmp_path / "site"}}
    script = (
        "import atenport, torch; print(atenport.__file__, "
        "atenport.ops.triu(torch.ones(2, 2)).tolist())"
    )
    output = python("-c", script, status=0, **elsewhere).stdout
    assert f"{tmp_path}/site/atenport/__init__.py [[1.0, 1.0], [0.0, 1.0]]" in output
    assert "PASS" in cli("parity", "--op", "tril", "--dtype", "int8", status=0, **elsewhere)


def test_dispatch_follows_the_manifest(tmp_path):
    for side in ("legacy", "ported"):
        shutil.copytree(ROOT / side / "triangular", tmp_path / side / "triangular")
    manifest = tmp_path / "ported/triangular/op.yaml"
    manifest.write_text(manifest.read_text().replace("{cpu: ported", "{cpu: legacy", 1))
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
