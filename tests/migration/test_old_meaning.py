"""C of the ffi era gives TH's answers, both on the TH runtime and once it is rewritten."""

import importlib.util
import math
from types import SimpleNamespace

import pytest
import torch

from atenport._migration.extension.build import build_tree
from atenport._migration.extension.ffi import load_functions
from scan_support import contents, found, rewritten, write_tree
from support import ROOT

TREE = ROOT / "tests/extensions/meaning"


@pytest.fixture(scope="module", params=["original", "rewritten"])
def old(request, tmp_path_factory):
    if request.param == "original":
        [module] = build_tree(TREE, cuda=False).modules
        return SimpleNamespace(**load_functions(module))
    after = rewritten(contents(TREE))
    assert not any(finding.breaks for finding in found(after))
    folder = write_tree(tmp_path_factory.mktemp("meaning"), after)
    [module] = build_tree(folder, compat=False, cuda=False).modules
    spec = importlib.util.spec_from_file_location("_old", module.library)
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


@pytest.mark.compiles
def test_math_is_done_in_the_types_of_c(old):
    assert old.absolute(-1.7) == 10
    assert old.root(2) == math.sqrt(2)
    assert old.mixed(0.5, 3) == pytest.approx(math.exp(0.5) + 0.5 / 3 + 0.125, rel=1e-15, abs=0)
    assert [old.infinity(x) for x in (-math.inf, 0, math.inf)] == [-1, 0, 1]


@pytest.mark.compiles
def test_names_mean_what_they_did(old):
    assert old.keywords(10) == 13
    x = torch.zeros(2)
    old.own_namesake(x, 0)
    assert x.tolist() == [7, 7]
    assert (old.same(x, x), old.same(x, x.clone())) == (1, 0)


@pytest.mark.compiles
def test_a_function_may_end_with_no_return(old):
    x = torch.zeros(3)
    old.no_return(x)
    assert x.tolist() == [0, 1, 2]


@pytest.mark.compiles
@pytest.mark.parametrize(("shape", "dims"), [((0,), 0), ((3, 0), 0), ((), 1), ((2, 3), 2)])
def test_an_empty_tensor_has_no_dimensions_and_a_scalar_has_one(old, shape, dims):
    x = torch.zeros(shape)
    assert (old.dims(x), old.dims_field(x)) == (dims, dims)
    assert x.shape == shape


@pytest.mark.compiles
def test_sizes(old):
    scalar = torch.tensor(5.0)
    assert (old.size(scalar, 0), old.first_size(scalar), old.get(scalar, 0)) == (1, 1, 5)
    assert old.same_size(scalar, torch.ones(1)) and old.same_size(torch.ones(0), torch.ones(0, 2))
    assert not old.same_size(torch.ones(0), scalar)
    for x, dim in ((torch.ones(0), 0), (torch.ones(2), -1)):
        with pytest.raises(RuntimeError, match="out of range"):
            old.size(x, dim)


@pytest.mark.compiles
@pytest.mark.parametrize("before", [(), (0, 4), (5,)])
@pytest.mark.parametrize(("sizes", "after"), [((2, 3), (2, 3)), ((3, 0), (3,)), ((3, -1), (3,))])
def test_sizes_end_at_the_first_that_is_not_positive(old, before, sizes, after):
    x = torch.zeros(before)
    old.resize(x, *sizes)
    assert x.shape == after
    old.resize_like(x, torch.ones(3, 0))
    assert x.shape == (0,)


@pytest.mark.compiles
def test_elements_are_paired_by_count(old):
    column, row, result = torch.tensor([[1.0], [2], [3]]), torch.arange(3.0), torch.empty(0)
    old.cadd(result, column, 10, row)
    assert result.tolist() == [[1], [12], [23]]
    old.copy(result, row)
    assert result.tolist() == [[0], [1], [2]]
    with pytest.raises(RuntimeError, match="inconsistent tensor size"):
        old.copy(torch.empty(2, 3), row)
    with pytest.raises(RuntimeError, match="inconsistent tensor size"):
        old.cadd(result, row, 1, torch.ones(1))


@pytest.mark.compiles
def test_a_copy_may_shift_a_tensor_down(old):
    x = torch.arange(4.0)
    old.copy(x[:3], x[1:])
    assert x.tolist() == [1, 2, 3, 3]


@pytest.mark.compiles
def test_numbers_become_elements_as_in_c(old):
    ones, result = torch.ones(2, dtype=torch.int32), torch.empty(0, dtype=torch.int32)
    old.cadd_int(result, ones, 2.9, ones)
    assert result.tolist() == [3, 3]
    x = torch.zeros(1, 2)
    old.fill(x, -1e300)
    old.set(x, 0, 1, 1e300)
    assert x.tolist() == [[-math.inf, math.inf]]
    mask = torch.zeros(2, dtype=torch.bool)  # What a comparison gives today.
    old.fill_bytes(mask, 257)
    assert mask.tolist() == [True, True]


@pytest.mark.compiles
@pytest.mark.parametrize(("shape", "index"), [((3,), -1), ((3, 1), 0)])
def test_an_element_takes_one_plain_index_for_each_dimension(old, shape, index):
    with pytest.raises(RuntimeError):
        old.get(torch.ones(shape), index)


@pytest.mark.compiles
def test_a_write_does_not_upset_autograd(old):
    x = torch.ones(2, requires_grad=True)
    saved = x.exp()
    old.fill(saved, 3)
    saved.sum().backward()
    assert x.grad.tolist() == [3, 3]


