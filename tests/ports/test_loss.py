"""What parity's examples of nll_loss do not reach."""

import inspect

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import functional

import atenport

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
REDUCTIONS = ["none", "mean", "sum"]
pytestmark = [pytest.mark.compiles, pytest.mark.parametrize("device", DEVICES)]


def arguments(shape, device):
    torch.manual_seed(0)
    classes = shape[len(shape) > 1]
    x = torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)
    target = torch.randint(classes, shape[:1] + shape[2:] if shape[1:] else (), device=device)
    target.view(-1)[1::3] = -100
    return x, target, torch.rand(classes, dtype=torch.float64, device=device)


def assert_as_torch(x, *args, **kwargs):
    x = x.detach().requires_grad_()
    losses = [f(x, *args, **kwargs) for f in (atenport.ops.nll_loss, functional.nll_loss)]
    torch.testing.assert_close(*losses, equal_nan=True)
    grad = torch.rand_like(losses[0])
    torch.testing.assert_close(*(torch.autograd.grad(y, x, grad) for y in losses), equal_nan=True)


def test_torchs_own_sample_inputs(device):
    from torch.testing._internal.common_methods_invocations import op_db

    info = next(info for info in op_db if info.name == "nn.functional.nll_loss")
    samples = [s for d in (torch.float32, torch.float64) for s in info.sample_inputs(device, d)]
    assert len({sample.input.dim() for sample in samples}) > 2
    for sample in samples:
        assert_as_torch(sample.input, *sample.args, **sample.kwargs)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize(
    "shape",
    [(7,), (0, 3), (2, 3, 0), (9001, 5), (3, 40001), (2, 301, 77), (2, 37, 2101), (2, 3, 2, 1, 4)],
)
def test_every_rank_and_every_way_to_tile_the_gradient(shape, reduction, device):
    assert_as_torch(*arguments(shape, device), reduction=reduction)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("classes", [1, 3, 10, 64, 255, 257])
def test_the_gradient_of_few_classes_in_narrow_dtypes(classes, dtype, device):
    x, target, weight = arguments((2503, classes), device)
    assert_as_torch(x.to(dtype), target, weight.to(dtype), reduction="none")


@pytest.mark.filterwarnings("ignore:size_average")
def test_the_function_takes_what_torchs_does(device):
    ours, theirs = (
        {name: each.default for name, each in inspect.signature(f).parameters.items()}
        for f in (atenport.ops.nll_loss, functional.nll_loss)
    )
    assert list(ours.items()) == list(theirs.items())
    x, target, weight = arguments((6, 3), device)
    assert_as_torch(x, target, weight, size_average=False)
    assert_as_torch(x, target, reduce=False)
    assert_as_torch(x, target.clamp(min=0).byte(), ignore_index=0)
    assert_as_torch(x, torch.full_like(target, -100))
    with pytest.raises(ValueError, match="not 'max'"):
        atenport.ops.nll_loss(x, target, reduction="max")


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("shape", [(3,), (2, 3, 2)])
def test_derivatives_of_any_order(shape, reduction, device):
    x, *rest = arguments(shape, device)

    def loss(x):
        return atenport.ops.nll_loss(x.sin(), *rest, reduction=reduction)

    assert gradcheck(loss, x, check_forward_ad=True)
    assert gradgradcheck(loss, x)


def test_tracing(device):
    x, target, weight = arguments((4, 3, 2), device)
    compiled = torch.compile(atenport.ops.nll_loss, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(x, target, weight), functional.nll_loss(x, target, weight))
    for reduction in (0, 1):
        op = torch.ops.atenport_ported.nll_loss.default
        torch.library.opcheck(op, (x, target, weight, reduction))
