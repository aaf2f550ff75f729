"""topk: each of its kernels, and the order of ties, which parity has to leave open."""

import math

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import atenport

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
DTYPES = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES += [torch.float16, torch.bfloat16, torch.float32, torch.float64]

pytestmark = [pytest.mark.compiles, pytest.mark.parametrize("device", DEVICES)]

# Shape, dim and k.
CALLS = [
    ((70, 5), 1, 5),
    ((9, 256), 1, 8),
    ((9, 500), 1, 64),
    ((3, 700), 1, 129),
    ((2, 9001), 1, 1000),
    ((2, 9001), 1, 7000),
    ((1, 40001), 1, 3),
    ((3, 50001), 1, 5000),
    ((140001,), 0, 1500),
    ((33000, 3), 0, 10),
    ((600, 3, 40), 0, 17),
]
# These reach the kernels that a GPU has for many slices, and for groups of groups.
LARGE_CALLS = [
    ((20000, 61), 1, 8),
    ((100, 20001), 0, 3),
    ((3000, 300), 1, 128),
    ((4500, 1300), 1, 33),
    ((1100, 5003), 1, 9),
    ((1100, 3000), 1, 200),
    ((150, 70000), 1, 4000),
    ((4099, 1024), 0, 16),
    ((2, 4099, 515), 1, 2),
    ((20_000_003,), 0, 1),
    ((20_000_003,), 0, 1000),
    ((20_000_003,), 0, 30000),
    ((3_000_000, 2), 0, 100),
]


@pytest.fixture(autouse=True)
def loaded_and_seeded():
    atenport.load(ops=["topk"])
    torch.manual_seed(0)


def drawn(shape, dtype, kind, device):
    if kind == "bits":  # With NaNs of either sign, and subnormal numbers.
        count = math.prod(shape) * dtype.itemsize
        return torch.randint(256, (count,), device=device).byte().view(dtype).view(shape)
    if kind == "ties":
        values = torch.randint(-1, 2, shape, device=device)
        signs = torch.randn(shape, device=device).sign() if dtype.is_floating_point else 1
        return (values * signs).to(dtype)  # With both zeros.
    values = torch.randn(shape, device=device) * 20
    values = values.to(dtype) if dtype.is_floating_point else values.long().to(dtype)
    return values.flatten().sort().values.view(shape) if kind == "sorted" else values


def assert_is_a_stable_sorts_head(x, k, dim, largest):
    # On a GPU, sort goes by the bits of a NaN.
    plain = x.where(x == x, math.nan) + 0 if x.is_floating_point() else x
    expected = plain.sort(dim=dim, descending=largest, stable=True).indices.narrow(dim, 0, k)
    values, indices = atenport.ops.topk(x, k, dim, largest)
    assert torch.equal(indices, expected)
    bits = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[x.itemsize]
    assert torch.equal(values.view(bits), x.view(bits).gather(dim, expected))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_ties_go_to_the_lower_position_and_nan_is_largest(dtype, device):
    for number, (shape, dim, k) in enumerate(CALLS + LARGE_CALLS * (device == "cuda")):
        for turn, kind in enumerate(("normal", "bits", "ties", "sorted")):
            x = drawn(shape, dtype, kind, device)
            for largest in (True, False) if device == "cuda" else [bool((number + turn) % 2)]:
                try:
                    assert_is_a_stable_sorts_head(x, k, dim, largest)
                except AssertionError as error:
                    error.add_note(f"{shape=}, {k=}, {kind=}, {largest=}")
                    raise


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float32], ids=str)
def test_the_best_may_lie_at_either_end_of_an_unaligned_slice(dtype, device):
    whole = torch.full((5, 40051), 100, dtype=dtype, device=device)
    for start in (1, 3, 15):
        x = whole.clone()[:, start:-start].fill_(1)
        x[:, 0], x[:, -1], x[::2, -2] = 7, 8, 9
        assert_is_a_stable_sorts_head(x, 4, 1, largest=True)


def test_a_result_may_be_the_input(device):
    x = torch.randn(3, 50, device=device)
    expected, indices = x.topk(4), torch.empty(0, dtype=torch.int64, device=device)
    atenport.ops.topk(x, 4, out=(x, indices))
    torch.testing.assert_close((x, indices), tuple(expected))


def test_derivatives_and_fake_kernel(device):
    x = torch.randn(6, 4, dtype=torch.float64, device=device, requires_grad=True)

    def values(x):
        return atenport.ops.topk(x, 2, 0, largest=False).values

    assert gradcheck(values, x, check_forward_ad=True) and gradgradcheck(values, x)
    torch.library.opcheck(torch.ops.atenport_ported.topk.default, (x, 3))
    outs = {"values": x.new_empty(6, 3), "indices": x.new_empty(6, 3, dtype=torch.int64)}
    tests = ["test_schema", "test_faketensor"]
    torch.library.opcheck(
        torch.ops.atenport_ported.topk.values, (x.detach(), 3), outs, test_utils=tests
    )
