"""Building a user's own extension as it stands, and making their imports find the build."""

import shutil
import textwrap

import pytest

from atenport._base.errors import SetupError, UsageError
from atenport._base.files import write_json
from atenport._migration.extension.build import build_tree
from atenport._migration.extension.ffi import load_functions
from support import ROOT, python, write

pytestmark = pytest.mark.compiles

EXAMPLES = ROOT / "examples"
# Python's own API compiles in a moment, where pybind takes many seconds.
TINY_MODULE = """
    #include <Python.h>
    #include <c10/macros/Export.h>
    static PyObject* answer(PyObject*, PyObject*) { return PyLong_FromLong(ANSWER); }
    static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, ""}, {}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "tiny", "", -1, methods};
    #define PASTE(a, b) a##b
    #define INIT(name) PASTE(PyInit_, name)
    PyMODINIT_FUNC INIT(TORCH_EXTENSION_NAME)() { return PyModule_Create(&module); }
"""
PREAMBLE = """
import msgspec, pathlib, runpy, sys, torch
from atenport._migration.extension.activate import activate, entry_points
from atenport._migration.extension.model import Build
build, calls = msgspec.json.decode(pathlib.Path(sys.argv[1]).read_bytes(), type=Build), []
activate(build, lambda entry, call: lambda *given: (calls.append(entry.key), call(*given))[1])
"""


@pytest.fixture
def run(tmp_path_factory):
    """Runs code in a fresh process with a build active. `calls` lists the native calls so far."""

    def run(build, code, status=0):
        file = tmp_path_factory.mktemp("build") / "build.json"
        write_json(file, build)
        code = PREAMBLE + textwrap.dedent(code)
        return python("-c", code, file, status=status, cwd=file.parent).stdout

    return run


def contents(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


def setup_script(*extensions, before=""):
    imports = "from setuptools import setup\nfrom torch.utils.cpp_extension import *"
    return f"{imports}\n{before}\nsetup(ext_modules=[{', '.join(extensions)}])\n"


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("name", ["box_pool", "row_shift"])
def test_an_example_runs_untouched_from_another_copy(name, device, tmp_path, run):
    original, checkout = (shutil.copytree(EXAMPLES / name, tmp_path / n) for n in "ab")
    before = contents(tmp_path)
    build = build_tree(original, cuda=device == "cuda")
    output = run(
        build,
        f"""
        sys.path.insert(0, {str(checkout)!r})
        sys.argv = ["demo.py", {device!r}]
        runpy.run_path({str(checkout / "demo.py")!r})
        assert set(calls) <= {{entry.key for entry in entry_points()}}
        print(*calls[:2])
        """,
    )
    suffix = "_cuda" if device == "cuda" else ""
    keys = "_C.{}" if name == "box_pool" else "shift.row_shift_{}" + suffix
    assert f"{name} agrees" in output
    assert f"{keys.format('forward')} {keys.format('backward')}" in output
    assert ("+THCState* state = atenport_thc_state();" in build.patch) == (
        (name, device) == ("box_pool", "cuda")
    )
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "cause"),
    [("box_pool", r"C\+\+(17|20)|TH/TH.h"), ("row_shift", "No module named 'torch.utils.ffi'")],
)
def test_an_example_does_not_build_with_plain_torch(name, cause):
    with pytest.raises(SetupError, match=cause) as caught:
        build_tree(EXAMPLES / name, compat=False, cuda=False)
    assert str(EXAMPLES / name) in str(caught.value)


def test_several_extensions_of_every_kind_are_found_and_imported(tmp_path, run):
    for number, package in enumerate(("first", "second"), 1):
        write(tmp_path / package / "tiny.cpp", TINY_MODULE)
        extension = f"CppExtension('_C', ['tiny.cpp'], define_macros=[('ANSWER', {number})])"
        before = "import not_installed, os\nos.mkdir('version')\n"
        before += "open('version/__init__.py', 'w').write('from .._C import *\\nnumber = 7')"
        write(tmp_path / package / "setup.py", setup_script(extension, before=before))
        write(tmp_path / package / "__init__.py", "from . import _C, version")
    write(tmp_path / "tiny.c", TINY_MODULE)  # load() compiles it as C++.
    write(tmp_path / "gpu/setup.py", setup_script("CUDAExtension('on_gpu', ['k.cu'])"))
    write(tmp_path / "broken/setup.py", setup_script(before="raise SystemExit('no way')"))
    write(
        tmp_path / "jit.py",
        """
        import os
        from torch.utils.cpp_extension import load
        def get(name, answer):
            source = os.path.join(os.path.dirname(__file__), "tiny.c")
            return load(name, [source], extra_cflags=[f"-DANSWER={answer}"])
        early = get("early", 3)
        """,
    )
    before = contents(tmp_path)
    build = build_tree(tmp_path, compat=False, cuda=False)
    assert sorted(module.label for module in build.modules) == ["early", "first._C", "second._C"]
    assert {each.name: each.reason for each in build.skipped} == {
        "broken/setup.py": "it stops with SystemExit: no way",
        "on_gpu": "it needs CUDA, and this build is for the CPU alone",
    }
    output = run(
        build,
        """
        import first, second, jit
        modules = first._C, second._C, jit.early, jit.get("late", 4)
        print(*(module.answer() for module in modules), first.version.number, *calls)
        import on_gpu
        """,
        status=1,
    )
    assert "1 2 3 4 7 first._C.answer second._C.answer early.answer late.answer" in output
    assert "on_gpu was not built: it needs CUDA" in output
    assert contents(tmp_path) == before


