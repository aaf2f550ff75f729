"""Calls whose meaning changed are spelt out in code of their era, and nowhere else."""

import pytest

from scan_support import found, rewritten

OLD = "void check(at::Tensor x) { AT_CHECK(x.toCFloat()); }\n"
SETUP = "from torch.utils import cpp_extension\n"


def kept(files):
    after = rewritten(files, ["meaning"])
    assert rewritten(after, ["meaning"]) == after
    return after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("g(at::empty_like(x, o));", "g(at::empty_like(x, o).contiguous());"),
        ("g(ones_like(x[0].clone()));", "g(ones_like(x[0].clone().contiguous()).contiguous());"),
        ("g(at::zeros_like(x, at::MemoryFormat::Preserve), module->clone(), my::clone(x));",) * 2,
        (
            "g(torch::full({2}, -1), at::full({2}, 1, o));",
            "g(torch::full({2}, -1.0), at::full({2}, 1, o));",
        ),
        (
            "auto i = x.to(at::kInt); g(i / x.size(1) + 1);",
            'auto i = x.to(at::kInt); g(i.div(x.size(1), "trunc") + 1);',
        ),
        (
            "auto i = x.to(at::kInt); i /= (a + b);",
            'auto i = x.to(at::kInt); i.div_((a + b), "trunc");',
        ),
        ("auto i = x.to(at::kInt); g(a * i / 2, i / (float)n, x / 2);",) * 2,
        ("auto i = x.to(at::kInt); i = x; g(i / 2);",) * 2,
        ("auto n = x.to(at::kInt).size(0); g(n / 2);",) * 2,
    ],
)
def test_cpp(before, after):
    code = f"void f(at::Tensor x) {{ {before} }}\n"
    assert kept({"op.cpp": OLD + code})["op.cpp"].endswith(f"{{ {after} }}\n")
    assert kept({"op.cpp": code}) == {"op.cpp": code}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("th.zeros_like(x).int()", "th.zeros_like(x).contiguous().int()"),
        ("np.zeros_like(x), th.ones_like(x, requires_grad=True), x.clone().contiguous()",) * 2,
        ("x.size(0), 1 - (x > 0)", "x.size(0), 1 - (x > 0).byte()"),
        ("1 - (n > 0), x.gt(0) + 1, x.gt(0) * x.lt(1)",) * 2,
        ("x.int() / (n + 1)", 'x.int().div(n + 1, rounding_mode="trunc")'),
        ("(x.long()) / n.m", '(x.long()).div(n.m, rounding_mode="trunc")'),
        ("int(n) / 2, np.zeros(2, np.int64) / 2, x.long().float() / 2",) * 2,
        ("F.affine_grid(x, size=n)", "F.affine_grid(x, size=n, align_corners=True)"),
        ("F.affine_grid(x, n, False), th.full(n, 1, dtype=d)",) * 2,
    ],
)
def test_python(before, after):
    head = "import numpy as np, op, torch as th, torch.nn.functional as F\n"
    other = f"def model(x, n):\n    return {before}\n"
    wrapper = "def wrapper(x, n):\n    op.check(x)\n    return {}\n"
    files = {"op.cpp": OLD, "op.py": head + other + wrapper.format(before)}
    assert kept(files)["op.py"] == head + other + wrapper.format(after)


def test_each_build_script_has_its_own_era():
    code = "void f(at::Tensor x) { g(x.clone()); }\n"
    files = {"old/setup.py": SETUP, "old/a.cpp": OLD, "old/src/b.cpp": code}
    files |= {"new/setup.py": SETUP, "new/b.cpp": code}
    assert [each.file for each in found(files, "old-default")] == ["old/src/b.cpp"]
