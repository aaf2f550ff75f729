"""Hazards are mended on request, and never by a plain rewrite."""

import re

import pytest

from atenport._migration.scan.engine import mend
from atenport._migration.scan.rules import MENDS, RULES
from scan_support import found, rewritten, tree
from support import ROOT

STREAM = "c10::cuda::getCurrentCUDAStream()"


def mended(files, names=tuple(MENDS), wrong=()):
    result = mend(tree(files), names, wrong=wrong)
    assert mend(result.tree, names, wrong=wrong).changes == []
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


HELPERS = """
#define POINTER(t) (t).data_ptr<float>()
#define RUN(kernel, a, ...) kernel(a.data_ptr<float>(), a.stride(0), __VA_ARGS__)
#define CHECK_ALL(...) check_contiguous(__VA_ARGS__)
#define READ(t) use(t.data_ptr<float>())
#define LOOP LOOP
"""


@pytest.mark.parametrize(
    ("body", "copied"),
    [
        ("use(x[0].data_ptr<float>(), y.size(0));", "x"),
        ("auto row = y.select(0, 1); auto flat = row.view({-1}); use(flat.data_ptr());", "y"),
        ("auto dense = x.contiguous(); use(dense.data_ptr(), y.contiguous().data_ptr());", ""),
        ("use(x.contiguous().data_ptr()); use(x.data_ptr());", "x"),
        ("x = x.contiguous(); use(x.data_ptr(), y.data_ptr());", "y"),
        ("auto out = at::zeros_like(y); use(out.data_ptr(), x.contiguous().data_ptr());", "y"),
        ("auto out = x.clone(); use(out.contiguous().data_ptr<float>());", "x"),
        ("auto out = at::zeros_like(y).contiguous(); use(out.data_ptr());", ""),
        ("auto out = y.clone().contiguous(); inner(x, out);", "a b"),
        ("old_th::select(row, y, 0, i); use(row.data_ptr());", "y"),
        ("auto part = old_th::narrowed(x, 0, 1, 2); use(part.data_ptr());", "x"),
        ("READ(x); LOOP;", "x"),
        ("RUN(k, x, y.data_ptr<float>());", "y"),
        ("use(POINTER(y));", "y"),
        ("CHECK_ALL(x, y); READ(x); READ(y);", ""),
        ("x = x.contiguous(); inner(x[0], y[0]);", "b"),
        ("inner(x.contiguous(), y.contiguous());", ""),
        ("use(x.stride(0)); inner(x, y.contiguous());", "a x"),
    ],
)
def test_a_tensor_is_followed_into_views_macros_and_calls(body, copied):
    inner = "void inner(at::Tensor a, at::Tensor b) { use(a.data_ptr(), b.data_ptr()); }\n"
    code = f"{HELPERS}{inner * ('inner' in body)}void f(at::Tensor x, at::Tensor y) {{ {body} }}\n"
    after = mended({"op.cpp": code}, ["contiguous"])["op.cpp"]
    assert re.findall(r"Contiguous (\w+)\(", after) == copied.split()


def test_strides_are_no_excuse_for_a_function_that_a_check_found_wrong():
    code = """
        void launch(at::Tensor a) { k(a.data_ptr<float>(), a.stride(0)); }
        void run(at::Tensor x) { launch(x); }
        void right(at::Tensor y) { l(y.data_ptr<float>(), y.stride(0)); }
        PYBIND11_MODULE(op, m) { m.def("forward", &run); m.def("right", &right); }
        """
    for wrong, copied in (([], []), (["forward"], ["a"]), (["launch", "right"], ["a", "y"])):
        after = mended({"op.cpp": code}, ["contiguous"], wrong)["op.cpp"]
        assert re.findall(r"Contiguous (\w+)\(", after) == copied


def test_only_the_argument_is_filled_and_not_all_of_its_storage():
    code = "void f(at::Tensor out) { old_th::storage(out).fill_(1); old_th::storage(b).fill_(2); }"
    after = mended({"op.cpp": code}, ["contiguous"])["op.cpp"]
    assert after.endswith("{ out.fill_(1); old_th::storage(b).fill_(2); }")


def test_a_helper_of_the_rewrite_is_not_mended():
    views = (ROOT / "harness/atenport/_migration/scan/helpers/old_th_views.h").read_text()
    assert mended({"old_th_views.h": views}) == {"old_th_views.h": views}


def test_a_kernel_that_no_tensor_reaches_gets_none_of_torchs_headers():
    files = {
        "op.cpp": "void op(at::Tensor x) { launch(x.numel()); }\n",
        "op.cu": "void launch(int n) { k<<<1, n>>>(); }\n",
        "for_cython.cu": "void other(int n) { l<<<1, n>>>(); }\n",
    }
    after = mended(files, ["streams"])
    assert STREAM in after["op.cu"] and after["for_cython.cu"] == files["for_cython.cu"]


def test_c_is_not_mended():
    files = {"op.c": "void f(void) { exit(1); }\n"}
    assert mended(files) == files
