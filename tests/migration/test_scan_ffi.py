"""An ffi extension becomes C++. One build checks its results, and the worked examples' too."""

import json
import subprocess
import sysconfig

import pytest
import torch
from torch.utils import cpp_extension

from atenport._migration.scan.rules import GROUPS, RULES
from scan_support import found, rewritten, tree, write_tree
from support import TIMEOUT, python

PACKAGE = {
    "pkg/__init__.py": "",
    "pkg/build.py": """
        import glob
        from os import path
        import torch
        from torch.utils.ffi import create_extension

        here = path.dirname(path.abspath(__file__))
        sources, headers, options = ["src/rows.c"], ["src/rows.h"], dict(with_cuda=False)
        if torch.cuda.is_available():
            sources.append("src/gpu.c")
            headers += ["src/%s.h" % name for name in ["gpu"]]
            options = dict(with_cuda=True, extra_objects=[path.join(here, "out", "kernels.o")])
        print(sources)
        ffi = create_extension("_ext.rows", headers, sources, relative_to=__file__,
                               extra_compile_args=["-std=c99", "-O1"], **options)
        """,
    "pkg/make.sh": """
        cd src
        if true; then
          nvcc -c -o ../out/kernels.o gpu.cu -D WIDE=1 -arch=sm_52
        fi
        cd ..
        python3 build.py
        """,
    "pkg/src/rows.h": "long add_rows(THDoubleTensor *in, THDoubleTensor * out, float new);\n",
    "pkg/src/rows.c": """
        #include <TH/TH.h>
        #define real double

        static real weight(THDoubleTensor *weights, long row) {
          return weights == NULL ? 1 : THDoubleTensor_get1d(weights, row);
        }

        long add_rows(THDoubleTensor *in, THDoubleTensor * out, float new) {
          THArgCheck(in->nDimension == 2, 1, "%d dims, not %s", THDoubleTensor_nDimension(in), "2");
          THDoubleTensor *source = in, *unused = NULL;
          real *restrict sums = calloc(source->size[1], sizeof(real));
          THDoubleTensor_resize1d(out, THDoubleTensor_size(in, in->nDimension - 1));
          THDoubleTensor_fill(out, new);
          for (long i = 0; i < in->size[0]; i++)
            for (long j = 0; j < in->size[1] && !unused; j++)
              sums[j] += THDoubleTensor_data(in)[i * in->stride[0] + j * in->stride[1]]
                  * weight(NULL, i);
          for (long j = 0; j < in->size[1]; j++)
            THDoubleTensor_set1d(out, j, THDoubleTensor_get1d(out, j) + sums[j]);
          THDoubleTensor_cadd(out, out, 0.5 + 0.5, out);
          free(sums);
          return THDoubleTensor_nElement(in);
        }
        """,
    "pkg/src/gpu.h": "void on_gpu(THCudaTensor *x);\n",
    "pkg/src/gpu.c": """
        #include <THC/THC.h>
        extern THCState *state;
        void launch(float *x, cudaStream_t stream);
        void on_gpu(THCudaTensor *x) {
          launch(THCudaTensor_data(state, x), THCState_getCurrentStream(state));
        }
        """,
    "pkg/src/gpu.cu": 'extern "C" void launch(float *x, cudaStream_t s) { k<<<1,1,0,s>>>(x); }\n',
}
DESCRIBE = """
import json, runpy, setuptools, torch.utils.cpp_extension as extensions
extensions.CUDAExtension = extensions.CppExtension  # Needs no toolkit.
setuptools.setup = lambda ext_modules, **_: print(json.dumps([
    [each.name, each.sources, each.define_macros, each.extra_compile_args] for each in ext_modules
]))
runpy.run_path("setup.py")
"""
CHECK = """
import pytest, torch
from pkg._ext import rows

x, out = torch.arange(6.0).double().view(3, 2).t(), torch.empty(0).double()
assert rows.add_rows(x, out, 10) == 6
assert out.tolist() == [22, 30, 38] and not out.requires_grad
with pytest.raises(RuntimeError, match="^1 dims, not 2"):
    rows.add_rows(out, out, 0)
with pytest.raises(TypeError, match="out must be a Double tensor on cpu"):
    rows.add_rows(x, out.float(), 0)

columns = torch.randn(3, 4)
sums = columns.clone()
rows.running_sum(sums, 0)
torch.testing.assert_close(sums, columns.cumsum(0))
"""


@pytest.mark.compiles
def test_the_converted_extension_builds_and_keeps_its_import(tmp_path):
    after = rewritten(PACKAGE)
    assert not any(finding.breaks for finding in found(after))
    write_tree(tmp_path, after)
    # One translation unit, since torch's headers are nearly all of the cost.
    examples = ("apply-macro", "generic-file", "th-lifetime", "th-other", "type-factory")
    bindings = after["pkg/src/rows_bindings.cpp"].removesuffix("}\n")
    (tmp_path / "pkg/src/all.cpp").write_text(
        "#include <torch/extension.h>\nvoid use(at::Tensor) {}\n"
        + "".join(RULES[name].example.after for name in examples)
        + f'{bindings}m.def("running_sum", running_sum);\n}}\n'
        + '#include "rows.cpp"\n'
    )
    folders = [*cpp_extension.include_paths(), sysconfig.get_paths()["include"]]
    command = [
        *(cpp_extension.get_cxx_compiler(), "-std=c++20", "-shared", "-fPIC", "pkg/src/all.cpp"),
        *("-DTORCH_EXTENSION_NAME=_rows", "-o", "pkg/_ext/rows/_rows.so"),
        *(f"-I{folder}" for folder in folders),
        *(f"-L{torch.__path__[0]}/lib", "-lc10", "-ltorch_cpu", "-ltorch_python"),
    ]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=TIMEOUT)
    python("-c", CHECK, cwd=tmp_path, status=0)


