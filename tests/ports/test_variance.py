"""What parity's examples of var do not reach."""

import itertools

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import atenport

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
pytestmark = [pytest.mark.compiles, pytest.mark.parametrize("device", DEVICES)]


def assert_accurate(x, dim):
    """To a few ulps, whatever the mean. Torch's own running mean drifts by more than that."""
    near_zero = x.double() - x.flatten()[-1]  # Exact, if the values are close.
    squares = (near_zero - near_zero.mean(dim, keepdim=True)).square().sum(dim)
    exact = squares / (x.numel() // squares.numel() - 1)
    ulps = {2: 1, 4: 16, 8: 256}[x.itemsize]
    found = atenport.ops.var(x, dim).double()
    torch.testing.assert_close(found, exact, rtol=ulps * torch.finfo(x.dtype).eps, atol=1e-7)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_every_set_of_dims_in_several_layouts(dtype, device):
    torch.manual_seed(0)
    whole = torch.randn(3, 2, 5, 4, 36, device=device).to(dtype)
    layouts = whole, whole.permute(4, 0, 3, 1, 2), whole[..., 1:], whole[:, :, ::2, :, ::3]
    for x, count in itertools.product(layouts, range(1, 6)):
        for dim in itertools.combinations(range(5), count):
            assert_accurate(x, dim)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(1, 300007), (5, 70000), (70000, 8), (70001, 3), (515, 1028)])
def test_a_large_mean_or_a_first_value_far_out_costs_no_digits(shape, dtype, device):
    torch.manual_seed(0)
    noise = torch.randn(shape, dtype=torch.float64, device=device)
    spiked = noise.clone()
    spiked[0] = spiked[:, 0] = 1e4
    longest = shape.index(max(shape))
    for x in (noise + 0.01 / torch.finfo(dtype).eps, spiked):
        for dim in (None, longest, *[0] * (shape[0] > 1)):
            assert_accurate(x.to(dtype), dim)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("length", [8, 24, 64, 200, 1000, 4096])
def test_short_rows_with_a_large_mean_or_one_value_far_out(length, dtype, device):
    torch.manual_seed(0)
    noise = torch.randn(301, length, dtype=torch.float64, device=device)
    spiked = noise + 300 * torch.eye(301, length, device=device)
    for x in (noise + 0.01 / torch.finfo(dtype).eps, spiked):
        assert_accurate(x.to(dtype), 1)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("length", [8, 3000, 3001])
def test_equal_values_give_zero_and_special_ones_spread(length, dtype, device):
    x = torch.full((5, length), 3e38, dtype=dtype, device=device)
    x[1], x[2, 7], x[3, -1], x[4] = 0.1, torch.inf, torch.nan, 1e30
    x[4, ::2] = -1e30
    expected = torch.tensor([0, 0, torch.nan, torch.nan, torch.inf], dtype=dtype, device=device)
    for found in (atenport.ops.var(x, 1), atenport.ops.var(x.T.contiguous(), 0)):
        torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.filterwarnings("ignore:var")
def test_the_function_takes_what_torchs_does(device):
    x = torch.randn(4, 3, device=device)
    for args, kwargs in [
        ((False,), {}),
        ((0, False, True), {}),
        (([],), {"correction": 0.5}),
        ((), {"dim": -1, "correction": 3}),
        ((), {"unbiased": False}),
    ]:
        torch.testing.assert_close(*(f(x, *args, **kwargs) for f in (atenport.ops.var, torch.var)))
    out = torch.empty(0, dtype=torch.float64, device=device)
    assert atenport.ops.var(x, 0, out=out) is out
    torch.testing.assert_close(out, x.double().var(0))
    row = x.clone()
    torch.testing.assert_close(atenport.ops.var(row, 0, out=row[0]), x.var(0))
    with pytest.raises(TypeError, match="not both"):
        atenport.ops.var(x, unbiased=True, correction=1)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_derivatives_and_tracing(dtype, device):
    x = torch.randn(2, 3, 2, dtype=dtype, device=device, requires_grad=True)
    for options in ({}, {"dim": (0, -1), "correction": 0.5}, {"dim": 1, "keepdim": True}):
        assert gradcheck(lambda x: atenport.ops.var(x, **options), x, check_forward_ad=True)  # noqa: B023
        assert gradgradcheck(lambda x: atenport.ops.var(x, **options), x)  # noqa: B023
    torch.library.opcheck(torch.ops.atenport_ported.var.correction, (x, [0, 2]))
    compiled = torch.compile(lambda x: atenport.ops.var(x, 1), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(x), x.var(1))
