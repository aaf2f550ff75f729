"""Export stops for changed code that nothing ran."""

import re
import shutil
import sys
from types import SimpleNamespace

import pytest

from atenport._base.errors import SetupError
from atenport._migration import workspace
from atenport._migration.parity import Findings
from atenport._migration.results import Gap
from atenport._migration.snapshots import File
from atenport._migration.unrun.change import Change
from atenport._migration.unrun.find import _scripts_that_ran, find_gaps
from atenport._migration.unrun.gaps import Reached
from atenport._migration.unrun.trace import Ran
from scan_support import rewritten
from support import ROOT, cli, edit, write

FOR_CUDA = ["kernel.cu", "ops.cpp:all_run", "ops/__init__.py:Scale.forward"]
BACKWARD = "ops/__init__.py:Scale.backward"
OTHERS = [
    "make.sh",
    *("ops.cpp:in_a_branch", "ops.cpp:on_one_line", "ops.cpp:in_a_macro"),
    *("ops.cpp:through_a_macro", "ops.cpp:never_instantiated", "ops.cpp:uncalled"),
    *("ops/__init__.py:uncalled", "ops/__init__.py:through_a_constant", "ops/__init__.py:removed"),
]


@pytest.mark.compiles
def test_export_waits_until_each_change_has_run_or_is_accepted(tmp_path):
    repository = shutil.copytree(ROOT / "tests/migration/unrun", tmp_path / "repo")
    theirs = write(repository / "test_parity.py", "theirs = 1\n")
    work, export = (tmp_path / "repo-migration" / name for name in ("work", "export"))

    def migrate(*arguments, status=0):
        return cli("migrate", *arguments, status=status, cwd=repository)

    def record(gradients):
        call = f"with torch.set_grad_enabled({gradients}): ops.scale(x)"
        script = f"import torch, ops; x = torch.ones(3, requires_grad=True)\n{call}"
        migrate("record", "--", sys.executable, "-c", script)

    migrate("init", ".", "--device", "cpu")
    record(gradients=False)
    for name in ("ops.cpp", "kernel.cu", "ops/__init__.py", "make.sh"):
        (work / name).write_text(re.sub(r"\b2\b", "2.0", (work / name).read_text()))
    edit(work / "ops/__init__.py", "def removed(x):\n    return x\n", "")

    output = migrate("export", "--accept", "cuda", status=3)
    accepted = re.search("Accepted, and NOT RUN: (.*)", output)[1].split(", ")
    assert sorted(accepted) == sorted(f"{name} (CUDA)" for name in [*FOR_CUDA, BACKWARD])
    assert sorted(re.findall(r"--accept (\S+)", output)) == sorted(["cuda", *OTHERS])
    assert not export.exists()

    # The recording ran under no_grad(), and its backward is checked all the same.
    python = work / "ops/__init__.py"
    right = python.read_text()
    start = right.index("def backward")
    python.write_text(right[:start] + right[start:].replace("2.0", "-2.0"))
    assert "the gradient of argument 0" in migrate("export", "--accept=*", status=1)
    python.write_text(right)

    output = migrate("export", *(f"--accept={name}" for name in ["cuda", *OTHERS]))
    assert "pytest test_parity_2.py" in output and theirs.read_text() == "theirs = 1\n"
    assert '"parity_calls_2"' in (export / "test_parity_2.py").read_text()
    private = [*export.rglob("*"), *work.with_name("recordings").iterdir()]
    assert not any(path.stat().st_mode & 0o077 for path in private)

    write(work / "tool.py", "print 'Python 2'")
    assert "cannot be read or parsed: tool.py" in migrate("next", status=3)


def test_if_lines_cannot_be_counted_none_has_run(tmp_path):
    def build(*_, **__):
        raise SetupError("no libgcov")

    workspace.create(ROOT / "tests/migration/unrun", tmp_path, "cpu", [])
    edit(tmp_path / "work/ops.cpp", "2 * x", "-2 * x")
    checker = SimpleNamespace(workspace=workspace.Migration(tmp_path), build=build)
    assert find_gaps(checker, Findings(None), None) == [Gap("ops.cpp", "no libgcov")]


def unrun(path, old, new, ran, uncalled=(), on_gpu=False):
    """In `new`, a line with a `;` counts, and those that hold one of the words `ran` did run."""
    lines = {n: line for n, line in enumerate(new.splitlines(), 1) if ";" in line}
    counts = {n: Ran(2 * any(word in line for word in ran)) for n, line in lines.items()}
    change = Change(*({path: File("file", text.encode())} for text in (old, new)))
    coverage = Reached(change, {path: counts}, [path], [], uncalled, on_gpu, on_gpu)
    return {gap.name.rpartition(":")[2]: gap for gap in coverage.gaps()}


def test_device_code_has_run_if_a_kernel_that_leads_to_it_was_launched():
    old = """
        __device__ int inner() { return 1; }
        __global__ void first(int* x) { *x = inner() + 1; }
        __global__ void second(int* x) { *x = 1; }
        void launch(int* x) {
          if (x)
            first<<<2, 2>>>(x);
          else
            second<<<2, 2>>>(x);
        }"""
    assert list(unrun("k.cu", old, old.replace("1", "3"), ["first<"], on_gpu=True)) == ["second"]


