"""The owner's way through a tree with several extensions, one of which does not build."""

import json
import runpy
import shutil
import sys

import pytest

from atenport._cli.scan import MendChoice
from atenport._engine.workers.memory import GUARD_BYTES
from atenport._migration import door, export, snapshots, steps
from atenport._migration.extension.model import Module
from atenport._migration.inventory import Abilities
from atenport._migration.scan.extensions import ListedExtension
from atenport._migration.scan.rules import MENDS
from atenport._migration.workspace import Migration
from scan_support import write_tree
from support import cli

BUILD = """
from torch.utils.ffi import create_extension
create_extension("_ext.{0}", ["{0}.h"], ["{0}.c"], relative_to=__file__{1}).build()
"""
TREE = {
    "good/build.py": BUILD.format("good", ""),
    "good/good.h": "void scale(THFloatTensor *x, float by, THFloatTensor *out);\n"
    "void seven(THFloatTensor *x);\nvoid idle(THFloatTensor *x, int count);\n",
    "good/good.c": """
        #include <TH/TH.h>
        void scale(THFloatTensor *x, float by, THFloatTensor *r) { THFloatTensor_mul(r, x, by); }
        void seven(THFloatTensor *x) { THFloatStorage_fill(THFloatTensor_storage(x), 7); }
        void idle(THFloatTensor *x, int count) {}
        """,
    "good/gpu.c": "void on_gpu(THCudaTensor *x) {}\n",
    "good/ops.py": """
        import torch
        from _ext import good

        class Scale(torch.autograd.Function):
            def __init__(self, by=3):
                self.by = by

            def forward(self, x):
                good.scale(x, self.by, out := x.new())
                return out

            def backward(self, grad):
                return grad * self.by

        def sevens(x):
            good.seven(out := torch.empty_like(x))
            return out

        def then_on_gpu(x):
            good.scale(x, 1, out := x.new())
            return out.cuda()
        """,
    "broken/build.py": BUILD.format("broken", ""),
    "broken/broken.h": "void f(void);\n",
    "broken/broken.c": '#include "absent.cpp"\n',
    "demo.py": """
        import contextlib, sys, torch
        sys.path.insert(0, "good")
        import ops

        ops.Scale()(torch.ones(2, requires_grad=True))
        ops.sevens(torch.zeros(3))
        with contextlib.suppress(Exception):
            ops.then_on_gpu(torch.ones(2))
        """,
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    tree = write_tree(tmp_path_factory.mktemp("owner") / "tree", TREE)
    folder, env = tree.with_name("tree-migration"), {"CUDA_VISIBLE_DEVICES": ""}
    listing = cli("migrate", "init", tree, "--device", "cpu", status=0)
    cli("migrate", "record", "--", sys.executable, "demo.py", cwd=tree, env=env, status=3)
    output = cli("migrate", "check", cwd=tree, env=env, status=None)
    return folder, listing + output, json.loads((folder / "last-check.json").read_text())


@pytest.mark.compiles
def test_the_others_go_on_without_an_extension_that_does_not_build(checked):
    _, output, result = checked
    assert "_ext.broken (broken/build.py): CPU, by torch.utils.ffi" in output
    assert "SET ASIDE" in output and "absent.cpp" in output
    assert "CUDA sources were NOT BUILT" in output  # They are in a .c file.
    assert {row["entry"]: row["verdict"] for row in result["results"]}["good.scale"] == "pass"


@pytest.mark.compiles
def test_no_step_changes_the_folder_of_an_extension_that_was_set_aside(checked, tmp_path):
    migration = Migration(shutil.copytree(checked[0], tmp_path / "copy"))
    steps.apply_groups(migration, steps.pending_groups(migration))
    changed = snapshots.changed(migration.after(0), migration.head())
    assert {path.partition("/")[0] for path in changed} == {"good", "demo.py"}
    assert steps.pending_groups(migration) == []


@pytest.mark.compiles
def test_a_function_that_is_applied_directly_has_its_gradients_checked(checked):
    [row] = [row for row in checked[2]["results"] if row["entry"] == "ops.Scale.apply"]
    assert row["verdict"] == "pass" and not any("gradients" in note for note in row["notes"])


@pytest.mark.compiles
def test_a_call_that_lacks_only_cuda_is_no_refusal(checked):
    [row] = [row for row in checked[2]["results"] if row["entry"] == "ops.then_on_gpu"]
    assert row["verdict"] == "not-run" and not row["missed"]
    assert not any("refuse" in note for note in row["notes"])


@pytest.mark.compiles
def test_filling_a_storage_is_no_write_out_of_bounds(checked):
    # Given a view with gaps, it does write to what is not its own.
    faults = [(each["entry"], each["fault"]) for each in checked[2]["findings"]]
    assert faults == [("good.seven", "layout")]


def test_the_door_knows_how_wide_a_guard_band_is():
    assert door._WHOLE_BAND == GUARD_BYTES - 8


@pytest.mark.compiles
def test_an_entry_point_with_no_call_gets_a_stub(checked):
    stub = checked[0] / "generator.py"
    assert list(runpy.run_path(str(stub))["generate"]("cpu")) == [("good.idle", (..., ...))]
    assert "# int count" in stub.read_text()


def test_the_exported_test_tells_two_packages_of_one_name_apart(tmp_path, monkeypatch):
    index = {"folders": ["a", "b"], "libraries": [], "calls": []}
    files = {f"{each}/_ext/{name}.py": "" for each in "ab" for name in ("__init__", f"{each}1")}
    write_tree(tmp_path, files | {"parity_calls/index.json": json.dumps(index)})
    monkeypatch.chdir(tmp_path)
    names = {"__file__": str(tmp_path / "test_parity.py")}
    exec(export._test_source(), names)
    for folder in "aba":
        entry = {"device": "cpu", "folder": folder, "module": f"_ext.{folder}1", "name": "__file__"}
        with monkeypatch.context() as patch:
            assert names["function"].__wrapped__(entry, patch).endswith(f"{folder}1.py")
    for name in [name for name in sys.modules if name.partition(".")[0] == "_ext"]:
        del sys.modules[name]


def test_each_folder_has_its_build_command():
    scripts = ("setup.py", "my ops/build.py", "jit.py")
    kinds = ("setup", "setup", "jit")
    modules = [
        Module("m", "m", "m", k, s, (), "", False) for k, s in zip(kinds, scripts, strict=True)
    ]
    assert export.build_commands(type("Build", (), {"modules": modules})) == [
        "python setup.py build_ext --inplace",
        "(cd 'my ops' && python build.py)",
    ]


def test_init_does_not_suggest_recording_where_nothing_can_run(tmp_path):
    files = {"build.py": BUILD.format("op", ", with_cuda=True"), "op.h": "", "op.c": ""}
    tree = write_tree(tmp_path / "tree", files)
    output = cli("migrate", "init", tree, env={"CUDA_VISIBLE_DEVICES": ""}, status=0)
    assert "Nothing can run" in output and "migrate record" not in output


def test_cuda_may_be_compiled_where_it_cannot_run():
    machine = Abilities("", "", "there is no GPU")
    extension = ListedExtension("op", "setup.py", "setuptools", "CUDA", None)
    assert not machine.runs(extension) and "--device cuda" in machine.verdict(extension)


def test_the_command_line_offers_every_mend():
    assert list(MendChoice) == list(MENDS)
