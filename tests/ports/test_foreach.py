"""The foreach ports: which route a call takes, and what they promise beyond ATen."""

import pytest
import torch
from torch.profiler import ProfilerActivity, profile

import atenport
from atenport import ops

pytestmark = [
    pytest.mark.compiles,
    pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]),
]

FAST, SLOW = "atenport::fast_route", "atenport::slow_route"
FLOATS = [torch.float32, torch.bfloat16, torch.float16, torch.float64, torch.complex64]
NAMES = ["add", "sub", "mul", "div", "addcmul", "addcdiv"]


@pytest.fixture(autouse=True, scope="module")
def loaded():
    atenport.load(ops=["foreach_add"])


def routes(call):
    with profile(activities=[ProfilerActivity.CPU]) as trace:
        result = call()
    return result, [event.name for event in trace.events() if event.name in (FAST, SLOW)]


def tensors(device, dtypes, shape=(37, 29)):
    return [(torch.rand(shape, device=device) * 9 + 1).to(dtype) for dtype in dtypes]


def operands(name, make):
    return [make(), make(), make(), 0.3] if name.startswith("addc") else [make(), make()]


@pytest.mark.parametrize("name", NAMES)
def test_both_routes_give_the_same_bits(name, device):
    first, *rest = operands(name, lambda: tensors(device, FLOATS))
    function = getattr(ops, f"foreach_{name}")
    fast, taken = routes(lambda: function(first, *rest))
    assert taken == [FAST]
    negated_twice = [tensor.neg()._neg_view() for tensor in first]
    slow, taken = routes(lambda: function(negated_twice, *rest))
    assert taken == [SLOW] * len(FLOATS)
    torch.testing.assert_close(fast, slow, rtol=0, atol=0)


def test_mixed_layouts_and_operand_dtypes_stay_on_the_fast_route(device):
    a, b = tensors(device, [torch.float32] * 2, (8, 8, 8, 8))
    last = a.contiguous(memory_format=torch.channels_last)
    firsts = [a, last, a[0, 0].t(), a[:, ::2], a.view(-1)[1:], a, a]
    others = [b, last, b[0, 0], b[:, 1::2], b.view(-1)[:-1], b[0, 0, 0], b.bfloat16()]
    results, taken = routes(lambda: ops.foreach_mul(firsts, others))
    assert taken == [FAST]
    expected = [first * other for first, other in zip(firsts, others, strict=True)]
    torch.testing.assert_close(list(results), expected, rtol=0, atol=0, check_stride=True)


def test_integers_divide_to_floats_on_the_fast_route_but_not_in_place(device):
    integers = tensors(device, [torch.int32, torch.int64, torch.uint8, torch.bool])
    for divisor in (2, [2, 3, 4, 5], integers, torch.tensor(4, device=device)):
        results, taken = routes(lambda divisor=divisor: ops.foreach_div(integers, divisor))
        assert taken == [FAST]
        assert {result.dtype for result in results} == {torch.float32}
        torch.testing.assert_close(results, tuple(torch._foreach_div(integers, divisor)))
        with pytest.raises(RuntimeError, match="can't be cast"):
            ops.foreach_div_(integers, divisor)


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64])
def test_wide_unsigned_inputs_are_cast_by_their_value(dtype, device):
    pixels = torch.arange(5000, device=device)
    [result] = ops.foreach_div([pixels.to(dtype)], 4)
    assert torch.equal(result, pixels / 4)


@pytest.mark.parametrize("place", range(3))
def test_subtracting_bools_is_refused_wherever_they_are(place, device):
    plain = tensors(device, [torch.float32] * 3)
    with_bool = [each > 5 if index == place else each for index, each in enumerate(plain)]
    scalars = [True if index == place else 1.5 for index in range(3)]
    for arguments in ((with_bool, plain), (plain, with_bool), (plain, scalars), (with_bool, 1)):
        with pytest.raises(RuntimeError, match="bool"):
            ops.foreach_sub(*arguments)


