"""Hazards are mended on request, and never by a plain rewrite."""

import pytest

from atenport._migration.scan.engine import mend
from atenport._migration.scan.rules import MENDS, RULES
from scan_support import found, rewritten, tree

STREAM = "c10::cuda::getCurrentCUDAStream()"


def mended(files, names=tuple(MENDS)):
    result = mend(tree(files), names)
    assert mend(result.tree, names).changes == []
    return {name: data.decode() for name, data in result.tree.files.items()}


@pytest.mark.parametrize(
    "rule", [rule for rule in RULES.values() if rule.mend], ids=lambda r: r.name
)
def test_a_mend_ends_its_own_hazard_alone(rule):
    files = {rule.example.file: rule.example.before}
    assert rewritten(files) == files
    assert found(mended(files, MENDS.keys() - {rule.mend}), rule.name)
    assert found(mended(files, [rule.mend]), rule.name) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("k<<<g, b>>>(x);", f"k<<<g, b, 0, {STREAM}>>>(x);"),
        ("k<T><<<g, b, n, 0>>>(x);", f"k<T><<<g, b, n, {STREAM}>>>(x);"),
        (
            "cudaStream_t s = get(); k<<<g, b, n>>>(x);",
            "cudaStream_t s = get(); k<<<g, b, n, s>>>(x);",
        ),
        ("cudaMemset(p, 0, n);", f"cudaMemsetAsync(p, 0, n, {STREAM});"),
        ("cudaMemcpyAsync(p, q, n, k);", f"cudaMemcpyAsync(p, q, n, k, {STREAM});"),
        ("cudaMemcpy(p, q, n, k);", f"old_th::copy_on_stream(p, q, n, k, {STREAM});"),
        ("k<<<g, b>>>(x); thrust::sort(x, y);",) * 2,
        (
            "std::exit(1);",
            'throw std::runtime_error("f gave up, with status " + std::to_string(1));',
        ),
        ("\n#pragma omp parallel\nexit(1);",) * 2,
    ],
)
def test_statement(before, after):
    assert mended({"op.cu": f"void f() {{ {before} }}\n"})["op.cu"].endswith(f"{{ {after} }}\n")


def test_the_guard_names_the_contiguous_tensors():
    code = "void f(const at::Tensor& x, int n) {\n  k<<<1, 1, 0, s>>>(x.data_ptr<float>());\n}\n"
    assert mended({"op.cu": code})["op.cu"].splitlines()[1:4] == [
        "void f(const at::Tensor& x_given, int n) {",
        "  old_th::Contiguous x(x_given);",
        "  const c10::OptionalDeviceGuard device_guard(old_th::first_gpu({x}));",
    ]


def test_a_kernel_with_resize_in_its_name_says_nothing_of_the_layout():
    code = "void f(at::Tensor x) { CropAndResize(x.data_ptr<float>()); }\n"
    assert "old_th::Contiguous x(x_given);" in mended({"op.cpp": code})["op.cpp"]


def test_c_is_not_mended():
    files = {"op.c": "void f(void) { exit(1); }\n"}
    assert mended(files) == files
