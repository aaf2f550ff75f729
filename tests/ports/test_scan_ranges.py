"""Scans near the ends of the range. The answer is that of taking one element after another.

Most values are powers of two, for which no order of evaluation rounds, so results must be equal.
"""

import math

import numpy as np
import pytest
import torch

import atenport
from atenport import ops
from support import GALLERY, check

pytestmark = pytest.mark.compiles

on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
)
REALS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPLEX = [torch.complex64, torch.complex128]

# Chains of a thread, a warp, a block, or tiles on one, two and three levels; side by side or not.
SCANS = [
    ((500, 7), 1),
    ((301, 24), 1),
    ((300, 100), 1),
    ((50, 600), 1),
    ((40, 3000), 1),
    ((12, 40_000), 1),
    ((2, 150_001), 1),
    ((4096, 64), 0),
    ((3, 700, 37), 1),
    ((30_001, 33), 0),
]


@pytest.fixture(autouse=True, scope="module")
def loaded():
    atenport.load(ops=["cumsum", "cumprod"])


def carried_as(dtype, device):
    return torch.promote_types(dtype, torch.float64 if device == "cpu" else torch.float32)


def assert_running(name, x, dim, device):
    operation = {"cumsum": np.add, "cumprod": np.multiply}[name]
    with np.errstate(all="ignore"):
        running = operation.accumulate(x.to(carried_as(x.dtype, device)).numpy(), dim)
    if name == "cumsum":
        running += 0.0  # A sum starts from +0.
    expected = torch.from_numpy(running).to(x.dtype)
    for form in (name, name + "_"):
        actual = getattr(ops, form)(x.to(device, copy=True), dim).cpu()
        if x.is_complex():  # Formulas disagree on which part is infinite and which NaN.
            assert actual.where(actual.isfinite(), math.inf).equal(
                expected.where(expected.isfinite(), math.inf)
            )
        else:
            torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
            assert (actual.signbit() == expected.signbit())[expected == 0].all()


def top_of(dtype):
    return math.frexp(torch.finfo(dtype).max)[1] - 1


def some(shape, dim, count):
    """About `count` places in each chain."""
    return torch.rand(shape) < count / shape[dim]


def with_specials(x, dim):
    specials = torch.tensor([0.0, -0.0, 0.0, math.inf, -math.inf, math.nan], dtype=x.dtype)
    return x.where(~some(x.shape, dim, 0.7), specials[torch.randint(6, x.shape)])


def signs(shape, dtype):
    units = torch.tensor([1, -1, 1j, -1j] if dtype.is_complex else [1, -1], dtype=dtype)
    return units[torch.randint(len(units), shape)]


@on_each_device
@pytest.mark.parametrize("dtype", REALS + COMPLEX, ids=str)
@pytest.mark.parametrize(("shape", "dim"), SCANS, ids=str)
def test_products_that_wander_out_of_range(shape, dim, dtype, device):
    torch.manual_seed(0)
    top = top_of(dtype)
    steps = torch.randint(-top - 3, top + 1, shape, dtype=torch.float64)
    wide = top_of(carried_as(dtype, device))
    # A few large steps, which reach an end of the range about once, and then many.
    for count in (4 * (wide / top) ** 2, shape[dim]):
        x = (steps * some(shape, dim, count)).exp2().to(dtype) * signs(shape, dtype)
        assert_running("cumprod", x, dim, device)
        assert_running("cumprod", with_specials(x, dim), dim, device)


@on_each_device
@pytest.mark.parametrize("dtype", REALS + COMPLEX, ids=str)
@pytest.mark.parametrize("first", [0.0, -0.0, math.inf])
@pytest.mark.parametrize("rest", [10, -0.1])
def test_zero_and_infinity_outlast_any_run(first, rest, dtype, device):
    x = torch.full((4096, 64), rest, dtype=dtype)
    x[0] = first
    assert_running("cumprod", x, 0, device)
    assert_running("cumprod", x.T.contiguous(), 1, device)


