"""What an ffi conversion does about C, generic files and the files around them, with no build."""

import pytest

from scan_support import found, rewritten

BUILD = """\
from torch.utils.ffi import create_extension
create_extension("_ext.op", ["op.h"], ["op.c"], relative_to=__file__).build()
"""
GUARD = '#ifndef TH_GENERIC_FILE\n#define TH_GENERIC_FILE "g.c"\n#else\n{}\n#endif\n'
HOST = '#define op_(N) TH_CONCAT_3(op_, N, Real)\n#include "g.c"\n#include "THGenerateFloatTypes.h"'


def extension(code, **more):
    return {
        "build.py": BUILD,
        "op.h": "int f(int n);\n",
        "op.c": f"#include <TH/TH.h>\n{code}\n",
    } | more


def body(code):
    text = rewritten(extension(f"void g(THLongTensor *t, void *p, const float *c) {{ {code} }}"))
    return text["op.cpp"].partition("*c) { ")[2].removesuffix(" }\n")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "unsigned long long *w = THLongTensor_data(t);",
            "unsigned long long *w = (unsigned long long *)t.data_ptr<int64_t>();",
        ),
        ("long *w = THLongTensor_data(t);", "long *w = t.data_ptr<int64_t>();"),
        ("int *a, *b = p;", "int *a, *b = (int *)p;"),
        ("float *x; x = c + 1;", "float *x; x = (float *)(c + 1);"),
        ("float **x; x[1] = p; *x = p;", "float **x; x[1] = (float *)p; *x = (float *)p;"),
        ("int *x = c ? p : 0;", "int *x = (int *)(c ? p : 0);"),
        ("int n; char *x = &n;", "int n; char *x = (char *)&n;"),
        ("const void *x = c; long n = c - c;", "const void *x = c; long n = c - c;"),
        ("{ int *c = 0; } const float *x = c;", "{ int *c = 0; } const float *x = c;"),
        ("int not = 1;", "int not_ = 1;"),
        (
            "if (t) THLongTensor_free(t); else g(0, 0, 0);",
            "if (t.defined()) {} else ::g(at::Tensor(), 0, 0);",
        ),
    ],
)
def test_c_in_a_function(before, after):
    assert body(before) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("enum Way { UP, DOWN };\nenum Way way;", "enum Way { UP, DOWN };\nunsigned int way;"),
        ("typedef enum { NO = -1 } Answer;", "enum { NO = -1 }; typedef int Answer;"),
        ("enum { WIDTH = 4 };", "enum { WIDTH = 4 };"),
        ("struct Bits { unsigned flag : 3; long whole : 64; };",) * 2,
    ],
)
def test_types(before, after):
    assert rewritten(extension(before))["op.cpp"].endswith(f"{after}\n")


@pytest.mark.parametrize(
    ("code", "generic", "reason"),
    [
        ("struct Bits { unsigned long long key : 40; };", "", "bit-field"),
        ("enum Way { UP = A - B };", "", "whether this enum is signed"),
        ("int f(int n) { goto end; int k = 1; end: return k; }", "", "passes over the declaration"),
        (HOST, "static real table[4];", "outside a generic function"),
        (HOST, "void op_(a)(void) {\n#if defined(TH_REAL_IS_FLOAT) && X\n#endif\n}", "more than"),
        (
            HOST,
            "real op_(a)(void) {\n#ifdef TH_REAL_IS_FLOAT\nint n;\n#endif\nreturn n; }",
            "no `if`",
        ),
    ],
)
def test_what_no_edit_keeps_stays_c(code, generic, reason):
    files = extension(code, **{"g.c": GUARD.format(generic)})
    assert rewritten(files) == files
    [finding] = found(files, "ffi-build")
    assert reason in finding.message


def test_a_generic_function_loses_its_state_in_every_file():
    files = extension(
        '#include "k.h"\nextern THCState *state;\nint f(int n) { return op_aFloat(state, n); }',
        **{
            "k.h": 'extern "C" {\nfloat op_aFloat(THCState *state, float x);\n'
            "double op_aDouble(THCState *state, double x);\n}\n",
            "k.cpp": f'#include <THC/THC.h>\n#include "k.h"\n{HOST}\n',
            "g.c": GUARD.format("real op_(a)(THCState *state, real x) { return x; }"),
        },
    )
    after = rewritten(files | {"build.py": BUILD.replace('"op.c"', '"op.c", "k.cpp"')})
    assert (
        after["k.h"]
        == 'extern "C" {\nextern "C++" template <typename real>\nreal op_a(real x);\n}\n'
    )
    assert after["k.cpp"].endswith('#include "g.c"\nOLD_TH_INSTANTIATE_FLOATS(op_a);\n')
    assert after["op.cpp"].endswith("int f(int n) { return op_a<float>(n); }\n")
    assert found(after) == []