def test_only_what_changed_is_compiled_wherever_the_tree_lies(tmp_path):
    def compiled(tree):
        names = []
        build_tree(tree, compat=False, cuda=False, progress=lambda *step: names.append(step[2]))
        return set(names) - {""}

    old, new = tmp_path / "old", tmp_path / "new"
    write(old / "tiny.cpp", f"#define ANSWER 1\n{TINY_MODULE}")
    write(old / "other.cpp", '#include "other.h"')
    write(old / "inc/other.h", "")
    extension = "CppExtension('tiny', ['tiny.cpp', 'other.cpp'], include_dirs=['inc'])"
    write(old / "setup.py", setup_script(extension))
    compiled(old)
    shutil.copytree(old, new)
    write(new / "inc/other.h", f"// {tmp_path} {new.stat().st_mtime_ns}")
    assert compiled(new) == {"other.cpp"}


@pytest.mark.parametrize(
    ("start", "flags"),
    [
        ('\ufeff#include "a.h"', []),
        ('/* Why. */ #include "a.h"', []),
        ("", ["-include", "a.h"]),
    ],
    ids=["byte-order mark", "comment", "flag"],
)
def test_an_edit_to_a_header_is_seen_however_it_is_included(tmp_path, start, flags):
    (tmp_path / "tiny.cpp").write_text(f"{start}\n{TINY_MODULE}", "utf-8")
    extension = f"CppExtension('tiny', ['tiny.cpp'], extra_compile_args={flags})"
    write(tmp_path / "setup.py", setup_script(extension))
    libraries = set()
    for answer in (1, 2):
        write(tmp_path / "a.h", f"#define ANSWER {answer}")
        libraries.add(build_tree(tmp_path, compat=False, cuda=False).modules[0].library)
    assert len(libraries) == 2


def test_a_late_load_takes_the_trees_source_and_not_the_current_folders(tmp_path, run):
    late = "from torch.utils.cpp_extension import load\nget = lambda: load('late', ['tiny.cpp'])"
    for answer, folder in enumerate(("tree", "checkout")):
        write(tmp_path / folder / "tiny.cpp", f"#define ANSWER {answer}\n{TINY_MODULE}")
        write(tmp_path / folder / "jit.py", late)
    code = f"import jit, os; os.chdir({str(tmp_path / 'checkout')!r}); print(jit.get().answer())"
    assert run(build_tree(tmp_path / "tree", compat=False, cuda=False), code).split()[-1] == "0"


def test_only_knows_an_ffi_extension_by_its_old_name_after_the_rewrite(tmp_path):
    write(tmp_path / "tiny.cpp", f"#define ANSWER 1\n{TINY_MODULE}")
    write(tmp_path / "setup.py", setup_script("CppExtension('ops.shift._shift', ['tiny.cpp'])"))
    assert build_tree(tmp_path, compat=False, cuda=False, only=["ops.shift"]).modules


def test_a_script_that_starts_its_own_build_is_held_back(tmp_path):
    marker = tmp_path / "ran"
    write(tmp_path / "tree/make.sh", f"touch {marker}")
    before = "import os, subprocess\nos.system('sh make.sh')\n"
    before += (
        "subprocess.check_call(['sh', 'make.sh'])\nsubprocess.run(['sh', 'make.sh'], check=True)"
    )
    extension = "CUDAExtension('on_gpu', ['k.cu'])"
    write(tmp_path / "tree/setup.py", setup_script(extension, before=before))
    with pytest.raises(SetupError, match="on_gpu: it needs CUDA"):
        build_tree(tmp_path / "tree", cuda=False)
    assert not marker.exists()


