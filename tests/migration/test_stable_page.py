"""docs/stable.md from end to end, and then its recordings on a port made by hand.

ATENPORT_OTHER_PYTHON names a Python with another torch. Without it, this one stands in.
"""

import os
import shutil
import sys
from pathlib import Path

import pytest
import torch

import manual
from atenport._migration.extension.build import build_tree
from atenport._migration.stable.proof.observations import observe
from atenport._migration.stable.proof.prove import unstable_symbols
from atenport._migration.workspace import Migration
from scan_support import allow_unrecorded_calls
from support import ROOT, cli, edit, python, write

pytestmark = pytest.mark.compiles

BY_HAND = Path(__file__).with_name("stable_by_hand")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("OTHER_PYTHON", os.environ.get("ATENPORT_OTHER_PYTHON", sys.executable))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    for name in ("CFLAGS", "CXXFLAGS"):  # Python's own flags double the time of the build.
        monkeypatch.setenv(name, "-O0 -g0")
    return shutil.copytree(ROOT / "examples/moving_sum", tmp_path / "moving_sum")


def test_the_page_and_then_a_port_by_hand(repository, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    manual.follow("stable.md", repository)
    workspace = repository.with_name("moving_sum-migration")
    assert b"atenport" not in (workspace / "export/migration.patch").read_bytes()
    assert '"torch>=2.10"' in (repository / "setup.py").read_text()

    by_hand = shutil.copytree(workspace / "original", workspace.with_name("by_hand"))
    shutil.copytree(BY_HAND, by_hand, dirs_exist_ok=True)
    build = build_tree(by_hand, compat=False, cuda=False)
    assert unstable_symbols(Path(build.modules[0].library)) == []
    assert unstable_symbols(Path(torch._C.__file__).with_name("lib") / "libtorch_python.so")
    seen = observe(build, Migration(workspace).calls(), 60, verifies=True)
    assert "argument 1, which its schema does not mark" in seen["_C.backward"][0].fault
    assert "its fake kernel gives the result the shape (5, 12)" in seen["_C.forward"][0].fault


@pytest.mark.cuda
def test_the_example_on_a_gpu(repository):
    def migrate(*arguments):
        return cli("migrate", *arguments, status=0, cwd=repository)

    # A process that has started CUDA cannot hand the GPU to a fork.
    edit(
        repository / "moving_sum/__init__.py", "import torch\n", "import torch\ntorch.cuda.init()\n"
    )
    migrate("init", ".", "--target", "stable", "--device", "cuda")
    for device in ("cpu", "cuda"):
        migrate("record", "--", sys.executable, "demo.py", device)
    allow_unrecorded_calls(repository, 0)  # The export makes them.
    migrate("next", "--all")
    allow_unrecorded_calls(repository, 2)
    output = migrate("export", "--also-python", os.environ["OTHER_PYTHON"])
    assert "STABLE" in output and "the same binary gives" in output and "NOT RUN" not in output


def test_many_spellings_of_aten_keep_their_meaning(tmp_path, repository):
    tree = shutil.copytree(Path(__file__).with_name("stable_ops"), tmp_path / "wide")
    cli("rewrite", tree, "--target", "stable", "--write", status=0)
    python("setup.py", "build_ext", "--inplace", cwd=tree, status=0)
    assert "all as expected" in python("expected.py", cwd=tree, status=0).stdout


IGNORES_STRIDES = """
    #include <torch/extension.h>
    void add_into(at::Tensor x, at::Tensor out) {
      auto row = x.select(0, 1);
      for (int i = 0; i < row.numel(); i++) out.data_ptr<float>()[i] += row.data_ptr<float>()[i];
    }
    PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("add_into", &add_into); }
"""
WITH_STRIDES = """
import torch, op
x, out = torch.arange(6.0).view(3, 2).t(), torch.ones(6)
op.add_into(x, out[::2])
assert out.tolist() == [2, 1, 4, 1, 6, 1], out
op.add_into(torch.ones(1).expand(2, 3), out[:3])
assert out.tolist() == [3, 2, 5, 1, 6, 1], out
"""


@pytest.mark.parametrize("order", [1, -1], ids=["mended first", "stable first"])
def test_a_mend_and_the_stable_steps_go_in_either_order(tmp_path, order):
    write(tmp_path / "op.cpp", IGNORES_STRIDES)
    script = "from setuptools import setup\nfrom torch.utils.cpp_extension import CppExtension\n"
    write(tmp_path / "setup.py", f"{script}setup(ext_modules=[CppExtension('op', ['op.cpp'])])")
    for option in ("--mend=contiguous", "--target=stable")[::order]:
        cli("rewrite", tmp_path, option, "--write", status=0)
    [module] = build_tree(tmp_path, compat=False, cuda=False).modules
    assert unstable_symbols(Path(module.library)) == []
    shutil.copy(module.library, tmp_path / "op.so")
    python("-c", WITH_STRIDES, cwd=tmp_path, status=0)