def test_a_c_file_that_is_cpp_is_renamed_and_keeps_its_meaning():
    code = '#include "t.hpp"\nint f(int n) { int *p = new int(abs(n)); return twice(*p); }'
    after = rewritten(extension(code, **{"t.hpp": "template <class T> T twice(T x);\n"}))
    assert after["op.cpp"].endswith(f"{code}\n") and "op.c" not in after


def test_cffi_is_no_longer_required():
    setup = 'from setuptools import setup\nsetup(install_requires=["cffi>=1.0", "numpy"])\n'
    files = extension("", **{"setup.py": setup})
    assert 'install_requires=["numpy"]' in rewritten(files)["setup.py"]
    assert '"cffi>=1.0"' in rewritten(files | {"own.py": "import cffi\n"})["setup.py"]


def test_documents_that_name_what_went_are_noted():
    documents = {
        "README.md": "\nRun:\n\n    python build.py\n",
        "requirements.txt": "numpy\ncffi\n",
    }
    files = extension("")
    for tree in (files, rewritten(files)):
        notes = found(tree | documents, "stale-document")
        assert [(note.file, note.line) for note in notes] == [
            ("README.md", 3),
            ("requirements.txt", 2),
        ]
    kept = files | {"build.py": f"# Mine.\n{BUILD}"}
    assert [note.file for note in found(kept | documents, "stale-document")] == ["requirements.txt"]


def test_a_header_breaks_the_build_only_if_something_includes_it():
    header = {"old.h": "int unused(THCudaTensor *t);\n"}
    assert not any(each.breaks for each in found(rewritten(extension("", **header))))
    assert any(each.breaks for each in found(header | {"op.cpp": '#include "old.h"\n'}))
    assert any(each.breaks for each in found(header))


NEG = """
import torch

class Scale(torch.autograd.Function):
    def __init__(self, by=2):
        self.by = by

    def forward(self, x):
        self.seen = x
        return x * self.by

    def backward(self, grad):
        return grad * self.by

def use(x):
    {}

x = torch.ones(1, requires_grad=True)
Scale(5)(x).backward()
result = use(x.detach())
"""


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("f = Scale(3); return f.forward(x) + f(x)", 6),
        ("return Scale().forward(x) + Scale(by=7).forward(x)", 9),
        ("f = Scale(3); y = f.forward(x); return f.backward(y) + f.seen", 10),
    ],
)
def test_a_function_that_is_driven_by_hand_does_not_block_its_plain_calls(use, expected):
    names = {}
    exec(rewritten({"op.py": NEG.format(use)})["op.py"], names)
    assert (names["result"].tolist(), names["x"].grad.tolist()) == ([expected], [5])


@pytest.mark.parametrize(
    ("forward", "is_static"),
    [
        ("return x * self.grid.view(-1) + self.grid.size(0)", True),
        ("self.y = x + 1; self.y = self.y * 2; self.y[0] = self.grid[1]; return self.y", True),
        ("self.grid[0] = x; return x", False),
        ("return self.grid.add_(x)", False),
        ("kernel(self.grid); return x", False),
        ("return self.grid", False),
    ],
)
def test_a_stored_function_may_have_a_table_that_it_only_reads(forward, is_static):
    code = NEG.format("f = Scale(); return f(x)").replace("by = by", "grid = torch.arange(by)")
    code = code.replace("self.seen = x", forward).replace("self.by", "2")
    assert ("InstanceFunction" not in rewritten({"op.py": code})["op.py"]) == is_static


INLINE = '''
from torch.utils.cpp_extension import load_inline
source = """
at::Tensor f(at::Tensor x) {
  %s
  return x;
}
"""
op = load_inline("op", source, functions=["f"])
'''


def test_the_strings_of_load_inline_are_rewritten():
    after = rewritten({"op.py": INLINE % 'AT_CHECK(x.type().is_cuda(), "no");'})
    assert after["op.py"] == (INLINE % 'TORCH_CHECK(x.is_cuda(), "no");').lstrip()
    [finding] = found({"op.py": INLINE % "THFree(p);"})
    assert (finding.line, finding.automatic) == (4, False)