def extension(code, **more):
    files = {"build.py": (TREE / "build.py").read_text(), "old.h": "int f(float x);\n"}
    return files | {"old.c": f"#include <TH/TH.h>\n{code}\n"} | more


@pytest.mark.compiles
@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("#define ROOT sqrt", "another sqrt"),
        ("#define MATH(name) name\nint f(float x) { return MATH(exp)(x); }", "another exp"),
        ("int f(float x) { return (abs)(x); }", "another abs"),
        ("int f(float x) { return sizeof('a'); }", "sizeof"),
        ("int f(float x) { return sizeof(x > 0); }", "sizeof"),
        ("int s[9];\nint f(float x) { struct s { int a; }; return sizeof(s); }", "sizeof"),
        ("int f(float x) { auto y = x; return y; }", "auto"),
        ("#ifndef __cplusplus\n#define N 1\n#endif", "another branch"),
        ("#if __STDC_VERSION__ >= 199901L\nint n = 1;\n#endif", "another branch"),
    ],
)
def test_c_whose_meaning_no_edit_keeps_stays_c(code, reason):
    files = extension(code)
    assert rewritten(files) == files
    [finding] = found(files, "ffi-build")
    assert reason in finding.message and "old.c:" in finding.message and finding.breaks


def test_a_header_that_cpp_shares_keeps_both_meanings():
    files = extension('#include "both.h"', **{"k.cpp": '#include "both.h"\n'})
    files["build.py"] = files["build.py"].replace('"old.c"', '"old.c", "k.cpp"')
    [finding] = found(files | {"both.h": "#define F(x) exp(x)\n"}, "ffi-build")
    assert "share a call of exp" in finding.message and not finding.automatic
    for settled in (
        "#define F(x) exp((double)(x))\n",
        "#ifdef __cplusplus\n#define F(x) exp(x)\n#endif\n",
    ):
        after = rewritten(files | {"both.h": settled})
        assert "old.cpp" in after and after["both.h"] == settled


@pytest.mark.parametrize(
    "code",
    [
        "#include <tgmath.h>\nint f(float x) { return sqrt(x); }",
        "#define abs(x) ((x) < 0 ? -(x) : (x))\nint f(float x) { return abs(x); }",
        "#define SCALED(x) (exp * (x))\nint f(float exp) { return SCALED(exp) + sqrtf(2); }",
        "int f(float x) { if (isinf(x)) x = pow(2, 0.5); return sizeof x; }",
        '#ifdef __cplusplus\n#define API extern "C"\n#else\n#define API extern\n#endif',
        "#define NOTHING void\nNOTHING g(void) {}\nvoid h(void) {}",
    ],
)
def test_c_that_means_the_same_is_left_as_it_is(code):
    assert rewritten(extension(code))["old.cpp"].endswith(f"{code}\n")


def test_a_tensor_in_a_struct_is_left_for_a_person():
    after = rewritten(extension("struct Job { THFloatTensor* input; };"))
    assert "THFloatTensor* input" in after["old.cpp"]
    assert [finding.automatic for finding in found(after, "th-tensor")] == [False]


def test_only_the_counted_tensors_are_checked_against_the_current_gpu():
    check = "THCAssertSameGPU(THCudaTensor_checkGPU(state, 2, a, b, c));"
    after = rewritten(extension(f"void g(THCudaTensor* a) {{ {check} }}"))
    assert "old_th::check_gpu({a, b});" in after["old.cpp"]


def test_cpp_keeps_the_overloads_that_th_included():
    code = "#include <TH/TH.h>\nfloat f(float x) { return sqrt(x); }\n"
    assert "#include <math.h>\n" in rewritten({"op.cpp": code})["op.cpp"]


def test_a_message_with_an_effect_is_left():
    files = {"op.cpp": 'void f(int n) { THArgCheck(n < 9, 1, "row %d", n++); }\n'}
    assert rewritten(files) == files
    assert "has an effect" in found(files, "th-error")[0].message


FUNCTION = """
    import torch

    class F(torch.autograd.Function):
        def __init__(self, by):
            {init}

        def forward(self, x):
            {forward}
            return x * x

        def backward(self, grad):
            return grad * self.by

    f = F(2)
    """


@pytest.mark.parametrize(
    ("init", "forward"),
    [
        ("self.by = torch.rand(by)", "pass"),
        ("self.by = by", "self.by += 1"),
        ("self.by = by", "self.by = self.by * 2"),
    ],
)
def test_a_stored_function_that_keeps_something_keeps_its_instance(init, forward):
    after = rewritten({"op.py": FUNCTION.format(init=init, forward=forward)})["op.py"]
    assert "class F(InstanceFunction)" in after and "\nf = F(2)\n" in after


def test_a_second_derivative_still_raises():
    names = {}
    exec(rewritten({"op.py": FUNCTION.format(init="self.by = by", forward="pass")})["op.py"], names)
    x = torch.ones(1, requires_grad=True)
    [slope] = torch.autograd.grad(names["f"](x).exp(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="once_differentiable"):
        slope.backward()


def test_strict_c_is_not_given_fused_arithmetic():
    files = extension("")
    flags = 'extra_compile_args=["-std=c99", "-march=native"], sources'
    after = rewritten(files | {"build.py": files["build.py"].replace("sources", flags)})
    assert '["-ffp-contract=off", "-march=native"]' in after["setup.py"]
