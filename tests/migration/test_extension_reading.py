"""What is read from a tree with no compiler: scripts, nvcc lines, flags, headers and patches."""

import ast

import pytest

from atenport._base.errors import UsageError
from atenport._migration.extension.flags import compile_flags, link_flags
from atenport._migration.extension.kernels import kernel_for, kernels_in_scripts
from atenport._migration.extension.model import Prototype
from atenport._migration.extension.patches import patch_files, patched
from atenport._migration.extension.prototypes import read_prototypes
from atenport._migration.extension.scripts import find_scripts, up_to_last_load
from support import write


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("auto s = at::globalContext().lazyInitCUDA();", "auto s = atenport_thc_state();"),
        ("f(\n  at::globalContext().getTHCState())", "f(\n  atenport_thc_state())"),
        ("0, at::globalContext().getCurrentCUDAStream()>>>", "0, atenport_current_stream()>>>"),
        ("x.type().tensor({2}), x.type().tensor()", "x.new_empty({2}), x.new_empty({0})"),
        ("x[0].toCFloat()", "x[0].item<float>()"),
        ("__shfl_down(v, 1)", "__shfl_down_sync(__activemask(), v, 1)"),
        ('char q = \'"\'; x.toCLong(); ""', 'char q = \'"\'; x.item<int64_t>(); ""'),
        ("{ at::globalContext().lazyInitCUDA(); }", None),
        ("__shfl_down_sync(mask, v, 1)", None),
        ('// x.toCFloat()\n/* x.toCFloat() */ "x.toCFloat()"', None),
    ],
)
def test_only_removed_members_in_code_are_patched(old, new):
    assert patched(old) == (new or old)


def test_a_patch_keeps_every_other_byte(tmp_path):
    file = tmp_path / "a.cu"
    file.write_bytes(b"// \xd6\xd0\r\ncudaThreadSynchronize();\r\n")
    diff = patch_files([file], tmp_path, {})
    assert file.read_bytes() == b"// \xd6\xd0\r\ncudaDeviceSynchronize();\r\n"
    assert "--- a/a.cu" in diff and "+cudaDeviceSynchronize();" in diff


def test_outdated_flags_are_dropped_only_with_the_layer():
    old = ["-std=c++11", "-gencode", "arch=compute_50,code=sm_50", "-arch=sm_35"]
    given = [*old, "-O3", "-Xcompiler", "'-fPIC'", "-I inc", "-D", "N=2", "--use_fast_math"]
    flags = compile_flags(given, compat=True)
    assert (flags.kept, flags.includes) == (["-DN=2", "--use_fast_math"], ["inc"])
    assert flags.outdated == ["-std=c++11", *["its own list of GPU architectures"] * 2]
    assert compile_flags(given, compat=False).kept == [*old, *flags.kept]
    assert link_flags(["-lTHC", "-l", "gomp", "-lcudart"]) == ["-lgomp"]


def test_nvcc_lines_are_followed_through_folders_and_variables(tmp_path):
    for name in ("a/k.cu", "b/k.cu", "b/other.cu"):
        write(tmp_path / name, "")
    write(
        tmp_path / "make.sh",
        r"""
        TORCH=$(python -c "import os; print(os.getcwd())")
        ARCH="-gencode arch=compute_30,code=sm_30 \
              -DFAST"
        cd a  # a comment
        $CUDA_PATH/bin/nvcc -c -o k.cu.o k.cu -x cu $ARCH -I ${TORCH}/include
        cd ../b && $(which nvcc) -c "k.cu" -o out/kernel.so -I. > log
        # nvcc -c other.cu
        """,
    )
    first, second = known = kernels_in_scripts(tmp_path)
    assert (first.output, first.sources) == (tmp_path / "a/k.cu.o", (tmp_path / "a/k.cu",))
    assert first.flags == ("-gencode", "arch=compute_30,code=sm_30", "-DFAST")
    assert (second.output, second.flags) == (tmp_path / "b/out/kernel.so", ("-I.",))
    assert kernel_for(tmp_path / "b/build/k.o", known, tmp_path).sources == (tmp_path / "b/k.cu",)
    assert kernel_for(tmp_path / "missing.o", known, tmp_path) is None


def test_prototypes_are_read_as_cffi_read_them(tmp_path):
    header = write(
        tmp_path / "a.h",
        """
        #pragma once
        // int hidden(void);
        int first(THCudaTensor * input,  // why; not
                  const unsigned int count, float scale[]);
        THFloatTensor*second(void);
        void third(long long, int);
        """,
    )
    types = ("THCudaTensor*", "unsigned int", "float*")
    assert read_prototypes(header) == [
        Prototype("first", "int", types, ("input", "count", "scale")),
        Prototype("second", "THFloatTensor*", (), ()),
        Prototype("third", "void", ("long long", "int"), None),
    ]
    with pytest.raises(UsageError, match="cannot bind `void each"):
        read_prototypes(write(header, "void each(void (*visit)(int));"))


@pytest.mark.parametrize(
    ("imports", "load"),
    [
        ("from torch.utils.cpp_extension import load", "load"),
        ("from torch.utils.cpp_extension import load as jit", "jit"),
        ("from torch.utils import cpp_extension", "cpp_extension.load"),
        ("import torch.utils.cpp_extension", "torch.utils.cpp_extension.load"),
    ],
)
def test_a_module_is_run_only_as_far_as_its_last_load(tmp_path, imports, load):
    start = f"{imports}\n\ndef get(name):\n    return {load}(name, [])\nop = get('op')"
    script = write(tmp_path / "op.py", f"{start}\ntrain(torch.load('weights'))\n")
    write(tmp_path / "other.py", f"{imports}\ntorch.load('weights')\n")
    write(tmp_path / "train.py", "# See ext_modules in setup(), or ffi.create_extension()\n")
    assert list(find_scripts(tmp_path)) == [(script, "jit")]
    assert ast.unparse(up_to_last_load(script)) == start
