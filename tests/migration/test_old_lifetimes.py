"""Views, BLAS, generic files and what only C allows: the same on the TH runtime and rewritten."""

import importlib.util
from itertools import product
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from atenport._migration.extension.build import build_tree
from atenport._migration.extension.ffi import load_functions
from scan_support import contents, found, rewritten, write_tree
from support import ROOT

pytestmark = pytest.mark.compiles

TREE = ROOT / "tests/extensions/lifetimes"


@pytest.fixture(scope="module", params=["original", "rewritten"])
def old(request, tmp_path_factory):
    if request.param == "original":
        [module] = build_tree(TREE, cuda=False).modules
        return SimpleNamespace(**load_functions(module))
    after = rewritten(contents(TREE))
    assert not any(finding.breaks for finding in found(after))
    folder = write_tree(tmp_path_factory.mktemp("lifetimes"), after)
    [module] = build_tree(folder, compat=False, cuda=False).modules
    # pybind11 keeps one module for each name, and another test has an `_old` too.
    spec = importlib.util.spec_from_file_location("lifetimes._old", module.library)
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def matrix():
    return torch.arange(6.0).view(2, 3)


def test_what_only_c_allows(old):
    assert old.low_bits(torch.tensor([-1, 6])) == 255 + (15 + 2 + 1) + 1
    assert [old.jumps(n) for n in (-1, 0, 4)] == [0, 6, 8]
    assert old.is_below_zero(0) == 0
    assert old.own_inlines() == 22


def test_a_pointer_to_numbers_takes_a_list_or_none(old):
    assert (old.second([4, 5]), old.second((6, 7)), old.second(None)) == (5, 7, -1)
    with pytest.raises(TypeError):
        old.second(torch.ones(2))


def test_an_empty_tensor_has_sizes_of_zero(old):
    assert [old.rows_of(torch.ones(shape)) for shape in ((2, 3), (2, 0), (0,))] == [5, 0, 0]


def test_messages_keep_their_widths(old):
    with pytest.raises(RuntimeError, match=r"\[  26\] \[0.50\] \[0.500000\] \[1a\]"):
        old.complain(26, 0.5)
    with pytest.raises(RuntimeError, match="byte 65"):
        old.complain(0, 0)


def test_local_tensors(old):
    for x in (matrix(), matrix().t()):
        expected = 2 * x
        old.double_rows(x)
        assert_close(x, expected)
    result = torch.empty(0)
    old.views(result, matrix())
    assert result.tolist() == [[1, 4, 2, 5]]
    old.like_transposed(result, matrix())
    assert_close(result, torch.ones(3, 2))


@pytest.mark.parametrize("shape", [(0,), ()])
def test_the_caller_sees_a_view(old, shape):
    x, result = matrix(), torch.empty(shape)
    old.take_row(result, x, 1)
    x[1, 0] = 9
    assert result.tolist() == [9, 4, 5]
    for source, row in ((x, -1), (x, 2), (x[0], 0)):
        with pytest.raises(RuntimeError):
            old.take_row(result, source, row)


def test_a_storage_reaches_outside_a_view(old):
    x = torch.zeros(5)
    old.fill_storage(x[2:3], 7)
    assert x.tolist() == [7, 7, 7, 7, 2]


def test_arithmetic(old):
    result, longs = torch.empty(0), torch.empty(0, dtype=torch.long)
    old.to_longs(longs, torch.tensor([[-1.9, 2.9]]))
    assert longs.tolist() == [[-1, 2]]
    old.halve(longs)
    assert longs.tolist() == [[0, 1]]
    x, y = torch.tensor([[1.0, 2], [3, 4]]), torch.tensor([1.0, -3, 2, 9])
    rows = (2 * (1.5 * x * y.view(2, 2) + 1).clamp(-4, 30) + 3 * x @ x).sum(1)
    assert old.arithmetic(result, x, y) == rows.sum() + 4 + x.flatten() @ y
    assert_close(result, rows)