@pytest.mark.slow
def test_the_setup_script_builds_the_kernels_too(tmp_path):
    after = rewritten(PACKAGE)
    write_tree(tmp_path, {name: text for name, text in after.items() if "_ext" not in name})
    output = python("-c", DESCRIBE, cwd=tmp_path / "pkg", env={"FORCE_CUDA": 1}, status=0).stdout
    sources = ["src/rows_bindings.cpp", "src/rows.cpp", "src/gpu_host.cpp", "src/gpu.cu"]
    flags = {"cxx": ["-O1"], "nvcc": ["-DWIDE=1"]}
    assert json.loads(output.splitlines()[-1]) == [
        ["_ext.rows._rows", sources, [["WITH_CUDA", None]], flags]
    ]
    assert (tmp_path / "pkg/_ext/rows/__init__.py").read_text() == "from ._rows import *\n"
    assert 'extern "C" void launch(float *x, cudaStream_t stream);' in after["pkg/src/gpu_host.cpp"]
    assert after["pkg/make.sh"] == (
        "cd src\nif true; then\n  true\nfi\ncd ..\npython3 setup.py build_ext --inplace\n"
    )
    assert "pkg/build.py" not in after and "pkg/src/rows.c" not in after


@pytest.mark.parametrize(
    ("arguments", "script"),
    [('cffi_modules=["build.py:ffi"]', "setup.py"), ("ext_modules=[]", "setup_extension.py")],
)
def test_the_packages_own_setup_script_is_extended_if_it_can_be(arguments, script):
    own = f'from setuptools import setup\n\nsetup(name="mine", {arguments})\n'
    after = rewritten(PACKAGE | {"pkg/setup.py": own})
    assert 'setup(name="mine", ext_modules=' in after["pkg/setup.py"]
    assert "ext_modules=torch_extensions()" in after[f"pkg/{script}"]
    assert f"python3 {script} build_ext --inplace" in after["pkg/make.sh"]


def test_a_build_run_from_another_folder_moves_there():
    after = rewritten(PACKAGE | {"all.sh": "python pkg/build.py || exit\n"})
    assert after["all.sh"] == '(cd "pkg" && python setup.py build_ext --inplace) || exit\n'


def test_no_other_group_touches_the_c():
    others = [group for group in GROUPS if group != "ffi"]
    after = rewritten(PACKAGE, others)
    assert {name for name, data in tree(PACKAGE).files.items() if after[name] != data.decode()} == {
        "pkg/make.sh"
    }
    assert rewritten(after) == rewritten(PACKAGE, ["ffi"])


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("build.py", '["src/rows.c"]', "find()", "sources is computed"),
        ("build.py", "print(", "while x: sources.pop()\n        print(", "sources is computed"),
        ("build.py", "print(", "setup(", "also calls setup()"),
        ("build.py", "print(", "add_more(", "sources is computed"),
        ("build.py", "print(sources)", "os.system('nvcc -DX -c gpu.cu')", "runs nvcc itself"),
        ("build.py", "print(sources)", "with x: create_extension('b')", "cannot be followed"),
        ("build.py", "**options)", "**options); ffi.cdef('int x;')", "more than build()"),
        ("make.sh", "WIDE=1", "WIDE=$WIDTH", "nvcc is given -DWIDE=$WIDTH at pkg/make.sh:3"),
        ("make.sh", "cd ..", "nvcc -o kernels.o gpu.cu -DTALL", "differ in their flags"),
        ("src/gpu.c", "extern THCState", '#include "rows.c"\nextern THCState', "would be renamed"),
        ("build.py", "src/rows.c", "../../rows.c", "outside the tree"),
        ("build.py", "src/rows.c", "src/lost.c", "pkg/src/lost.c is missing"),
        ("src/rows.h", "float new", "void *values", "`void *`, which needs its own binding"),
        ("src/rows.c", "#define real double", "#include <THGenerateAllTypes.h>", "generic files"),
    ],
)
def test_an_extension_that_needs_a_person_is_left_whole(name, old, new, reason):
    files = PACKAGE | {f"pkg/{name}": PACKAGE[f"pkg/{name}"].replace(old, new)}
    after = rewritten(files)
    assert all(
        after[k] == data.decode() for k, data in tree(files).files.items() if "make" not in k
    )
    [finding] = found(files, "ffi-build")
    assert reason in finding.message and not finding.automatic


def test_a_call_with_no_rewrite_is_left_in_the_converted_file():
    source = PACKAGE["pkg/src/rows.c"].replace("free(sums);", "THDoubleTensor_kthvalue(in);")
    after = rewritten(PACKAGE | {"pkg/src/rows.c": source})
    assert "THDoubleTensor_kthvalue(in);" in after["pkg/src/rows.cpp"]
    left = [finding.rule for finding in found(after) if finding.breaks]
    assert left == ["th-header", "th-tensor"]


@pytest.mark.parametrize(
    "test",
    ["sys.platform != 'darwin'", "'linux' in sys.platform", "sys.platform.startswith('linux')"]
    + ["platform.system() == 'Linux'", "os.name not in ('nt', 'java')"],
)
def test_a_script_is_read_as_on_linux(test):
    script = f"""
        import os, platform, sys
        from torch.utils.ffi import create_extension
        flags = ["-fopenmp"] if {test} else ["-DAPPLE"]
        create_extension("_ext.a", ["a.h"], ["a.c"], extra_compile_args=flags).build()
        """
    after = rewritten({"build.py": script, "a.h": "int f();\n", "a.c": "int f() { return 1; }\n"})
    assert 'extra_compile_args=["-fopenmp"]' in after.get("setup.py", after.get("build.py"))
