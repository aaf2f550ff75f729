"""What parity cannot see of the scans and reductions: gradients at zeros, bits that repeat from run
to run, every way of tiling a large call, and whether the specs' bounds catch subtle faults."""

import math

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import atenport
from atenport import ops
from atenport._engine.workers.tensors import to_numpy
from atenport._ports.generators.factory import Factory
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.oracle.contract import contract_of
from atenport._ports.oracle.inputs import input_values
from atenport._ports.oracle.reference import Reference
from support import cli, python

pytestmark = pytest.mark.compiles

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
on_each_device = pytest.mark.parametrize("device", DEVICES)

# Chains and slices shorter and longer than a tile, beside few neighbours and beside many.
SHAPES = [
    (3_000_017,),
    (3, 70_001),
    (70_001, 3),
    (1100, 264),
    (517, 1031),
    (3, 3000, 20),
    (4000, 5, 7),
    (2, 17, 33, 40),
    (2, 300_008),
    (70, 3, 1000),
    (20_001, 8),
    (37, 3000),
]


@pytest.fixture(autouse=True, scope="module")
def loaded():
    atenport.load(ops=["cumsum", "cumprod", "renorm", "trace"])


def views_of(values):
    """The same values: dense, with the dims reversed, with gaps, at an offset and with steps."""
    yield values
    order = tuple(reversed(range(values.dim())))
    yield values.permute(order).clone(memory_format=torch.contiguous_format).permute(order)
    *rest, last = values.shape
    yield values.new_empty(*rest, last + 3)[..., 1:-2].copy_(values)
    yield values.new_empty(values.numel() + 1)[1:].view(values.shape).copy_(values)
    yield values.new_empty(*rest, 2 * last)[..., ::2].copy_(values)


def with_zeros(device, dtype):
    """Rows with none, one first, one inside, one last, two together, three apart, and all."""
    torch.manual_seed(0)
    x = torch.rand(7, 5, dtype=dtype, device=device) + 0.5
    for row, places in enumerate([[], [0], [2], [4], [1, 2], [0, 2, 4], range(5)]):
        x[row, list(places)] = 0
    return x.requires_grad_()


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("dim", [0, -1])
def test_cumprod_has_two_derivatives_at_zeros(dim, dtype, device):
    x = with_zeros(device, dtype)
    assert gradcheck(ops.cumprod, (x, dim))
    assert gradgradcheck(ops.cumprod, (x, dim))
    grad = torch.rand_like(x)
    plain, traced = (
        torch.autograd.grad(ops.cumprod(x, dim), x, grad, create_graph=again)
        for again in (False, True)
    )
    torch.testing.assert_close(plain, traced)


@on_each_device
def test_cumprod_has_a_third_derivative_at_three_zeros(device):
    x = torch.tensor([0.0, 2, 0, 0, 5], device=device, requires_grad=True)
    value = ops.cumprod(x, 0)[-1]
    for place in (0, 2, 3):
        value = torch.autograd.grad(value, x, create_graph=True)[0][place]
    assert value.item() == 10


@on_each_device
@pytest.mark.parametrize("name", ["cumsum", "cumprod"])
def test_gradients_pass_through_a_dtype(name, device):
    x = with_zeros(device, torch.float32)
    ours, theirs = (
        torch.autograd.grad(result.sum(), x)
        for result in (
            getattr(ops, name)(x, 1, dtype=torch.float64),
            getattr(torch, name)(x.double(), 1),
        )
    )
    torch.testing.assert_close(ours, theirs)
    assert not getattr(ops, name)(x, 1, dtype=torch.int64).requires_grad


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("p", [1, 2, 3.5, math.inf])
def test_renorm_has_derivatives_where_slices_are_kept_scaled_or_zero(p, dtype, device):
    torch.manual_seed(0)
    sizes = torch.tensor([[0], [0.01], [3], [5]], device=device)
    x = ((torch.rand(4, 3, dtype=dtype, device=device) + 0.5) * sizes).requires_grad_()
    assert gradcheck(ops.renorm, (x, p, 0, 1))
    assert gradgradcheck(ops.renorm, (x, p, 0, 1))