def test_bools_add_and_multiply_with_a_list_of_scalars(device):
    masks = [torch.tensor([True, False], device=device)] * 2
    assert [r.tolist() for r in ops.foreach_add(masks, [True, False])] == [
        [True] * 2,
        [True, False],
    ]
    assert [r.tolist() for r in ops.foreach_mul(masks, [True, False])] == [
        [True, False],
        [False] * 2,
    ]


def test_a_refused_call_changes_no_tensor(device):
    good = torch.ones(4, device=device)
    bad_pairs = [
        (good.long(), good),
        (good.clone(), torch.ones(5, device=device)),
        (good.clone(), torch.ones(2, 4, device=device)),
        (torch.ones(1, device=device).expand(4), good),
    ]
    for first, other in bad_pairs:
        target = good.clone()
        with pytest.raises(RuntimeError):
            ops.foreach_add_([target, first], [good, other])
        assert torch.equal(target, good)
    target = good.clone()
    with pytest.raises(RuntimeError, match="overflow"):
        ops.foreach_addcmul_(
            [target, good.char()], [good, good.char()], [good, good.char()], [1, 300]
        )
    assert torch.equal(target, good)


def test_a_repeated_tensor_is_updated_in_order(device):
    x, y = torch.ones(5000, device=device), torch.ones(5000, device=device)
    _, taken = routes(lambda: ops.foreach_add_([x, y, x], [y, x, y]))
    assert taken == [SLOW] * 3
    assert (x.unique().tolist(), y.unique().tolist()) == ([5], [3])


def test_thousands_of_complex_scalars_take_a_few_launches(device):
    members = list(torch.ones(3000, 8, dtype=torch.complex128, device=device).unbind())
    scalars = [complex(index, -1) for index in range(3000)]
    kinds = [ProfilerActivity.CPU, *[ProfilerActivity.CUDA] * (device == "cuda")]
    with profile(activities=kinds) as trace:
        assert ops.foreach_mul_(members, scalars) is members
    assert torch.stack(members)[:, 7].tolist() == scalars
    launches = sum("LaunchKernel" in event.name for event in trace.events())
    assert launches in (range(1, 8) if device == "cuda" else [0])


def test_gradients_leave_the_call_whole(device):
    leaves = [each.requires_grad_() for each in tensors(device, [torch.float32, torch.float64])]
    constant = torch.ones(3, device=device)
    results, taken = routes(lambda: ops.foreach_mul([*leaves, constant], [2, 3, 4]))
    assert taken == [FAST]
    assert [result.requires_grad for result in results] == [True, True, False]
    results[1].sum().backward()
    assert (leaves[0].grad, leaves[1].grad.unique().tolist()) == (None, [3])
    x, y = (leaves[0] * 1 for _ in range(2))
    with pytest.raises(NotImplementedError, match="another member writes"):
        ops.foreach_mul_([x, y], [y, y * 1])
    a, b = torch.ones_like(x), torch.ones_like(x)
    with pytest.raises(NotImplementedError, match="another member writes"):
        ops.foreach_add_([a, b], [x, a])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.int32, torch.complex64])
def test_torchs_own_sample_inputs(name, dtype, device):
    from torch.testing._internal import common_methods_invocations as database

    infos = [*database.foreach_binary_op_db, *database.foreach_pointwise_op_db]
    info = next(info for info in infos if info.name == f"_foreach_{name}")
    samples = list(info.sample_inputs(device, dtype))
    assert samples
    for sample in samples:
        arguments = [sample.input, *sample.args]
        named = {key: value for key, value in sample.kwargs.items() if key == "alpha"}
        arguments += [sample.kwargs[key] for key in ("value", "scalars") if key in sample.kwargs]
        ours = getattr(ops, f"foreach_{name}")
        try:
            expected = getattr(torch, info.name)(*arguments, **named)
        except (RuntimeError, TypeError) as error:
            with pytest.raises(type(error)):
                ours(*arguments, **named)
        else:
            torch.testing.assert_close(ours(*arguments, **named), tuple(expected), equal_nan=True)
