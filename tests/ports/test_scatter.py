"""gather and scatter_add: each of their kernels, bad indices, rounding and deterministic mode."""

import contextlib
import itertools

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import atenport
from atenport import ops
from support import python

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
DTYPES = [torch.bool, torch.uint8, torch.int16, torch.int32, torch.int64, torch.float16]
DTYPES += [torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128]

pytestmark = pytest.mark.compiles
on_each_device = pytest.mark.parametrize("device", DEVICES)

# The index's shape, the dim, the bins, and the dims along which the index is expanded.
CALLS = [
    ((7, 5), 1, 3, ()),
    ((70, 1031), 1, 1027, ()),
    ((80, 257), 1, 700, ()),
    ((3, 100), 1, 9000, ()),
    ((140003,), 0, 37, ()),
    ((5000,), 0, 100003, ()),
    ((70001, 3), 0, 5, ()),
    ((300, 150), 0, 200, ()),
    ((2, 40, 50), 1, 3000, ()),
    ((900, 64), 0, 100, (1,)),
    ((3000, 35), 0, 4, (1,)),
    ((17, 2, 40), 1, 70, (2,)),
    ((9, 2100), 0, 4, (1,)),
    ((40, 300), 1, 50, (0,)),
    ((40, 300), 1, 50, (1,)),
]
# These reach a GPU's strips, and its largest blocks.
LARGE_CALLS = [
    ((3000, 4133), 0, 5000, ()),
    ((100, 30001), 1, 20001, ()),
    ((3000001,), 0, 3001, ()),
    ((100000, 72), 0, 20, (1,)),
    ((2000, 2051), 0, 300, ()),
    ((5001, 131), 0, 701, (1,)),
]


@pytest.fixture(autouse=True)
def loaded_and_seeded():
    atenport.load(ops=["gather", "scatter_add"])
    torch.manual_seed(0)


@contextlib.contextmanager
def deterministic():
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def whole_numbers(shape, dtype, device, share=1.0):
    """Sums of few of them are exact in any order. They start at an odd address, or an even one."""
    offset = sum(shape) % 2
    count = torch.Size(shape).numel() + offset
    kept = torch.rand(count, device=device) < share
    values = torch.randint(-3, 4, (count,), device=device) * kept
    values = values + 1j * values.flip(0) if dtype.is_complex else values
    return values.to(dtype)[offset:].view(shape)


def calls(dtype, device):
    every = CALLS + LARGE_CALLS * (device == "cuda")
    for (shape, dim, bins, expanded), is_sorted in itertools.product(every, (False, True)):
        sizes = [1 if d in expanded else size for d, size in enumerate(shape)]
        index = torch.randint(bins, sizes, device=device)
        index = index.sort(dim).values.int() if is_sorted else index
        x = whole_numbers((*shape[:dim], bins, *shape[dim + 1 :]), dtype, device)
        share = 200 / shape[dim] * (1 if dim in expanded else bins) / 8
        yield x, dim, index.expand(shape), whole_numbers(shape, dtype, device, share)


@on_each_device
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_kernel_is_exact_on_whole_numbers(dtype, device):
    for x, dim, index, src in calls(dtype, device):
        where = f"{index.shape}, {index.stride()}, {index.dtype}"
        assert torch.equal(ops.gather(x, dim, index), x.gather(dim, index.long())), where
        expected = x.scatter_add(dim, index.long(), src)
        assert torch.equal(ops.scatter_add(x, dim, index, src), expected), where
        with deterministic():
            assert torch.equal(ops.scatter_add_(x, dim, index, src), expected), where


@on_each_device
@pytest.mark.parametrize(("shape", "bins"), [((300000,), 7), ((300000,), 9000), ((9000, 32), 50)])
def test_deterministic_mode_gives_the_same_bits(shape, bins, device):
    index = torch.randint(bins, shape[:1], device=device).expand(shape[::-1]).t()
    src = torch.randn(shape, device=device).exp() ** 3
    x, threads = src.new_zeros(bins, *shape[1:]), torch.get_num_threads()
    results = []
    with deterministic():
        for count in (1, 2, 3, threads):
            torch.set_num_threads(count)
            results.append(ops.scatter_add(x, 0, index, src))
    assert all(torch.equal(each, results[0]) for each in results)
    exact = x.double().scatter_add(0, index, src.double())
    torch.testing.assert_close(results[0].double(), exact, rtol=1e-3, atol=0)