@on_each_device
@pytest.mark.parametrize("p", [0.5, 1, 2, 3, math.inf])
def test_renorm_has_atens_gradient_at_zeros_and_ties(p, device):
    x = torch.tensor([[0.0, 4, -4], [3, 0, 0]], device=device, requires_grad=True)
    grad = torch.arange(6.0, device=device).view(2, 3)
    ours, theirs = (torch.autograd.grad(m.renorm(x, p, 0, 1), x, grad) for m in (ops, torch))
    torch.testing.assert_close(ours, theirs)


@on_each_device
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_tiling_of_a_scan_is_exact_on_integers(shape, device):
    torch.manual_seed(0)
    steps = torch.randint(-2, 3, shape, device=device)
    for dim in range(len(shape)):
        expected = steps.cumsum(dim)
        for dtype in (torch.int8, torch.bfloat16, torch.float32, torch.complex128):
            wanted = expected.to(dtype)
            for x in views_of(steps.to(dtype, copy=True)):
                assert torch.equal(ops.cumsum(x, dim, dtype=dtype), wanted), (dim, x.stride())
            for x in list(views_of(steps.to(dtype, copy=True))):
                assert torch.equal(ops.cumsum_(x, dim), wanted), (dim, x.stride())


@on_each_device
@pytest.mark.parametrize("shape", [(40_000, 32), (3_000_000, 3)], ids=str)
@pytest.mark.parametrize("spacing", [1, 2, 4, 16, 64])
def test_cumprod_is_finite_if_the_product_of_every_run_is(shape, spacing, device):
    x = torch.ones(shape, device=device)
    factors = x[:: 131 * spacing]
    factors[0::2], factors[1::2] = 2.0**100, 2.0**-100
    assert torch.equal(ops.cumprod(x, 0), x.double().cumprod(0).float())


@pytest.mark.cuda
@pytest.mark.parametrize("shape", [(8200, 4104), (24, 1_500_000), (40, 700, 1200)], ids=str)
def test_renorm_of_more_than_the_gpu_holds_at_once_runs_in_a_graph_and_on_two_streams(shape):
    x = torch.randn(shape, device="cuda")
    for dim in range(len(shape)):
        graph, streams = torch.cuda.CUDAGraph(), (torch.cuda.Stream(), torch.cuda.Stream())
        with torch.cuda.graph(graph):
            replayed = ops.renorm(x, 2, dim, 1)
        for _ in range(2):
            x.normal_()
            graph.replay()
        torch.testing.assert_close(
            replayed, x.double().renorm(2, dim, 1).float(), rtol=1e-6, atol=0
        )
        torch.cuda.synchronize()
        results = []
        for stream in streams * 3:
            with torch.cuda.stream(stream):
                results.append(ops.renorm(x, 2, dim, 1))
        torch.cuda.synchronize()
        assert all(torch.equal(result, replayed) for result in results)


@on_each_device
@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
def test_every_route_of_renorm(shape, device):
    torch.manual_seed(0)
    for dtype, p in ((torch.bfloat16, 2), (torch.float32, 1), (torch.complex128, math.inf)):
        values = torch.randn(shape, dtype=dtype, device=device)
        wide = values.to(torch.promote_types(dtype, torch.float64))
        for dim in range(len(shape)):
            wanted = wide.renorm(p, dim, 1).to(dtype)
            for x in list(views_of(values.clone())):
                for result in (ops.renorm(x, p, dim, 1), ops.renorm_(x, p, dim, 1)):
                    limit = 4 * torch.finfo(dtype).eps
                    torch.testing.assert_close(result, wanted, rtol=limit, atol=0)


@on_each_device
@pytest.mark.parametrize("shape", [(2, 1 << 21), (1 << 16, 64)], ids=str)
def test_results_have_the_same_bits_on_every_run(shape, device):
    x = torch.randn(shape, dtype=torch.float64, device=device)
    threads = torch.get_num_threads()

    def results(count):
        torch.set_num_threads(count)
        return [r for dim in (0, 1) for r in (ops.cumsum(x, dim), ops.renorm(x, 2, dim, 1))]

    try:
        first = results(1)
        for count in (2, 3):
            assert all(map(torch.equal, first, results(count)))
    finally:
        torch.set_num_threads(threads)


@on_each_device
def test_a_float_sum_keeps_counting_past_its_last_digit(device):
    ones = torch.ones(1, device=device).expand(3 << 23)
    assert ops.cumsum(ones, 0)[-1].item() == pytest.approx(3 << 23, rel=1e-6)