def test_a_cpu_build_leaves_out_kernels_that_a_script_always_links(tmp_path):
    script = """
        import torch
        from torch.utils.ffi import create_extension
        gpu = torch.cuda.is_available()
        sources = {cpu} + ["gpu.c"] * gpu
        create_extension("{name}", ["op.h"], sources, with_cuda=gpu, extra_objects=["k.cu.o"])
    """
    write(tmp_path / "build_both.py", script.format(name="both", cpu=["op.c"]))
    write(tmp_path / "build_gpu.py", script.format(name="gpu_only", cpu=[]))
    write(tmp_path / "op.h", "int one(void);")
    write(tmp_path / "op.c", "int one(void) { return 1; }")
    write(tmp_path / "k.cu", "__global__ void k() {}")
    build = build_tree(tmp_path, cuda=False)
    assert [(module.name, module.sources) for module in build.modules] == [("both", ("op.c",))]
    assert [each.name for each in build.skipped if "needs CUDA" in each.reason] == ["gpu_only"]


@pytest.mark.parametrize(("tensor", "size"), [("Cuda", 8 + 4), ("CudaHalf", 8 + 4 + 2)])
def test_generic_cuda_code_gets_a_half_type_only_if_python_can_pass_one(tmp_path, tensor, size):
    script = "from torch.utils.ffi import create_extension\n"
    script += "create_extension('op', ['op.h'], ['op.c'], include_dirs=['.'])"
    write(tmp_path / "build.py", script)
    write(tmp_path / "op.h", f"int sizes(void);\nvoid f(struct TH{tensor}Tensor *x);")
    write(tmp_path / "generic.c", "+ sizeof(real)")
    code = """
        #include <TH/TH.h>
        void f(void *x) {}
        int sizes(void) { return 0
        #define THC_GENERIC_FILE "generic.c"
        #include <THC/THCGenerateFloatTypes.h>
        ; }
    """
    write(tmp_path / "op.c", code)
    [module] = build_tree(tmp_path, cuda=False).modules
    assert load_functions(module)["sizes"]() == size


def test_a_tree_that_cannot_be_built_says_why(tmp_path):
    with pytest.raises(UsageError, match="is not a folder"):
        build_tree(tmp_path / "absent")
    with pytest.raises(UsageError, match="builds no extension"):
        build_tree(tmp_path)
    write(tmp_path / "setup.py", setup_script("CppExtension('a', ['gone.cpp'])"))
    with pytest.raises(UsageError, match=f"{tmp_path}/setup.py builds gone.cpp, which does not"):
        build_tree(tmp_path, cuda=False)


def test_a_cast_from_aten_to_th_is_refused(tmp_path):
    cast = "auto raw = (THFloatTensor*)tensor.unsafeGetTensorImpl();"
    write(tmp_path / "a.cpp", f"#include <TH/TH.h>\n{cast}")
    write(tmp_path / "setup.py", setup_script("CppExtension('a', ['a.cpp'])"))
    with pytest.raises(SetupError, match="a.cpp casts an at::Tensor to a TH tensor"):
        build_tree(tmp_path, cuda=False)


def test_old_style_functions_and_uint8_masks_work():
    code = """
        import torch
        from atenport._migration.extension.old_torch import restore
        restore()

        class Base(torch.autograd.Function):
            def __init__(self, scale):
                super().__init__()
                self.scale = scale

            def forward(self, x, y):
                self.save_for_backward(x, y)
                order = x.argsort()
                self.mark_non_differentiable(order)
                return self.scale * x * y, order

        class Product(Base):
            def forward(self, x, y):
                return super(Product, self).forward(x, y)

            def backward(self, gradient, _):
                assert self.needs_input_grad == (True, False)
                return self.scale * gradient * self.saved_tensors[1], None

        x, product = torch.ones(1, requires_grad=True), Product(10)
        (a, _), (b, _) = product(x, torch.tensor([2.0])), product(x, torch.tensor([3.0]))
        (a + 100 * b).backward()
        print(x.grad.item())  # Each call kept what it saved.

        y, mask = torch.tensor([1.0, 2.0, 3.0], requires_grad=True), torch.ByteTensor([1, 0, 1])
        (y.masked_fill(mask, 5).sum() + y.masked_select(mask).square().sum()).backward()
        print(y.grad.tolist(), torch.zeros(3).masked_scatter_(mask, y.detach()).tolist())
    """
    output = python("-c", textwrap.dedent(code), status=0).stdout
    assert output.endswith("3020.0\n[2.0, 1.0, 6.0] [1.0, 0.0, 2.0]\n")
    assert "autograd" not in output  # No warning of the old style.
