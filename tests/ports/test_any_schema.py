"""implement() on schemas that no bundled op has. `NAME_bare` is NAME with no table of gradients."""

import ctypes
from pathlib import Path

import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck

from atenport._toolchain.builder import build
from atenport._toolchain.machine import probe
from atenport._toolchain.toolchain import Toolchain
from atenport._toolchain.units import Library, Unit
from support import ROOT

pytestmark = pytest.mark.compiles

OPS = torch.ops.any_schema


@pytest.fixture(autouse=True, scope="module")
def loaded():
    sources = Path(__file__).with_name("any_schema.cpp"), ROOT / "ported/common/registration.cpp"
    units = tuple(Unit(source, (ROOT / "ported",)) for source in sources)
    [library] = build([Library("any_schema", units)], Toolchain(probe(), with_cuda=False))
    ctypes.CDLL(str(library))


def leaves():
    torch.manual_seed(0)
    return [torch.rand(size, dtype=torch.float64, requires_grad=True) for size in (3, 3, 6)]


def updated(op, x, product, copy):
    op(x, product, copy, torch.zeros(()))
    return product, copy


def updated_views(op, x, _, whole):
    whole = whole.clone()
    updated(op, x, whole[:3], whole[3:])
    return whole


def overwritten_view(op, x, _, whole):
    whole = whole.clone()
    op(x, whole[1:4])
    return whole


CALLS = {
    "number first, and integer results": ("largest", lambda op, x, y, z: op(2, z)[0]),
    "two results": ("curves", lambda op, x, y, z: op(x, y)[:2]),
    "None, and an unused result": ("curves", lambda op, x, y, z: op(x, None)[1]),
    "a list": ("join", lambda op, x, y, z: op([x, torch.ones(2), z], [2, 3, 4], "square")),
    "a repeated member": ("join", lambda op, x, y, z: op([x, x], [2, 3], "plain")),
    "a list of results": ("swap", lambda op, x, y, z: tuple(op([x, z]))),
    "two written": ("update", lambda op, x, y, z: updated(op, x, y.clone(), y.clone())),
    "a written buffer": ("update", lambda op, x, y, z: updated(op, x, y * 1, x.new_zeros(3))),
    "two written views": ("update", updated_views),
    "two views of a buffer": ("update", lambda op, x, y, z: updated_views(op, x, y, x.new_ones(6))),
    "one written view": ("overwrite", overwritten_view),
    "its input, twice": ("twice", lambda op, x, y, z: op(x)),
}


@pytest.mark.parametrize(("name", "call"), CALLS.values(), ids=CALLS)
def test_a_table_gives_both_modes(name, call):
    def function(*tensors):
        return call(getattr(OPS, name), *tensors)

    assert gradcheck(function, leaves(), check_forward_ad=True)
    assert gradgradcheck(function, leaves(), check_fwd_over_rev=True)


@pytest.mark.parametrize(("name", "call"), CALLS.values(), ids=CALLS)
def test_with_no_table_only_the_derivative_raises(name, call):
    bare = getattr(OPS, f"{name}_bare")
    results = call(bare, *leaves())
    torch.testing.assert_close(results, call(getattr(OPS, name), *leaves()))
    for result in results if isinstance(results, tuple) else [results]:
        with pytest.raises(NotImplementedError, match=f"{name}_bare has no derivative"):
            result.sum().backward(retain_graph=True)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="has no derivative"):
        call(bare, *(forward_ad.make_dual(x.detach(), torch.ones_like(x)) for x in leaves()))


def test_an_argument_that_the_table_leaves_out_raises_only_if_it_is_needed():
    x, scale, _ = leaves()
    total = OPS.half_done(x, scale)[0].sum()
    torch.testing.assert_close(torch.autograd.grad(total, x, retain_graph=True)[0], x.exp() * scale)
    with pytest.raises(NotImplementedError, match="no derivative in scale"):
        total.backward()


def test_what_has_no_gradient_gets_no_history():
    x, y, _ = leaves()
    steps = torch.zeros(())
    OPS.update(x, y.clone(), y.clone(), steps)
    assert [result.requires_grad for result in OPS.curves(x, y)] == [True, True, False]
    assert steps == 1 and not steps.requires_grad
    assert OPS.inspect([None, x]) is None
    assert OPS.twice(x)[0] is not x and x.is_leaf


def test_each_written_tensor_has_its_version_bumped_once():
    x, *written = (torch.ones(3) for _ in range(4))
    OPS.update(x, *written)
    outs = {"values": torch.ones(2), "indices": torch.ones(2, dtype=torch.int64)}
    OPS.largest_out(2, x, **outs)
    assert [each._version for each in (x, *written, *outs.values())] == [0, 1, 1, 1, 1, 1]


def test_misuse_is_refused():
    x, y, _ = leaves()
    with pytest.raises(RuntimeError, match="leaf"):
        OPS.overwrite(x, y)
    with pytest.raises(RuntimeError, match="out= form has no derivative"):
        OPS.largest_out(2, x, values=x.new_ones(2), indices=torch.ones(2, dtype=torch.int64))
    grown, wave, _ = OPS.curves(x, None)
    grown.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        wave.sum().backward()


def test_a_saved_result_does_not_keep_its_own_graph_alive():
    result = OPS.curves(leaves()[0], None)[0]
    storage = torch.multiprocessing.reductions.StorageWeakRef(result.untyped_storage())
    del result
    assert storage.expired()
