"""What parity does not cover: autograd, fake kernels, torch.compile and the Python entry points."""

import inspect
import itertools
import math
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import gradcheck, gradgradcheck
from torch.profiler import ProfilerActivity, profile
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

import atenport
from atenport._ports.manifest.workspace import Workspace
from support import cli, with_any_tie

OPS = Workspace().ops
# An op with no spec has arguments of its own kind, and so a test file of its own.
OP_OF = {name: op for op in OPS.values() if op.family.has_spec for name in op.schemas}
SCHEMAS = {name: op.schemas[name] for name, op in OP_OF.items()}
NUMBERS = {"value": -1.5, "alpha": 2.5, "other": 1.25, "c": 0.75, "diagonal": 1, "dim": 1}
NUMBERS |= {
    "weight": 0.75,
    "scalar": 1.5,
    "scalars": 0.5,
    "self": 7.3,
    "p": 3,
    "maxnorm": 2.2,
    "dtype": None,
}
REAL = ("p", "maxnorm")
ONE_OF_EACH_SIZE = [torch.int8, torch.bfloat16, torch.float32, torch.int64, torch.complex128]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]

pytestmark = [pytest.mark.compiles, pytest.mark.parametrize("device", DEVICES)]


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
    """The first tensor is transposed, and the others broadcast. Lists have two members."""
    torch.manual_seed(0)
    schema = SCHEMAS[name]

    def tensor(parameter):
        if parameter.name == "mask":
            return torch.rand(3, device=device) < 0.5
        if parameter.name == "index":
            return torch.tensor([2, 0], device=device)
        if parameter.name == "scalars":
            return torch.tensor([0.5, -2.0])
        shapes = {"source": (2, rows), "value": (), "out": () if "trace" in name else (3, rows)}
        shape = (3, rows) if parameter.name in (schema.inputs[0], "out") else (3, 1)
        shape = () if parameter.name in schema.shared else shapes.get(parameter.name, shape)
        value = (torch.rand(shape, dtype=dtype, device=device) + 1).t().detach()
        return value.requires_grad_(grad and parameter.name != "out")

    def number(parameter):
        is_complex = dtype.is_complex and parameter.type == "Scalar" and parameter.name not in REAL
        return NUMBERS[parameter.name] * (1 - 2j) if is_complex else NUMBERS[parameter.name]

    args, kwargs = [], {}
    for parameter in schema.parameters:
        make = tensor if parameter.type == "Tensor" else number
        value = [make(parameter), make(parameter)] if parameter.is_list else make(parameter)
        if parameter.keyword_only:
            kwargs[parameter.name] = value
        else:
            args.append(value)
    return tuple(args), kwargs


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        (name, dtype)
        for name in of_form("functional", "in-place")
        for dtype in ("float64", "complex128")
        if dtype in OP_OF[name].dtypes
    ],
)
def test_gradients(name, dtype, device):
    args, kwargs = arguments(name, device, getattr(torch, dtype), grad=True)
    leaves, structure = tree_flatten(args)

    def function(*flat):
        first, *rest = tree_unflatten(flat, structure)
        first = tree_map_only(torch.Tensor, torch.clone, first)
        result = overload(name)(first, *rest, **kwargs)
        return tuple(tree_flatten(first if result is None else result)[0])

    assert gradcheck(function, leaves)
    assert gradgradcheck(function, leaves)
    assert gradcheck(
        function, leaves, check_forward_ad=True, check_backward_ad=False, fast_mode=True
    )


@pytest.mark.parametrize("wrap", [float, torch.tensor])
def test_lerps_gradient_survives_a_weight_near_one(wrap, device):
    x = torch.ones(4, dtype=torch.bfloat16, device=device, requires_grad=True)
    atenport.ops.lerp(x, torch.zeros_like(x), wrap(0.999)).sum().backward()
    torch.testing.assert_close(x.grad, torch.full_like(x, 0.001))


