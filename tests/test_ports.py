"""What parity does not cover: autograd, fake kernels, torch.compile and the Python entry points."""

import inspect
import itertools

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.profiler import ProfilerActivity, profile

import atenport
from atenport._manifest.workspace import Workspace
from support import cli

OPS = Workspace().ops
SCHEMAS = {name: schema for op in OPS.values() for name, schema in op.schemas.items()}
NUMBERS = {"value": -1.5, "alpha": 2.5, "other": 1.25, "c": 0.75, "diagonal": 1, "dim": 1}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]

pytestmark = pytest.mark.parametrize("device", DEVICES)


@pytest.fixture(autouse=True, scope="module")
def loaded():
    atenport.load()


def of_form(*forms):
    return [name for name, schema in SCHEMAS.items() if schema.form in forms]


def overload(name, namespace="atenport_ported"):
    schema = SCHEMAS[name]
    packet = getattr(getattr(torch.ops, namespace), schema.function)
    return getattr(packet, schema.overload or "default")


def arguments(name, device, dtype=torch.float64, grad=False, rows=4):
    """The first tensor is transposed, and the others broadcast."""
    torch.manual_seed(0)
    args, kwargs = [], {}
    for parameter in SCHEMAS[name].parameters:
        if parameter.type == "Tensor":
            shape = (3, rows) if parameter.name in ("self", "out") else (3, 1)
            value = (torch.rand(shape, dtype=dtype, device=device) + 1).t().detach()
            value.requires_grad_(grad and parameter.name != "out")
        else:
            value = NUMBERS[parameter.name]
            value = value * (1 - 2j) if dtype.is_complex and parameter.type == "Scalar" else value
        if parameter.keyword_only:
            kwargs[parameter.name] = value
        else:
            args.append(value)
    return tuple(args), kwargs


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("name", of_form("functional", "in-place"))
def test_gradients(name, dtype, device):
    args, kwargs = arguments(name, device, dtype, grad=True)

    def function(first, *rest):
        return overload(name)(first.clone(), *rest, **kwargs)

    assert gradcheck(function, args)
    assert gradgradcheck(function, args)


def test_gradients_through_promotion_views_and_aliases(device):
    def gradients(ops):
        torch.manual_seed(0)
        real = torch.rand(4, 3, device=device, requires_grad=True)
        wide = torch.rand(3, dtype=torch.complex128, device=device, requires_grad=True)
        # ATen's own backward divides in half, so the quotients must be exact there.
        halves = torch.tensor([1, 2, 4], device=device).half()
        base = real * 1
        ops.mul_.Tensor(base[1:], real[:3])
        result = ops.addcdiv.default(ops.mul.Tensor(base, wide), real, halves, value=0.5)
        return torch.autograd.grad(result.abs().sum(), (real, wide))

    torch.testing.assert_close(gradients(torch.ops.atenport_ported), gradients(torch.ops.aten))
    leaf = torch.tensor([3.0], device=device, requires_grad=True)
    square = leaf.clone()
    atenport.ops.mul_(square, square).backward()
    assert leaf.grad.item() == 6


def test_cross_keeps_its_default_dim_in_backward(device):
    a = torch.rand(1, 3, dtype=torch.float64, device=device, requires_grad=True)
    b = torch.rand(3, 3, dtype=torch.float64, device=device, requires_grad=True)
    assert gradcheck(atenport.ops.cross, (a, b))


@pytest.mark.parametrize("name", SCHEMAS)
def test_opcheck(name, device):
    form = SCHEMAS[name].form
    args, kwargs = arguments(name, device, torch.float32, grad=form == "functional")
    tests = ["test_schema", "test_autograd_registration", "test_faketensor"]
    tests += ["test_aot_dispatch_dynamic"] * (form == "functional")
    report = torch.library.opcheck(overload(name), args, kwargs, test_utils=tests)
    assert report == dict.fromkeys(tests, "SUCCESS")


def test_fake_strides_match_real_ones(device):
    whole = torch.rand(2, 3, 4, device=device)
    layouts = [
        whole.permute(order).contiguous().permute([order.index(d) for d in range(3)])
        for order in itertools.permutations(range(3))
    ]
    layouts += [whole[:1].expand(2, 3, 4), layouts[3][:, :1], whole[0, 0], layouts[1][0].double()]
    for a, b in itertools.product(layouts, repeat=2):
        real = torch.ops.atenport_ported.mul.Tensor(a, b)
        with FakeTensorMode() as mode:
            fake = torch.ops.atenport_ported.mul.Tensor(mode.from_tensor(a), mode.from_tensor(b))
        assert (fake.shape, fake.dtype) == (real.shape, real.dtype)
        for size, ours, theirs in zip(real.shape, fake.stride(), real.stride(), strict=True):
            assert size == 1 or ours == theirs, (a.stride(), b.stride())