@on_each_device
@pytest.mark.parametrize("shape", [(1 << 20,), (1 << 15, 32), (1 << 12, 3)])
def test_few_bins_count_beyond_what_bfloat16_can_add_one_to(shape, device):
    index = (torch.arange(shape[0], device=device) % 4).expand(shape[::-1]).t()
    ones = torch.ones(shape, dtype=torch.bfloat16, device=device)
    assert ops.scatter_add(ones[:4] * 0, 0, index, ones).eq(shape[0] // 4).all()


@on_each_device
def test_a_bin_that_gets_no_term_keeps_the_sign_of_its_zero(device):
    x = torch.full((100,), -0.0, device=device)
    index = torch.zeros(5000, dtype=torch.int64, device=device)
    for mode in (contextlib.nullcontext, deterministic):
        with mode():
            assert ops.scatter_add(x, 0, index, index + 1.0)[1:].signbit().all()


@on_each_device
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.bfloat16], ids=str)
def test_narrow_bins_may_end_within_a_word(dtype, device):
    for bins, start in ((1, 0), (3, 1), (7, 0), (7, 6)):
        memory = torch.ones(bins, dtype=dtype, device=device)
        index = torch.arange(40, device=device) % (bins - start)
        ops.scatter_add_(memory[start:], 0, index, torch.ones(40, dtype=dtype, device=device))
        assert torch.equal(memory.long(), 1 + (index + start).bincount())


@on_each_device
def test_bins_that_share_an_address_get_all_their_terms(device):
    memory = torch.zeros(200, device=device)
    index = torch.randint(64, (137, 1000), device=device)
    ops.scatter_add_(memory.unfold(0, 64, 1), 1, index, torch.ones(137, 1000, device=device))
    places = index + torch.arange(137, device=device)[:, None]
    assert torch.equal(memory.long(), places.flatten().bincount(minlength=200))


@pytest.mark.parametrize("bad", ["bins", "-1", "2**32"])
def test_a_bad_index_raises_before_anything_is_written(bad):
    for x, dim, index, src in itertools.islice(calls(torch.float32, "cpu"), 0, None, 2):
        index[(-1,) * index.dim()] = {"bins": x.size(dim), "-1": -1, "2**32": 2**32}[bad]
        before, out = x.clone(), torch.zeros_like(src)
        for function, arguments, named in (
            (ops.gather, (), {}),
            (ops.gather, (), {"out": out}),
            (ops.scatter_add, (src,), {}),
            (ops.scatter_add_, (src,), {}),
        ):
            with pytest.raises(RuntimeError, match="out of bounds"):
                function(x, dim, index, *arguments, **named)
        assert torch.equal(x, before) and not out.any()


@pytest.mark.cuda
@pytest.mark.parametrize(
    "call",
    [
        "ops.gather(x, 1, index)",
        "ops.gather(x, 1, index[:, -9:])",
        "ops.gather(x, 0, index[:, -1:].expand(-1, 99))",
        "ops.scatter_add(x, 1, index, x)",
        "ops.scatter_add(x, 1, index[:, -9:], x)",
        "torch.use_deterministic_algorithms(True); ops.scatter_add(x, 1, index, x)",
    ],
)
def test_a_bad_index_on_a_gpu_asserts(call):
    script = f"""
import torch
from atenport import ops
x = torch.ones(300, 2000, device="cuda")
index = x.long()
index[-1, -1] = 2**32
{call}
torch.cuda.synchronize()
"""
    assert "device-side assert" in python("-c", script, status=1).stdout


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_derivatives(dtype, device):
    x, src = (torch.randn(4, n, dtype=dtype, device=device, requires_grad=True) for n in (3, 5))
    index = torch.randint(3, (3, 4), device=device)
    for function in (
        lambda x, src: ops.gather(x, 1, index) * src[0, 0],
        lambda x, src: ops.scatter_add(x, -1, index, src),
        lambda x, src: ops.scatter_add_(x.clone(), 1, index, src),
        lambda x, src: ops.scatter_add(x[0], 0, index[0, 0], src[0, 0]),
    ):
        assert gradcheck(function, (x, src), check_forward_ad=True, fast_mode=True)
        assert gradgradcheck(function, (x, src), fast_mode=True)


@on_each_device
def test_a_sparse_gradient(device):
    x = torch.randn(4, 3, device=device, requires_grad=True)
    index = torch.randint(4, (2, 3), device=device)
    ours, theirs = (
        torch.autograd.grad(gather(x, 0, index, sparse_grad=True).sum(), x)[0]
        for gather in (ops.gather, torch.gather)
    )
    assert ours.is_sparse and torch.equal(ours.to_dense(), theirs.to_dense())


@on_each_device
def test_fake_kernels(device):
    x, src = (torch.randn(4, n, device=device, requires_grad=True) for n in (3, 5))
    index, ported = torch.randint(3, (3, 4), device=device), torch.ops.atenport_ported
    torch.library.opcheck(ported.gather.default, (x, 1, index))
    torch.library.opcheck(ported.scatter_add.default, (x, 1, index, src))
    arguments, tests = (x.detach(), 1, index, src.detach()), ["test_schema", "test_faketensor"]
    torch.library.opcheck(ported.scatter_add_.default, arguments, test_utils=tests)