@pytest.mark.cuda
def test_one_chain_of_over_four_billion_elements():
    count = 2**32 + 2**20 + 5
    if torch.cuda.mem_get_info()[0] < 1.5 * count:
        pytest.skip("needs 6 GiB of free GPU memory")
    x = torch.full((count,), 3, dtype=torch.uint8, device="cuda")
    x[::1_000_003] = 4  # So that totals differ between tiles, and do not repeat with 2^32.
    ops.cumsum_(x, 0)
    for start in range(0, count, 1 << 25):
        places = torch.arange(start, min(start + (1 << 25), count), device="cuda")
        expected = (3 * (places + 1) + places // 1_000_003 + 1) % 256
        assert torch.equal(x[start : start + len(places)], expected.byte()), start


def in_half(scan):
    """A running value that is rounded at every step."""

    def faulty(x, dim):
        result = x.clone()
        for index in range(1, x.shape[dim]):
            pair = result.narrow(dim, index - 1, 2)
            pair.copy_(scan(pair, dim))
        return result

    return faulty


def in_pieces(function):
    """The last tenth of each row knows nothing of the rest."""
    return lambda x, *args: torch.cat(
        [function(piece, *args) for piece in x.split(x.shape[1] * 9 // 10, 1)], 1
    )


def renorm_in_half(x, p, dim, maxnorm):
    norms = in_half(torch.cumsum)(x.abs() ** p, 1)[:, -1:] ** (1 / p)
    return x * (maxnorm / norms)


def trace_in_half(x):
    return in_half(torch.cumsum)(x.diagonal(), 0)[-1]


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "faulty"),
    [
        ("cumsum", (2, 300), "float16", in_half(torch.cumsum)),
        ("cumsum", (2, 300), "bfloat16", in_half(torch.cumsum)),
        ("cumsum", (2, 65537), "bfloat16", in_pieces(torch.cumsum)),
        ("cumsum", (2, 65537), "float32", in_pieces(torch.cumsum)),
        ("cumsum", (2, 300), "float64", lambda x, dim: x.float().cumsum(dim).double()),
        ("cumprod", (2, 300), "float16", in_half(torch.cumprod)),
        ("cumprod", (2, 65537), "bfloat16", in_pieces(torch.cumprod)),
        ("cumprod", (2, 65537), "float32", in_pieces(torch.cumprod)),
        ("cumprod", (2, 65537), "int64", in_pieces(torch.cumprod)),
        ("renorm", (2, 1000), "bfloat16", renorm_in_half),
        ("renorm", (2, 65537), "float32", in_pieces(torch.renorm)),
        ("trace", (2000, 2000), "float16", trace_in_half),
        ("trace", (1000, 1000), "float32", lambda x: x[1:, 1:].trace()),
    ],
)
def test_the_bound_passes_the_port_and_catches_a_subtle_fault(name, shape, dtype, faulty):
    op = Workspace().op(name)
    numbers = {"renorm": {"p": 2, "dim": 0, "maxnorm": 1}, "trace": {}}.get(name, {"dim": 1})
    make = Factory(op, "cpu", (), "formula", "0")
    [case] = make.make(op.schemas[name], {"self": shape} | numbers, dtype)
    x = torch.tensor(input_values(op, case, "self")).to(getattr(torch, dtype))
    reference = Reference(op, case, contract_of(op, case).result)
    assert reference.first_wrong(to_numpy(getattr(ops, name)(x, *numbers.values()))) is None
    assert reference.first_wrong(to_numpy(faulty(x, *numbers.values()))) is not None


@pytest.mark.cuda
@pytest.mark.parametrize("shared_bytes", [64 << 10, 99 << 10], ids=["T4", "A10"])
def test_the_plans_for_a_smaller_card_are_right(shared_bytes):
    script = """
import atenport, torch
for dtype in (torch.int8, torch.half, torch.float, torch.double, torch.complex128):
    for length in range(1, 40):
        x = torch.randint(2, (4096, length + 5), device="cuda").to(dtype)[:, :length]
        expected = x.cumsum(1, dtype=dtype)
        assert torch.equal(atenport.ops.cumsum_(x, 1), expected), (dtype, length)
"""
    env = {"ATENPORT_SHARED_MEMORY": shared_bytes}
    python("-c", script, env=env, status=0)
    ops = ("--op", "cumsum", "--op", "cumprod", "--op", "renorm")
    cli("parity", *ops, "--device", "cuda", env=env, status=0)