def test_orders(old):
    x = torch.tensor([[1.5, 3, 2], [9, 0.5, 4]])
    result, index, (values, order) = torch.empty(0), torch.empty(0).long(), x.sort(1, True)
    old.orders(result, index, x)
    assert_close(
        (result, index), tuple(values.cumsum(1).scatter_add(1, order, values).floor().max(0))
    )


def test_a_seed_gives_the_numbers_that_torch_draws(old):
    floats, normals = torch.empty(3), torch.empty(4).double()
    last = old.draws(floats, normals, 7)
    torch.manual_seed(7)
    assert floats.tolist() == torch.rand(3).tolist()
    assert_close(normals, 1 + 2 * torch.randn(4, dtype=torch.double))
    assert last == torch.rand((), dtype=torch.double)


def test_the_checks_of_thnn(old):
    old.layer(matrix(), matrix())
    for input, output, message in (
        (torch.ones(6), matrix(), r"but got \[6\]"),
        (matrix().t(), matrix(), "in dimension 1"),
        (matrix(), torch.ones(5), "numbers of elements"),
        (matrix(), torch.ones(6), "shapes do not match"),
    ):
        with pytest.raises(RuntimeError, match=message):
            old.layer(input, output)


@pytest.mark.parametrize("sizes", [(3, 4, 5), (1, 4, 5), (3, 1, 5), (3, 4, 1)])
@pytest.mark.parametrize("beta", [0, 3])
def test_gemm(old, sizes, beta):
    def column_major(rows, columns):
        return torch.randn(columns, rows + 2).t()[:rows]

    m, n, k = sizes
    for transa, transb in product("nt", repeat=2):
        a = column_major(*((m, k) if transa == "n" else (k, m)))
        b = column_major(*((k, n) if transb == "n" else (n, k)))
        c = column_major(m, n)
        expected = 2 * (a if transa == "n" else a.t()) @ (b if transb == "n" else b.t()) + beta * c
        lda, ldb, ldc = (x.stride(1) if x.size(1) > 1 else 0 for x in (a, b, c))
        old.gemm(
            transa, transb, m, n, k, a, lda, b, ldb, beta, c if beta else c.fill_(torch.nan), ldc
        )
        assert_close(c, expected)


def test_the_other_blas_routines(old):
    a, x, y = matrix().double(), torch.arange(1.0, 6).double(), torch.full((2,), torch.nan).double()
    product = a @ x[::2]
    updated, summed = a + product.outer(x[::2]), product + 10 * x[:2]
    assert old.level_one_and_two(a, x, y) == x[:3:2] @ summed
    assert_close((a, y), (updated, summed))


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_a_generic_function_keeps_each_of_its_names(old, dim):
    x, result = torch.arange(24).view(2, 3, 4).permute(2, 0, 1), torch.empty(0)
    old.rows_running_sum_Float(result, x.float(), dim, 0.5)
    assert_close(result, x.cumsum(dim) + 0.5)
    old.rows_running_sum_Long(longs := result.long(), x, dim, 2**60)
    assert_close(longs, x.cumsum(dim) + 2**60)
    with pytest.raises(TypeError):
        old.rows_running_sum_Long(result, x, dim, 0)


def test_generic_code_knows_its_type(old):
    assert old.rows_mean_Float(matrix().t()) == old.rows_mean_Double(matrix().double()) == 2.5
    assert old.rows_mean_Byte(torch.tensor([200, 201], dtype=torch.uint8)) == 1200


def test_apply_macros_check_their_operands(old):
    x, result = matrix() + 1, torch.empty(2, 1)
    old.rows_pick_Float(result, torch.tensor([[2], [0]]), x)
    assert result.tolist() == [[4], [5]]
    for index, message in (([[0], [3]], "row 1"), ([[0]], "inconsistent tensor size")):
        with pytest.raises(RuntimeError, match=message):
            old.rows_pick_Float(result, torch.tensor(index), x)
    sums = torch.empty(6, dtype=torch.int)
    old.rows_add_Int(sums, x.int(), x.int().t())
    assert sums.tolist() == [2, 6, 5, 9, 8, 12]
    with pytest.raises(RuntimeError, match="inconsistent tensor size"):
        old.rows_add_Int(sums, x.int(), x.int()[0])
