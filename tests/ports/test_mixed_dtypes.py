"""A pointwise port converts its operands inside its loop, to the values that a cast would give."""

import itertools

import pytest
import torch
from torch.profiler import ProfilerActivity, profile

import atenport
from atenport import ops
from atenport._base.dtypes import DTYPES

pytestmark = [
    pytest.mark.compiles,
    pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]),
]
ALL = [getattr(torch, name) for name in DTYPES]


@pytest.fixture(autouse=True, scope="module")
def loaded():
    atenport.load(ops=["mul", "addcmul", "remainder"])


def numbers(shape, dtype, device):
    if dtype == torch.bool:
        return torch.rand(shape, device=device) < 0.5
    values = torch.randn(shape, dtype=torch.float64, device=device) * 300
    return (values if dtype.is_floating_point or dtype.is_complex else values.long()).to(dtype)


def views(rows, cols, dtype, device):
    whole = numbers((rows, 2 * cols + 1), dtype, device)
    yield whole[:, :cols].contiguous()
    yield whole[:, 1 : cols + 1]
    yield whole[:, 1::2]
    yield whole[0, :cols]
    yield whole[:, :1].expand(rows, cols)
    yield whole[:, :cols].T.contiguous().T


@pytest.mark.parametrize("shape", [(9, 1031), (40, 64), (70, 9), (50, 3)], ids=str)
def test_every_pair_of_dtypes_in_every_layout(shape, device):
    torch.manual_seed(0)
    for first, second in itertools.permutations(ALL, 2):
        dtype, x = torch.promote_types(first, second), numbers(shape, first, device)
        for y in views(*shape, second, device):
            expected = ops.mul(x.to(dtype), y.to(dtype))
            assert torch.equal(ops.mul(x, y), expected), (first, second, y.stride())
            if torch.can_cast(dtype, first):
                written = x.new_empty(x.numel() + 1)[1:].view(shape).copy_(x)
                for each in (x.clone(), written):
                    assert torch.equal(ops.mul_(each, y), expected.to(first)), (first, second)


@pytest.mark.parametrize(
    "dtypes",
    [
        (torch.float32, torch.bfloat16, torch.float16),
        (torch.bfloat16, torch.bfloat16, torch.bool),
        (torch.float16, torch.float32, torch.int8),
        (torch.int64, torch.int32, torch.bool),
    ],
    ids=str,
)
def test_no_temporary_is_made(dtypes, device):
    tensors = [numbers((300, 301), dtype, device) for dtype in dtypes]
    with profile(activities=[ProfilerActivity.CPU]) as trace:
        ops.addcmul_(*tensors)
    assert not [event.name for event in trace.events() if event.name.startswith("aten::")]


def test_a_divisor_of_another_dtype_is_read_as_that(device):
    x = torch.arange(5000, device=device)
    divisor = torch.full((5000,), 7, dtype=torch.int8, device=device)
    assert torch.equal(ops.remainder(x, divisor), x % 7)
    if device == "cpu":
        divisor[4999] = 0
        with pytest.raises(RuntimeError, match="ZeroDivision"):
            ops.remainder(x, divisor)
