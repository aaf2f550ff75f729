"""Each example goes from a failing build to a patch that builds, and passes, without atenport."""

import os
import shutil
import subprocess
import sys

import pytest

from atenport._migration import snapshots
from scan_support import allow_unrecorded_calls
from support import ROOT, TIMEOUT, cli, write

pytestmark = pytest.mark.compiles

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def plain_python(repository, device, *arguments, flags="-O0 -g0"):
    """Python in which importing atenport fails. Its own flags would double the time of a build."""
    barrier = write(repository.parent / "barrier/atenport.py", "raise ImportError('not here')\n")
    paths = filter(None, [str(barrier.parent), os.environ.get("PYTHONPATH")])
    settings = {
        "PYTHONPATH": os.pathsep.join(paths),
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "CFLAGS": flags,
        "CXXFLAGS": flags,
    }
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=repository,
        env=os.environ | settings | ({"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIMEOUT,
    )


def start(tmp_path, name, device, script, error):
    """Returns the repository, and a way to run `atenport migrate` in it."""
    repository = shutil.copytree(ROOT / "examples" / name, tmp_path / name)
    broken = shutil.copytree(repository, tmp_path / "broken")
    failed = plain_python(broken, device, script, "build_ext", "--inplace", flags="-E")
    assert failed.returncode and error in failed.stdout, failed.stdout

    def migrate(*arguments, status=0):
        return cli("migrate", *arguments, status=status, cwd=repository)

    migrate("init", ".", "--device", device)
    allow_unrecorded_calls(repository, 0)  # The export makes them.
    for each in dict.fromkeys(["cpu", device]):
        recorded = migrate("record", "--", sys.executable, "demo.py", each)
        assert f"{name}.{name} " in recorded, "its Python wrapper should be recorded too"
    return repository, migrate


def export_and_test(repository, migrate, device, *accepted):
    before = snapshots.take(ROOT / "examples" / repository.name)
    exported = repository.parent / "exported"
    accepted += ("cuda",) * (device == "cpu")
    allow_unrecorded_calls(repository, 20 if device == "cpu" else 2)
    output = migrate("export", "--out", exported, *(f"--accept={name}" for name in accepted))
    assert "PASS" in output and "rows were NOT RUN" not in output
    assert ("_cuda.c" in output.partition("Accepted")[2]) == (device == "cpu")
    assert snapshots.take(repository) == before, "the repository must be left alone"

    assert b"atenport" not in (exported / "migration.patch").read_bytes()
    subprocess.run(["git", "apply", exported / "migration.patch"], cwd=repository, check=True)
    shutil.copytree(exported, repository, dirs_exist_ok=True)
    built = plain_python(repository, device, "setup.py", "build_ext", "--inplace")
    assert built.returncode == 0, built.stdout
    tested = plain_python(repository, device, "-m", "pytest", "-v", "test_parity.py")
    assert tested.returncode == 0 and "skipped" not in tested.stdout, tested.stdout
    assert f"-{device}-" in tested.stdout and "transposed" in tested.stdout


@pytest.mark.parametrize("device", DEVICES)
def test_an_extension_with_thc_helpers(tmp_path, device):
    repository, migrate = start(tmp_path, "box_pool", device, "setup.py", "TH/TH.h")
    output = migrate("next", "--all")
    assert "scalar_type()" in output and "once they had taken their time" in output
    assert ("CUDA sources were NOT BUILT" in output) == (device == "cpu")
    assert "plain torch" in migrate("status")
    export_and_test(repository, migrate, device)

    # The exported test must be able to fail.
    wrapper = repository / "box_pool/__init__.py"
    wrapper.write_text(wrapper.read_text().replace("(grad_output,", "(grad_output * 1.001,"))
    tested = plain_python(repository, device, "-m", "pytest", "-x", "test_parity.py")
    assert tested.returncode == 1 and "the gradient of argument 0 has" in tested.stdout


@pytest.mark.thorough
@pytest.mark.parametrize("device", DEVICES)
def test_an_ffi_extension(tmp_path, device):
    repository, migrate = start(tmp_path, "row_shift", device, "build.py", "torch.utils.ffi")
    assert "@staticmethod" in migrate("next", "--group", "autograd")

    wrapper = tmp_path / "row_shift-migration/work/row_shift/__init__.py"
    wrapper.write_text(wrapper.read_text().replace(".zero_()", ""))
    output = migrate("next", status=1)
    assert "Step 2, hand edits" in output
    assert "row_shift.row_shift on" in output and "leaves output unwritten" in output
    assert "DIFFERS" in migrate("status")
    migrate("revert")

    cli("rewrite", wrapper.parents[1], "--write", status=0)  # export takes it as a hand edit.
    export_and_test(repository, migrate, device, "make.sh")