@on_each_device
@pytest.mark.parametrize("dtype", REALS[1:], ids=str)
@pytest.mark.parametrize("gap", [1, 40, 3000])
def test_a_product_leaves_the_range_exactly_at_its_ends(gap, dtype, device):
    limits, top = torch.finfo(dtype), top_of(dtype)
    lost = torch.finfo(torch.promote_types(dtype, torch.float32)).eps  # To the least subnormal.
    chains = [
        [limits.max, 1, 0.5, 2, 0.25],
        [2.0**top, 2, 0.25, limits.tiny, 0],
        [limits.tiny, lost, 2.0**top, 2.0**top, limits.tiny],
        [limits.tiny, lost / 2, 2.0**top, 2.0**top, 2.0**top],
        [2.0**top, limits.tiny, limits.tiny, 2.0**top, -1],
        [1.5 * 2.0**top, 1.25, 0.5, 1, 1],
        [1.5 * 2.0**top, 1.5, 0.25, 1, 1],
    ]
    x = torch.ones(len(chains), 6 * gap, dtype=dtype)
    x[:, gap::gap] = torch.tensor(chains, dtype=dtype)
    assert_running("cumprod", x, 1, device)
    assert_running("cumprod", x.T.contiguous(), 0, device)


@pytest.mark.parametrize("start", range(4))
def test_a_product_that_dips_into_a_doubles_subnormals_is_rounded_there_on_cpu(start):
    x = torch.tensor([1.0] * start + [1.1e-32] * 10 + [1.3e32] * 10 + [1.0] * 4)
    assert_running("cumprod", x, 0, "cpu")


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64], ids=str)
@pytest.mark.parametrize(("shape", "dim"), SCANS, ids=str)
def test_products_that_span_the_range_are_right_to_rounding(shape, dim, dtype, device):
    torch.manual_seed(0)
    # The running product jumps about within the range, so that runs span up to twice as much.
    heights = (torch.rand(shape, dtype=torch.float64) * 2 - 1) * (top_of(dtype) - 8)
    before = torch.zeros_like(heights.narrow(dim, 0, 1))
    halves = heights.diff(dim=dim, prepend=before).repeat_interleave(2, dim) / 2
    angles = torch.randn(halves.shape, dtype=dtype).sgn()
    x = (halves.exp2() * angles).to(dtype)
    expected = np.multiply.accumulate(x.to(carried_as(dtype, "cpu")).numpy(), dim)
    actual = ops.cumprod(x.to(device), dim).cpu().numpy()
    assert abs(actual / expected - 1).max() < x.shape[dim] * torch.finfo(dtype).eps


@on_each_device
@pytest.mark.parametrize("dtype", REALS[1:] + COMPLEX, ids=str)
@pytest.mark.parametrize(("shape", "dim"), SCANS, ids=str)
def test_sums_overflow_only_where_the_running_sum_does(shape, dim, dtype, device):
    torch.manual_seed(0)
    huge = 2.0 ** top_of(dtype)
    # The running sum moves among -huge, 0 and huge, and many runs sum to twice that.
    levels = torch.randint(-1, 2, shape).double()
    levels = levels * (torch.arange(shape[dim]) % 2).view(-1, *[1] * (len(shape) - dim - 1))
    steps = levels.diff(dim=dim, prepend=torch.zeros_like(levels.narrow(dim, 0, 1)))
    assert_running("cumsum", (steps * huge).to(dtype), dim, device)
    x = signs(shape, dtype) * some(shape, dim, 4) * huge
    assert_running("cumsum", x, dim, device)
    assert_running("cumsum", with_specials(x, dim), dim, device)
    assert_running("cumsum", with_specials(signs(shape, dtype), dim), dim, device)


@on_each_device
@pytest.mark.parametrize("differentiable", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64], ids=str)
def test_cumprods_gradient_survives_runs_that_leave_the_range(dtype, differentiable, device):
    def gradient(factors, grad):
        x = torch.tensor(factors, dtype=dtype, device=device, requires_grad=True)
        grad = torch.tensor(grad, dtype=dtype, device=device)
        return torch.autograd.grad(ops.cumprod(x, 0), x, grad, create_graph=differentiable)[0]

    assert gradient([0] + [10] * 400, [1] * 3 + [0] * 398).tolist() == [111] + [0] * 400
    assert gradient([0] + [10] * 400, [1] * 401)[1:].tolist() == [0] * 400
    big = 2.0 ** (top_of(dtype) * 3 // 4)
    for up, down in ((big, 1 / big), (1 / big, big)):
        factors = [down, up, up, down, down, up]
        assert gradient(factors, [0] * 5 + [1]).tolist() == [1 / each for each in factors]


@pytest.mark.parametrize("name", ["cumsum", "cumprod"])
def test_parity_catches_a_run_that_leaves_the_range_by_itself(name):
    _, row = check(name, f"{GALLERY}/faulty.py:{name}_in_two_runs", dtypes="float64")
    wrong = [finding for finding in row.findings if finding.symptom == "wrong-values"]
    assert any({"extreme-values", "tiny-values"} & set(finding.traits) for finding in wrong)
