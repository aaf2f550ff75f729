"""Every name in the table of what torch removed is found, and nothing that only looks like one."""

import pytest
import torch

from atenport._migration.scan.extensions import declared_extensions
from atenport._migration.scan.removed import removed
from scan_support import found, rewritten, tree

HEAD = "#include <torch/extension.h>\n"


def use_of(kind, name):
    owner, _, member = name.rpartition("::")
    receiver = "at::globalContext()" if owner == "Context" else "x"
    return {
        "header": f"#include <{name}>",
        "member": f"void f(at::Tensor x) {{ g({receiver}.{member}()); }}",
        "module": f"import {name}",
        "python": f"{name}()",
        "method": f"{name}(x)",
    }.get(kind, f"void f() {{ {name}(a, b, c); }}")


@pytest.mark.parametrize(
    "kind", ["header", "macro", "name", "member", "th", "module", "python", "method"]
)
def test_every_removed_name_is_found(kind):
    file, head = (
        ("op.py", "import torch\n") if kind in ("module", "python", "method") else ("op.cu", HEAD)
    )
    names = list(removed(kind))
    findings = found({file: head + "".join(f"{use_of(kind, name)}\n" for name in names)})
    lines = {finding.line for finding in findings}
    assert [name for line, name in enumerate(names, 2) if line not in lines] == []


@pytest.mark.parametrize("kind", ["macro", "name", "member"])
def test_the_table_says_which_names_are_rewritten(kind):
    for name, entry in removed(kind).items():
        if "rewrite" in entry.cover and not name.endswith("getTHCState"):
            after = rewritten({"op.cu": HEAD + use_of(kind, name)})["op.cu"]
            assert not any(finding.breaks for finding in found({"op.cu": after})), name


def test_this_torch_lacks_the_python_names():
    for name in removed("python").keys() - {"torch.fft"}:
        owner, _, attribute = name.rpartition(".")
        left = getattr(torch, attribute, None) if owner == "torch" else None
        assert left is None or left.__module__ == "torch._linalg_utils", name  # Those only raise.


@pytest.mark.parametrize(
    "files",
    [
        {"op.cpp": f"{HEAD}#include <glog/logging.h>\nvoid f() {{ CHECK_EQ(1, 2); }}"},
        {"op.cpp": f"{HEAD}#define CHECK_EQ(a, b)\nvoid f() {{ CHECK_EQ(1, 2); }}"},
        {"op.cpp": "void f() { CHECK_EQ(1, 2); }"},
        {"op.cu": f"{HEAD}at::philox_engine f(Accessor<float, torch::RestrictPtrTraits> x);"},
        {"op.cpp": f"{HEAD}void f(at::Tensor x, Solver s) {{ s.solve(x); torch::fft::fft(x); }}"},
        {"op.cpp": f"{HEAD}#if TORCH_VERSION_MAJOR < 1\nauto y = at::gesv(a, b);\n#endif\n"},
        {"op.py": "import torch, numpy\ntorch.fft.fft(x)\nsolver.solve(x)\nnumpy.potrf(x)\n"},
        {"op.py": "try:\n    from torch._six import raise_from\nexcept ImportError:\n    pass\n"},
    ],
)
def test_what_is_not_torchs_or_has_a_fallback_is_left(files):
    assert found(files) == []


def test_six_becomes_python_3():
    code = "import torch\nfrom torch._six import container_abcs as abcs, inf\nok = torch._six.PY3\n"
    names = {}
    exec(rewritten({"op.py": code})["op.py"], names)
    assert (names["abcs"].__name__, names["inf"], names["ok"]) == (
        "collections.abc",
        float("inf"),
        True,
    )


def test_each_extension_is_listed_with_its_era_and_devices():
    files = {
        "a/build.py": """
            from torch.utils.ffi import create_extension
            create_extension("_ext.a", ["a.h"], ["a.c"], with_cuda=True)
            """,
        "b/setup.py": """
            from torch.utils.cpp_extension import CppExtension, CUDAExtension, load
            kind = CUDAExtension if gpu else CppExtension
            kind("both", ["old.cpp"]), CppExtension(name="new", sources=["new.cpp"])
            """,
        "b/old.cpp": "void f() { AT_CHECK(true); }\n",
        "b/new.cpp": "#ifndef TORCH_CHECK\n#define TORCH_CHECK AT_CHECK\n#endif\n",
        "c/CMakeLists.txt": "find_package(Torch REQUIRED)\nadd_library(ops SHARED ops.cpp)\n",
    }
    listed = {e.name: (e.devices, e.era and e.era.last) for e in declared_extensions(tree(files))}
    assert listed == {
        "_ext.a": ("CUDA", (0, 4)),
        "both": ("CPU and CUDA", (1, 4)),
        "new": ("CPU", None),
        "ops": ("CPU", None),
    }