def test_functional_forms_compile_whole(device):
    def everything(a, b):
        ops = atenport.ops
        x = ops.addcdiv(a, a, b, value=2) + ops.addcmul(a, b, b) + ops.muladd(a, b, 0.5)
        y = ops.add(ops.add(x, b, alpha=2), 1) + ops.mul(ops.mul(x, b), 3)
        return ops.triu(y, 1) + torch.ops.atenport_ported.tril(y) + ops.cross(x, y + 1, 1)

    compiled = torch.compile(everything, fullgraph=True, dynamic=True)
    for rows in (5, 7):
        (a, b), _ = arguments("mul.Tensor", device, grad=True, rows=rows)
        results = [function(a, b) for function in (compiled, everything)]
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*(torch.autograd.grad(r.sum(), (a, b)) for r in results))


@pytest.mark.parametrize("name", of_form("out"))
def test_out_refuses_gradients(name, device):
    args, kwargs = arguments(name, device, grad=True)
    before = kwargs["out"].clone()
    with pytest.raises(RuntimeError, match="out= form has no derivative"):
        overload(name)(*args, **kwargs)
    assert torch.equal(kwargs["out"], before)
    with torch.no_grad():
        assert overload(name)(*args, **kwargs) is kwargs["out"]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("name", of_form("in-place", "out"))
def test_writes_bump_the_version_once(name, mode, device):
    args, kwargs = arguments(name, device)
    written = kwargs.get("out", args[0])
    before = written._version
    with mode():
        overload(name, "atenport")(*args, **kwargs)
    assert written._version == before + 1


def test_autograd_misuse_is_refused(device):
    leaf = torch.ones(2, 2, device=device, requires_grad=True)
    with pytest.raises(RuntimeError, match="leaf"):
        atenport.ops.triu_(leaf)
    assert leaf.sum() == 4
    factor = torch.ones(2, 2, device=device)
    product = atenport.ops.mul(leaf, factor)
    atenport.ops.tril_(factor)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        atenport.ops.triu(forward_ad.make_dual(factor, factor))
    with pytest.raises(RuntimeError, match="not implemented"):
        torch.ops.atenport_legacy.triu(leaf).sum().backward()


def test_functions_have_torchs_signatures(device):
    parameters = inspect.signature(atenport.ops.add).parameters
    assert [(name, p.kind.name, p.default) for name, p in parameters.items()] == [
        ("input", "POSITIONAL_OR_KEYWORD", inspect.Parameter.empty),
        ("other", "POSITIONAL_OR_KEYWORD", inspect.Parameter.empty),
        ("alpha", "KEYWORD_ONLY", 1),
        ("out", "KEYWORD_ONLY", None),
    ]
    x, out = torch.arange(3.0, device=device), torch.empty(0, device=device)
    assert atenport.ops.add(x, 2, alpha=3, out=out) is out
    assert out.tolist() == [6, 7, 8]
    assert atenport.ops.add(input=x, other=x).tolist() == [0, 2, 4]
    with pytest.raises(AttributeError, match="no op 'trio'"):
        _ = atenport.ops.trio


@pytest.mark.parametrize("name", of_form("out"))
def test_ports_call_no_aten_op_and_copy_no_operand(name, device):
    args, kwargs = arguments(name, device, torch.float32, rows=500)
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        overload(name)(*args, **kwargs)
    called = {event.name for event in trace.events() if event.name.startswith(("aten::", "[mem"))}
    assert called <= {"aten::expand", "aten::as_strided"}
    assert not any(e.self_cpu_memory_usage or e.self_device_memory_usage for e in trace.events())


@pytest.mark.parametrize("name", [name for name in OPS if hasattr(torch, name)])
def test_torchs_own_sample_inputs(name, device):
    from torch.testing._internal.common_methods_invocations import op_db

    info = next(info for info in op_db if info.name == name and not info.variant_test_name)
    samples = [
        s
        for d in (torch.float64, torch.int32)
        if info.supports_dtype(d, device)
        for s in info.sample_inputs(device, d)
    ]
    assert samples
    for sample in samples:
        ours = getattr(atenport.ops, name)(sample.input, *sample.args, **sample.kwargs)
        torch.testing.assert_close(
            ours, info(sample.input, *sample.args, **sample.kwargs), equal_nan=True
        )


def test_parity_passes(device):
    output = cli("parity", "--device", device, status=0)
    assert output.count(" pass ") == len(OPS)
