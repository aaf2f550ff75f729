"""Ops that change only some elements in place, on views in which elements share an address.

An element must change if any of its twins is to. Writing back one that is to stay would undo that.
"""

import itertools

import pytest
import torch

import atenport
from atenport import ops

pytestmark = pytest.mark.compiles

on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
)
of_each_size = pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.bfloat16, torch.float32, torch.int64, torch.complex128], ids=str
)

# Shape, strides and offset: aligned rows, unaligned, short, stepped, transposed, and batches.
VIEWS = [
    ((2, 2), (1, 1), 0),
    ((96, 256), (64, 1), 0),
    ((67, 259), (100, 1), 3),
    ((700, 5), (2, 1), 0),
    ((900, 12), (7, 1), 0),
    ((40, 90), (60, 2), 1),
    ((256, 96), (1, 64), 0),
    ((3, 48, 64), (1024, 64, 1), 0),
    ((50, 4, 4), (8, 4, 1), 0),
    ((1100, 1024), (1008, 1), 0),
]
EXPANDED = [
    ((3, 300), (0, 1), 1),
    ((300, 64), (1, 0), 0),
    ((2, 70, 64), (64, 0, 1), 0),
    ((4, 5), (0, 0), 2),
]


@pytest.fixture(autouse=True, scope="module")
def loaded():
    atenport.load(ops=["masked_fill", "index_fill", "index_copy", "triu", "tril"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_sets(marked, value, view, dtype, function, *arguments):
    """The call sets the addresses of the marked elements, and no others in the whole storage."""
    shape, strides, offset = view
    length = offset + sum((n - 1) * step for n, step in zip(shape, strides, strict=True)) + 20
    places = torch.arange(length, device=marked.device)
    storage = (places % 7 + 1).to(dtype)
    expected = storage.clone()
    expected[places.as_strided(*view)[marked.expand(shape)]] = value
    function(storage.as_strided(*view), *arguments)
    assert torch.equal(storage, expected), view


def slices_of(shape, dim, share, device):
    """Some indices along the dim, and the elements that they name."""
    index = torch.randperm(shape[dim], device=device)[: max(shape[dim] // share, 1)]
    return index, torch.zeros(shape, dtype=torch.bool, device=device).index_fill_(dim, index, True)


@on_each_device
def test_a_window_keeps_the_fill_made_through_its_neighbour(device):
    line = torch.zeros(3, device=device)
    mask = torch.tensor([[False, False], [True, False]], device=device)
    ops.masked_fill_(line.unfold(0, 2, 1), mask, 9.0)
    assert line.tolist() == [0, 9, 0]


@on_each_device
@of_each_size
def test_masked_fill(dtype, device):
    for view in VIEWS + EXPANDED:
        full = torch.rand(view[0], device=device) < 0.3
        for mask in (full, full.mT.contiguous().mT, full[..., :1, :], full[..., :1]):
            assert_sets(mask, 9, view, dtype, ops.masked_fill_, mask, 9)
        value = torch.tensor(9, dtype=dtype, device=device)
        assert_sets(full, 9, view, dtype, ops.masked_fill_, full, value)


@on_each_device
@of_each_size
def test_index_fill(dtype, device):
    for view, dim, share in itertools.product(VIEWS + EXPANDED, (-2, -1), (3, 40)):
        index, marked = slices_of(view[0], dim, share, device)
        assert_sets(marked, 9, view, dtype, ops.index_fill_, dim, index, 9)


@on_each_device
@of_each_size
@pytest.mark.parametrize("deterministic", [False, True])
def test_index_copy_of_slices_that_agree(deterministic, dtype, device):
    def copy(self, *arguments):
        torch.use_deterministic_algorithms(deterministic)
        try:
            ops.index_copy_(self, *arguments)
        finally:
            torch.use_deterministic_algorithms(False)

    for view, dim in itertools.product(VIEWS, (-2, -1)):
        index, marked = slices_of(view[0], dim, 3, device)
        source = torch.full_like(marked.index_select(dim, index), 9, dtype=dtype)
        assert_sets(marked, 9, view, dtype, copy, dim, index, source)


@on_each_device
@of_each_size
@pytest.mark.parametrize("name", ["triu_", "tril_"])
def test_triangles(name, dtype, device):
    for view, diagonal in itertools.product(VIEWS, (0, -35, 35)):
        kept = getattr(torch.ones(view[0], dtype=torch.bool, device=device), name)(diagonal)
        assert_sets(~kept, 0, view, dtype, getattr(ops, name), diagonal)