def test_renorms_gradient_loses_no_digits_in_a_long_slice(device):
    x, grad = torch.randn(2, 2, 1500000, generator=torch.Generator().manual_seed(0)).to(device)
    found, expected = (
        torch.autograd.grad(renorm(leaf.requires_grad_(), 3, 0, 1.0), leaf, grad.to(leaf))[0]
        for renorm, leaf in ((atenport.ops.renorm, x.clone()), (torch.renorm, x.double()))
    )
    assert (found - expected).abs().max() < 2e-6 * expected.abs().max()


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
        [x, y] = ops.foreach_addcmul(ops.foreach_div([x, y], [2, 3]), [a, b], [b, b], 0.5)
        x = ops.lerp(x, b, 0.25) + ops.fmod(a, 0.7) + ops.remainder(a, b) + ops.trace(a)
        y = ops.renorm(ops.cumsum(y, 0), 2, 1, 3) + ops.cumprod(ops.masked_fill(a, b > 1.5, 2), 1)
        index = torch.arange(1, device=device)
        y = ops.index_copy(ops.index_fill(y, 1, index + 1, 3), 0, index, b)
        return ops.triu(y, 1) + torch.ops.atenport_ported.tril(y) + ops.cross(x, y + 1, 1)

    compiled = torch.compile(everything, fullgraph=True, dynamic=True)
    for rows in (5, 7):
        (a, b), _ = arguments("mul.Tensor", device, grad=True, rows=rows)
        results = [function(a, b) for function in (compiled, everything)]
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*(torch.autograd.grad(r.sum(), (a, b)) for r in results))


def with_writes(ops, a, b):
    x = ops.addcdiv(a, a, b, value=2) * 1
    ops.mul_(x[1:], a[:-1])
    ops.cumprod_(ops.triu_(x, -1), 1)
    return ops.cross(ops.renorm(x, 2, 1, 3), ops.lerp(a, b, 0.25), 1).sum(0)


class Methods:
    def __getattr__(self, name):
        return getattr(torch.Tensor, name)


TRANSFORMS = {
    "grad": lambda f: torch.func.grad(lambda a, b: f(a, b).sum(), (0, 1)),
    "jacrev": torch.func.jacrev,
    "jacfwd": lambda f: torch.func.jacfwd(f, (0, 1)),
    "hessian": torch.func.hessian,
    "jacrev of jacfwd": lambda f: torch.func.jacrev(torch.func.jacfwd(f)),
    "jacfwd of jacfwd": lambda f: torch.func.jacfwd(torch.func.jacfwd(f)),
    "vmap": lambda f: lambda a, b: torch.vmap(f, (0, None))(torch.stack([a, 2 * a]), b),
}


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_torch_func_transforms(transform, device):
    (a, b), _ = arguments("mul.Tensor", device, rows=2)
    ours, theirs = (transform(partial(with_writes, ops))(a, b) for ops in (atenport.ops, Methods()))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("grad", [False, True])
def test_in_place_and_out_forms_compile_whole(grad, device):
    def everything(a, b, totals):
        ops, plain = atenport.ops, a.detach()
        ops.cumsum(plain, 0, out=totals)  # Each term is cast to an integer first.
        ops.foreach_add_([totals], 1)
        return with_writes(ops, a, b), ops.add(plain, 2, out=torch.empty(a.shape, device=device))

    backend = "aot_eager" if grad else "inductor"
    (a, b), _ = arguments("mul.Tensor", device, grad=grad)
    results = []
    for function in (torch.compile(everything, fullgraph=True, backend=backend), everything):
        totals = torch.zeros(a.shape, dtype=torch.int64, device=device)
        result, shifted = function(a, b, totals)
        gradients = torch.autograd.grad(result.sum(), (a, b)) if grad else ()
        results.append((result, shifted, totals, gradients))
    torch.testing.assert_close(*results)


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
    written = tree_flatten(kwargs.get("out", args[0]))[0]
    before = [tensor._version for tensor in written]
    with mode():
        overload(name, "atenport")(*args, **kwargs)
    assert [tensor._version for tensor in written] == [version + 1 for version in before]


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
    # A scan or a reduction may allocate a little scratch, and a 0-dim value is read as a number.
    numbers = {"aten::item", "aten::_local_scalar_dense"}
    assert called <= {"aten::expand", "aten::as_strided", "aten::empty", "[memory]", *numbers}
    used = [max(e.self_cpu_memory_usage, e.self_device_memory_usage) for e in trace.events()]
    assert max(used) < 500 * 3 * 4 // 2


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
        theirs = info(sample.input, *sample.args, **sample.kwargs)
        ours, theirs = (with_any_tie(each, sample) for each in (ours, theirs))
        torch.testing.assert_close(ours, theirs, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8])