def test_the_entry_point_to_record_is_named():
    old = """
        int inner() { return 1; }
        int outer() { return inner(); }
        PYBIND11_MODULE(_C, m) {
          m.def("backward", &outer);
          m.def("short", [] { return 1; });
        }"""
    gaps = unrun("op.cpp", old, old.replace("1;", "2;"), ["m.def"], ["_C.backward", "_C.short"])
    assert gaps["inner"].why == "Record a call of _C.backward."
    assert gaps["PYBIND11_MODULE"].why == "Record a call of _C.short."


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x = -x;", ""),
        ("return 0;", 'TORCH_CHECK(false, "no");'),
        ("SIGN = 1", "SIGN = -1"),
        ("int a, b;", "int b, a;"),
        ("#if A", "#if B"),
    ],
)
def test_a_change_that_adds_no_arithmetic_is_still_a_change(before, after):
    old = """
        const int SIGN = 1;
        struct Pair { int a, b; };
        int f(int x, Pair p) {
          x = -x;
        #if A
          x *= SIGN;
        #endif
          return 0;
        }"""
    assert "f" in unrun("op.cpp", old, old.replace(before, after), ["SIGN =", "struct"])


@pytest.mark.parametrize(
    ("opening", "closing", "needs_gpu"),
    [
        ("if (x.device().is_cuda()) {", "}", True),
        ("if (!x.is_cuda()) {", "}", False),
        ("if (odd || x.is_cuda()) {", "}", False),
        ("if (x.is_cuda()) {\n} else {", "}", False),
        ("#if defined(WITH_CUDA)", "#endif", True),
        ("#ifndef WITH_CUDA", "#endif", False),
        ("#ifdef NO_CUDA", "#endif", False),
        ("#ifdef WITH_CUDA\n#else", "#endif", False),
    ],
)
def test_accepting_cuda_takes_in_no_code_for_the_cpu(opening, closing, needs_gpu):
    old = f"void f(Tensor x) {{\n{opening}\nx.add_(1);\n{closing}\n}}"
    assert unrun("op.cpp", old, old.replace("1", "2"), [])["f"].is_named_by("cuda") == needs_gpu


def test_accepting_cuda_takes_in_what_only_cuda_code_includes():
    old = {"gpu.cpp": '#include <cuda.h>\n#include "part.c"\n', "op.cpp": '#include "both.h"\n'}
    old |= {
        "k.cu": '#include "both.h"\n',
        "part.c": "int f() { g(1); }",
        "both.h": "int h() { g(1); }",
    }
    new = {path: text.replace("1", "2") for path, text in old.items()}
    change = Change(*({p: File("file", t.encode()) for p, t in e.items()} for e in (old, new)))
    gaps = Reached(change, {}, ["op.cpp"], [], [], False, False).gaps()
    assert {gap.name: gap.is_named_by("cuda") for gap in gaps} == {
        "part.c": True,
        "both.h:h": False,
    }


@pytest.mark.parametrize(("module", "is_change"), [("_op", False), ("other", True)])
def test_the_package_around_a_converted_module_need_not_run(module, is_change):
    new = {"_ext/op/__init__.py": File("file", f"from .{module} import *\n".encode())}
    assert bool(Change({}, new).pieces) == is_change


def test_a_file_that_only_old_python_parsed_is_compared_too():
    old = "def f(x):\n    return x.cuda(async=True)\n"
    assert list(unrun("op.py", old, rewritten({"op.py": old})["op.py"], [])) == ["f"]


def test_a_build_script_that_stays_runs_as_part_of_setup_py(tmp_path):
    files = {
        "lib/setup.py": 'from setuptools import setup\nsetup(cffi_modules=["build.py:ffi"])\n',
        "lib/build.py": "from torch.utils.ffi import create_extension\n# Its own.\n"
        'ffi = create_extension("_ext.op", ["op.h"], ["op.c"], relative_to=__file__)\n',
        "lib/op.h": "int f(void);\n",
        "lib/op.c": "int f(void) { return 1; }\n",
    }
    write(tmp_path / "lib/setup.py", rewritten(files)["lib/setup.py"])
    build = SimpleNamespace(
        root=tmp_path, modules=[SimpleNamespace(script="lib/setup.py", kind="setup")]
    )
    assert list(_scripts_that_ran(build)) == ["lib/setup.py", "lib/build.py"]


def test_the_base_that_keeps_an_instance_need_not_run_until_it_is_edited():
    old = "import torch\nclass F(torch.autograd.Function):\n    def forward(self, x):\n"
    old += "        return x\nclass G(F):\n    pass\n"
    new = rewritten({"op.py": old})["op.py"]

    def changed(text):
        before, after = (
            {"op.py": File(content=each.encode(), kind="file")} for each in (old, text)
        )
        return {piece.function for piece in Change(before, after).pieces}

    assert "InstanceFunction.__getattr__" not in changed(new)
    assert "InstanceFunction.__getattr__" in changed(new.replace("value[1:]", "value[2:]"))
