"""masked_fill, index_fill and index_copy: what parity cannot see.

Which kernel runs depends on layout and on how much the indices cover, and parity's cases are too
small for some. Here each is compared with ATen on a contiguous copy.
"""

import itertools

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import gradcheck, gradgradcheck
from torch.profiler import ProfilerActivity, profile

import atenport
from support import python

pytestmark = pytest.mark.compiles

ports = torch.ops.atenport_ported

ONE_OF_EACH_SIZE = [torch.uint8, torch.bfloat16, torch.float32, torch.int64, torch.complex128]
CUDA = pytest.param("cuda", marks=pytest.mark.cuda)
on_each_device = pytest.mark.parametrize("device", ["cpu", CUDA])


@pytest.fixture(autouse=True, scope="module")
def loaded():
    atenport.load(ops=["masked_fill", "index_fill", "index_copy"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random(shape, dtype, device):
    return torch.randint(2 if dtype == torch.bool else 100, shape, device=device).to(dtype)


def transposed(tensor):
    return tensor.mT.contiguous().mT


def narrowed(tensor):
    wider = tensor.new_zeros(*tensor.shape[:-1], tensor.shape[-1] + 3)
    return wider[..., 1:-2].copy_(tensor)


def stepped(tensor):
    return tensor.new_zeros(*tensor.shape, 2)[..., 1].copy_(tensor)


LAYOUTS = [torch.clone, transposed, narrowed, stepped]


def assert_every_form(op, overload, out_overload, expected, self, *args):
    """In place and with out=, nothing around the written view may change either."""
    assert torch.equal(getattr(getattr(ports, op), overload)(self, *args), expected)
    for layout in LAYOUTS:
        out, own = layout(torch.ones_like(expected)), layout(self.contiguous())
        getattr(getattr(ports, op), out_overload)(self, *args, out=out)
        getattr(getattr(ports, op + "_"), overload)(own, *args)
        for written in (out, own):
            assert torch.equal(written, expected), layout.__name__
            if written._base is not None:
                written.zero_()
                assert not written._base.any(), layout.__name__


@on_each_device
@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE)
@pytest.mark.parametrize("shape", [(2, 80, 272), (2, 67, 259), (700, 5)])
def test_masks_of_every_layout(shape, dtype, device):
    self, full = random(shape, dtype, device), random(shape, torch.bool, device)
    masks = [layout(full) for layout in LAYOUTS]
    masks += [full[..., :1, :], full[..., :1], torch.ones_like(full).triu()]
    for mask, layout in itertools.product(masks, [torch.clone, transposed]):
        expected = self.masked_fill(mask, 101)
        assert_every_form("masked_fill", "Scalar", "Scalar_out", expected, layout(self), mask, 101)


@on_each_device
@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE)
@pytest.mark.parametrize("share", [2, 40], ids=["by-table", "by-index"])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_indices_along_every_dim(dim, share, dtype, device):
    shapes = {"cpu": [(6, 48, 160), (5, 41, 263)], "cuda": [(48, 48, 288), (41, 53, 263)]}
    for shape in shapes[device]:
        self = random(shape, dtype, device)
        index = torch.randperm(shape[dim], device=device)[: shape[dim] // share + 1]
        source = random(self.index_select(dim, index).shape, dtype, device) + 100
        value = torch.tensor(101, dtype=dtype, device=device)
        repeated = stepped(torch.cat([index, index[:1] - shape[dim]]))
        filled, copied = self.index_fill(dim, index, 101), self.index_copy(dim, index, source)
        for layout in LAYOUTS:
            given = (layout(self), dim, repeated, value)
            assert_every_form("index_fill", "int_Tensor", "int_Tensor_out", filled, *given)
            for tensors in ((layout(self), source), (self, layout(source))):
                given = (tensors[0], dim, index, tensors[1])
                assert_every_form("index_copy", "default", "out", copied, *given)


@on_each_device
@pytest.mark.parametrize(
    "shape", [(40, 20011), (16, 70001), (2051, 2053), (2051, 2056), (900000, 8)]
)
def test_long_rows_and_outputs_that_outgrow_the_cache(shape, device):
    self, mask = random(shape, torch.float32, device), random(shape, torch.bool, device)
    for each in (mask, mask[0], mask.triu(), ~mask.triu()):
        expected = self.masked_fill(each, -1)
        assert torch.equal(ports.masked_fill.Scalar(self, each, -1), expected)
        assert torch.equal(ports.masked_fill_.Scalar(self.clone(), each, -1), expected)
    for dim in (0, 1):
        index = torch.randperm(shape[dim], device=device)[: shape[dim] // 3]
        source = -self.index_select(dim, index)
        filled = ports.index_fill.int_Scalar(self, dim, index, -1)
        assert torch.equal(filled, self.index_fill(dim, index, -1))
        copied = ports.index_copy.default(self, dim, index, source)
        assert torch.equal(copied, self.index_copy(dim, index, source))


@on_each_device
def test_a_copy_of_one_whole_word_reads_no_mask(device):
    self, none = random((1,), torch.complex128, device), random((0,), torch.int64, device)
    assert torch.equal(ports.index_fill.int_Scalar(self, 0, none, 1), self)


@on_each_device
def test_any_nonzero_byte_of_a_mask_is_true(device):
    codes = random((64, 256), torch.uint8, device) // 25 * 64
    self = torch.zeros(64, 256, device=device)
    for mask in (codes, narrowed(codes), transposed(codes)):
        assert torch.equal(
            ports.masked_fill.Scalar(self, mask.view(torch.bool), 1) == 1, codes != 0
        )


@on_each_device
@pytest.mark.parametrize("dim", [0, 1])
def test_the_last_repeat_wins_under_deterministic_algorithms(dim, device):
    index = torch.arange(600, device=device) % 3
    source = random((600, 600), torch.float32, device).narrow(1 - dim, 0, 200)
    self = torch.zeros_like(source).narrow(dim, 0, 3)
    torch.set_deterministic_debug_mode("error")
    try:
        ports.index_copy_.default(self, dim, index, source)
    finally:
        torch.set_deterministic_debug_mode("default")
    assert torch.equal(self, source.narrow(dim, 597, 3))


@pytest.mark.parametrize("bad", [300, -301, 2**32 + 1, -(2**63)])
def test_a_bad_index_raises_before_anything_is_written(bad):
    self, out, index = torch.zeros(300, 100), torch.zeros(0), torch.arange(200)
    index[-1] = bad
    for call in (
        lambda: ports.index_fill_.int_Scalar(self, 0, index, 1),
        lambda: ports.index_fill.int_Scalar_out(self, 0, index, 1, out=out),
        lambda: ports.index_copy_.default(self, 0, index, torch.ones(200, 100)),
        lambda: ports.index_copy.out(self, 0, index, torch.ones(200, 100), out=out),
    ):
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds .* size 300"):
            call()
    assert not self.any()
    assert out.shape == (0,)


@pytest.mark.cuda
@pytest.mark.parametrize(
    "call",
    [
        "index_fill_.int_Scalar(x, 0, index, 1)",
        "index_fill.int_Scalar(x, 0, index, 1)",
        "index_copy_.default(x[:, 0], 0, index, x.new_ones(512))",
    ],
    ids=["rows", "table", "elements"],
)
def test_a_bad_index_on_a_gpu_is_a_device_side_assert(call):
    script = f"""
import atenport, torch
atenport.load(ops=["index_fill", "index_copy"])
x, index = torch.zeros(1024, 1024, device="cuda"), torch.arange(513, 1025, device="cuda")
torch.ops.atenport_ported.{call}
torch.cuda.synchronize()
"""
    output = python("-c", script).stdout
    assert "index out of bounds" in output
    assert "device-side assert" in output


@on_each_device
def test_inputs_inside_the_output_are_read_first(device):
    count = 300_000
    numbers = torch.arange(count, device=device)
    out, mask = numbers.clone(), numbers % 2 == 1
    ports.masked_fill.Tensor_out(-numbers, mask, out[2], out=out)
    assert torch.equal(out, torch.where(mask, 2, -numbers))
    # ATen's overlap checks give up on views with gaps.
    self = stepped(numbers.flip(0))
    ports.index_copy_.default(self, 0, self[:], self[:])
    assert torch.equal(self, numbers)


@pytest.mark.cuda
@pytest.mark.parametrize("rows", [8, 1024], ids=["by-index", "by-table"])
def test_a_graph_reads_the_value_and_the_indices_when_it_is_replayed(rows):
    self, value = torch.zeros(rows, 1024, device="cuda"), torch.tensor(1.0, device="cuda")
    index, source = torch.arange(rows // 2, device="cuda"), torch.rand_like(self[: rows // 2])
    mask = random(self.shape, torch.bool, "cuda")

    def calls(ops):
        return [
            ops.masked_fill.Tensor(self, mask, value),
            ops.index_fill.int_Tensor(self, 0, index, value),
            ops.index_copy.default(self, 0, index, source),
        ]

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = calls(ports)
    value.fill_(7)
    index.mul_(2)
    graph.replay()
    torch.testing.assert_close(results, calls(torch.ops.aten), rtol=0, atol=0)


@on_each_device
def test_tables_take_no_aten_op_but_their_allocation(device):
    self, out = torch.zeros(1024, 1024, device=device), torch.empty(1024, 1024, device=device)
    index, source = torch.arange(512, device=device), torch.ones(512, 1024, device=device)
    value = torch.tensor(1.0, device=device)
    with profile(activities=[ProfilerActivity.CPU]) as trace:
        ports.index_fill.int_Tensor_out(self, 0, index, value, out=out)
        ports.index_copy.out(self, 0, index, source, out=out)
    assert [e.name for e in trace.events() if e.name.startswith("aten::")] == ["aten::empty"] * 2


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_gradients_of_values_and_sources(dtype, device):
    def leaf(*shape):
        return torch.rand(shape, dtype=dtype, device=device, requires_grad=True)

    def index(values):
        return torch.tensor(values, dtype=torch.int64, device=device)

    mask = torch.tensor([[True], [False]], device=device)
    for op, args in [
        (ports.masked_fill.Tensor, (leaf(3), mask, leaf())),
        (ports.index_fill.int_Tensor, (leaf(3, 2), -2, index([2, -1, 0, 2]), leaf())),
        (ports.index_fill.int_Tensor, (leaf(), 0, index(0), leaf())),
        (ports.index_copy.default, (leaf(2, 3), -1, index([2, 0]), leaf(2, 2))),
        (ports.index_copy.default, (leaf(3), 0, index([1]), leaf())),
        (ports.index_copy.default, (leaf(), 0, index(0), leaf(1))),
    ]:
        assert gradcheck(op, args)
        assert gradgradcheck(op, args)


@on_each_device
def test_a_fresh_index_fill_keeps_the_layout_of_self(device):
    index = torch.tensor([1], device=device)
    self = torch.zeros(4, 3, 2, device=device).permute(1, 2, 0)
    for view in (self, self[:, :, ::2], self[:1].expand(3, 2, 4)):
        with FakeTensorMode() as mode:
            fake = ports.index_fill.int_Scalar(
                mode.from_tensor(view), 0, mode.from_tensor(index), 1
            )
        real = ports.index_fill.int_Scalar(view, 0, index, 1)
        assert real.stride() == fake.stride() == view.index_fill(0, index, 1).stride()
