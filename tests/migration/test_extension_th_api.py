"""What C code of the ffi era calls: BLAS, tensor functions and errors, and how it is called."""

from functools import cache
from itertools import product
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from atenport._migration.extension.build import build_tree
from atenport._migration.extension.ffi import load_functions
from support import ROOT

pytestmark = pytest.mark.compiles

devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])


@cache
def api(device):
    tree = ROOT / "tests/extensions/th_api"
    [module] = build_tree(tree, cuda=device == "cuda", only=[device]).modules
    return SimpleNamespace(**load_functions(module))


def column_major(rows, columns, device):
    """A matrix with a gap after each column."""
    return torch.randn(columns, rows + 2, device=device).t()[:rows]


@devices
@pytest.mark.parametrize("sizes", [(3, 4, 5), (1, 4, 5), (3, 1, 5), (3, 4, 1)])
def test_gemm_is_column_major(device, sizes):
    m, n, k = sizes
    for transa, transb in product("nt", repeat=2):
        a = column_major(*((m, k) if transa == "n" else (k, m)), device)
        b = column_major(*((k, n) if transb == "n" else (n, k)), device)
        c = column_major(m, n, device)
        expected = 2 * (a if transa == "n" else a.t()) @ (b if transb == "n" else b.t()) + 3 * c
        # TH let a single column have any leading dimension.
        lda, ldb, ldc = (x.stride(1) if x.size(1) > 1 else 0 for x in (a, b, c))
        api(device).gemm(transa, transb, m, n, k, 2, a, lda, b, ldb, 3, c, ldc)
        assert_close(c, expected)


@devices
def test_a_beta_of_zero_does_not_read_the_result(device):
    a, x = column_major(3, 4, device), torch.randn(6, device=device)[::2]
    y, c = torch.full((4,), torch.nan, device=device), column_major(4, 4, device).fill_(torch.nan)
    api(device).gemv("t", 3, 4, 2, a, 5, x, 2, 0, y, 1)
    api(device).gemm("t", "n", 4, 4, 3, 1, a, 5, a, 5, 0, c, 6)
    assert_close((y, c), (2 * a.t() @ x, a.t() @ a))


@devices
def test_ger_adds_an_outer_product(device):
    a, x, y = column_major(3, 4, device), torch.randn(3).to(device), torch.randn(4).to(device)
    expected = a + 2 * x.outer(y)
    api(device).ger(3, 4, 2, x, y, a, 5)
    assert_close(a, expected)


@devices
def test_arithmetic_resizes_its_result_and_needs_only_equal_counts(device):
    x, flat, result = (
        t.to(device) for t in (torch.randn(3, 2).t(), torch.randn(6), torch.empty(0))
    )
    total = api(device).arithmetic(result, x, flat)
    y = flat.view(2, 3)
    expected = (3 * (x + 2 * y) + 0.5 * x * y).clamp(-4, 5)
    expected[1, 0] = x[0, 1]
    assert_close(result, expected)
    assert total == pytest.approx(result.double().sum().item())
    with pytest.raises(RuntimeError, match="inconsistent tensor size: 5 elements, not 6"):
        api(device).arithmetic(result, x, flat[:5])


@devices
def test_views_products_and_sums(device):
    left, right, result = (torch.randn(size).to(device) for size in ((2, 2, 3), (3, 5), (1,)))
    api(device).product(result, left, right)
    assert_close(result, (2 + 3 * left.view(4, 3) @ right).sum(1)[None])


@devices
def test_arithmetic_keeps_the_quirks_of_th(device):
    x = torch.tensor([0.0, 5.0], device=device)
    api(device).clamp(x, 3, 2)
    assert x.tolist() == [3, 2]
    twos = torch.full_like(x, 2)
    api(device).addcmul(x, twos, x, twos)  # The result is overwritten before it is read.
    assert x.tolist() == [6, 6]
    square = torch.ones(2, 2, device=device)
    with pytest.raises(RuntimeError, match="size mismatch"):
        api(device).addmm(x, twos, square, square)
    with pytest.raises(RuntimeError, match="out of range"):
        api(device).sum(x, square, -1)


@devices
def test_integers_divide_by_truncation(device):
    numbers = torch.tensor([-3, 3, 2**62 + 2], device=device)
    api(device).halve(numbers)
    assert numbers.tolist() == [-1, 1, 2**61 + 1]


@devices
def test_storage_made_in_c_and_returned_views_reach_python(device):
    source, target = torch.randn(3, 4, device=device), torch.empty(0, device=device)
    api(device).replace(target, source)
    assert torch.equal(target, source) and target.data_ptr() != source.data_ptr()
    assert torch.equal(target.resize_(100)[:12], source.flatten())
    row = api(device).second_row(source)
    assert torch.equal(row, source[1]) and row.data_ptr() == source[1].data_ptr()


def test_an_error_unwinds_through_c_and_leaves_it_usable():
    matrix = torch.ones(4, 3)
    matrix[2, 0] = -1
    with pytest.raises(RuntimeError, match="^row 2 starts below zero$"):
        api("cpu").check_signs(matrix)
    assert api("cpu").check_signs(matrix[:2]) is None


def test_a_call_does_not_make_a_saved_input_seem_changed():
    matrix = torch.ones(2, 2)
    before = matrix._version
    api("cpu").check_signs(matrix)
    assert matrix._version == before


def test_numbers_lists_and_null_are_passed():
    assert (api("cpu").add(-5, [0, 2]), api("cpu").add(torch.tensor(4), None)) == (-3, 4)


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("halve", [torch.ones(2)], TypeError, "1 of halve: expected a torch.int64 tensor on cpu"),
        ("halve", [torch.ones(2).long().to("meta")], TypeError, "not a torch.int64 one on meta"),
        ("halve", [], TypeError, "takes 1 arguments, not 0"),
        ("add", [1.5, None], TypeError, "expected int, not float"),
        ("add", [2**31, None], OverflowError, "does not fit in int"),
        ("add", [1, torch.ones(2)], TypeError, "cannot pass Tensor as int"),
    ],
)
def test_an_argument_that_c_would_misread_is_refused(name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(api("cpu"), name)(*arguments)