@pytest.mark.parametrize("offset", [0, 3])
def test_outputs_too_large_for_the_cache(dtype, offset, device):
    """The CPU loops write these with other stores, in whole lines and partial ones."""
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index3/size")
    cache = next((int(path.read_text().strip("K\n")) << 10 for path in sizes), 32 << 20)
    numel = cache * 6 // 10 // dtype.itemsize
    values = torch.randint(-9, 9, (numel + 8,), dtype=torch.int8, device=device).to(dtype)

    def check(name, shape, *inputs, expected=None):
        whole = torch.full((math.prod(shape) + 128,), 7, dtype=dtype, device=device)
        out = whole[64 + offset :][: math.prod(shape)].view(shape)
        getattr(atenport.ops, name)(*inputs, out=out)
        assert torch.equal(out, getattr(torch, name)(*inputs) if expected is None else expected)
        out.fill_(7)
        assert whole.eq(7).all()

    for cols in (515, 4099):
        rows = numel // cols
        a, b = (
            values[: rows * cols].view(rows, cols),
            values[5:][: rows * cols].view(cols, rows).t(),
        )
        for other in (a, b, a[:, :1], a[0]):
            check("mul", a.shape, a, other)
        check("triu", a.shape, a)
        check("tril", a.shape, b)
    for cols, dim in itertools.product((64, 4099) if dtype.is_floating_point else (), (0, 1)):
        x = values[: numel // cols * cols].view(-1, cols).clone()
        # So large that the factor is a power of two, in spite of its epsilon.
        x[0] = x[:, 0] = 1024
        check("renorm", x.shape, x, math.inf, dim, 512, expected=x / 2)
    for shape in ((numel // 3, 3), (3, numel // 192 * 64)):
        a, b = (values[start:][: math.prod(shape)].view(shape) for start in (0, 4))
        check("cross", shape, a, b, shape.index(3))
    check("triu", (numel // 256, 16, 16), values[: numel // 256 * 256].view(-1, 16, 16))


@pytest.mark.parametrize("dtype", [torch.int8, torch.bfloat16, torch.float32, torch.complex128])
@pytest.mark.parametrize("length", [3, 8, 16, 20, 33, 64])
def test_short_rows_of_permuted_heads(length, dtype, device):
    heads = 2048 // (length * dtype.itemsize) + 1
    x, y = torch.randint(9, (2, 2, 3, 45, heads, length), device=device).to(dtype)
    x, y = x.transpose(2, 3).contiguous(), y.transpose(2, 3)
    for other in (y, y[:1], y[0, 0, 0, 0]):
        assert torch.equal(atenport.ops.mul(x, other), x * other)


@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE)
@pytest.mark.parametrize("length", [5, 9, 17, 20, 511, 515])
def test_inputs_whose_rows_end_within_a_word(length, dtype, device):
    whole = torch.randint(9, (3, 37, 4 * length + 1), device=device).to(dtype)
    views = [whole[..., 1::step][..., :length] for step in (1, 2, 3, 4)]
    dense, narrowed = views[0].contiguous(), views[0]
    shifted = whole.view(-1)[1:][: dense.numel()].view(dense.shape)
    inputs = [dense, shifted, *views, dense[0, 0], narrowed[0], views[1][:, :1], dense[..., :1]]
    for x, y in itertools.product(inputs, inputs):
        assert torch.equal(atenport.ops.addcmul(dense, x, y), dense + x * y)


@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE)
@pytest.mark.parametrize("shape", [(1, 48), (70, 16), (3, 2, 33, 64), (4, 1, 32), (5, 16384)])
def test_triangles_whose_rows_are_whole_words(shape, dtype, device):
    x = torch.randint(1, 9, shape, device=device).to(dtype)
    for name, diagonal in itertools.product(("triu", "tril"), (-(2**40), -3, 0, 1, 17, 2**40)):
        offsets = torch.arange(shape[-1]) - torch.arange(shape[-2])[:, None]
        expected = x * (offsets >= diagonal if name == "triu" else offsets <= diagonal).to(device)
        assert torch.equal(getattr(atenport.ops, name)(x, diagonal), expected)
        for own in (x.clone(), x.mT.contiguous().mT.clone()):
            assert torch.equal(getattr(atenport.ops, f"{name}_")(own, diagonal), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_fmod_is_exact_for_quotients_of_any_size(dtype, device):
    torch.manual_seed(0)
    divisors = (torch.rand(20000, dtype=torch.float64) + 0.5).to(dtype)
    quotients = (2 ** torch.linspace(-2, 60, 20000, dtype=torch.float64)).round()
    for sign, nudge in itertools.product((1, -1), (0, math.inf, -math.inf)):
        dividends = (sign * quotients * divisors.double()).to(dtype)
        if nudge:  # Beside a multiple, the rounded quotient is out by one.
            dividends = dividends.nextafter(torch.full_like(dividends, nudge))
        exact = torch.from_numpy(np.fmod(dividends.double().numpy(), divisors.double().numpy()))
        ours = atenport.ops.fmod(dividends.to(device), divisors.to(device)).cpu().double()
        assert torch.equal(ours, exact)
        assert torch.equal(ours.signbit(), exact.signbit())


def test_fmod_and_remainder_are_exact_for_any_bits(device):
    bits = np.random.default_rng(0).integers(0, 2**32, (3, 1 << 20), np.uint32)
    # Every exponent, with a dividend of another exponent and one of nearly the same.
    divisors, far, near = (x.view(np.float32) for x in (*bits[:2], bits[0] ^ bits[2] >> 5))
    for dividends in (far, near):
        with np.errstate(all="ignore"):
            exact = np.fmod(dividends, divisors)
            floored = np.where(
                (exact != 0) & ((exact < 0) != (divisors < 0)), exact + divisors, exact
            )
        pair = [torch.from_numpy(x).to(device) for x in (dividends, divisors)]
        np.testing.assert_array_equal(atenport.ops.fmod(*pair).cpu().numpy(), exact)
        np.testing.assert_array_equal(atenport.ops.remainder(*pair).cpu().numpy(), floored)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_short_integers_have_exact_remainders(dtype, device):
    every = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)
    divisors = np.unique([*every[:: 1 + len(every) // 257], *every[abs(every + 0.0) < 9]])
    pair = every[None], divisors[divisors != 0, None]
    for name in ("fmod", "remainder"):
        ours = getattr(atenport.ops, name)(*(torch.from_numpy(x).to(device) for x in pair))
        exact = getattr(np, name)(*(x.astype(np.int32) for x in pair))
        np.testing.assert_array_equal(ours.cpu().numpy(), exact)


@pytest.mark.parametrize("shard", ["2/3", pytest.param("1/1", marks=pytest.mark.thorough)])
def test_parity_passes(shard, device):
    output = cli("parity", "--device", device, "--shard", shard, status=0)
    assert output.count(" pass ") == len(OPS)


@pytest.mark.parametrize("namespace", ["atenport", "atenport_ported"])
def test_fake_lists_on_a_gpu_take_their_scalars_from_the_cpu(namespace, device):
    function = getattr(torch.ops, namespace).foreach_addcmul.Tensor
    with FakeTensorMode():
        tensors = [torch.empty(3, 2, device="cuda"), torch.empty(5, device="cuda")]
        results = function(tensors, tensors, tensors, torch.empty(2))
    assert [(r.shape, r.device) for r in results] == [(t.shape, t.device) for t in tensors]
