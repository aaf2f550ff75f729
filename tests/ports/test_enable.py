"""atenport.enable(): torch's own functions run on the ports, and nothing else changes."""

import copy
import itertools
import runpy
import shutil
import threading
import warnings

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils._pytree import tree_flatten, tree_map_only

import atenport
from atenport._ports.integration import integrations_of
from atenport._ports.manifest.workspace import Workspace
from support import ROOT, copy_with_triu_on_legacy, edit, python, with_any_tie

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
EXAMPLE = runpy.run_path(str(ROOT / "examples/enabled_models.py"))
OPS = Workspace().ops
NOT_TAKEN = {
    "muladd": "torch has no kernel with its schema",
    "trace": "its manifest leaves it to torch",
}
OPINFO_NAMES = dict.fromkeys(["nll_loss", "nll_loss_backward"], "nn.functional.nll_loss")
INTEGRATIONS = {
    op: entry
    for family in {op.family for op in OPS.values()}
    for op, entry in integrations_of(family).items()
}


@pytest.fixture(scope="module", params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(scope="module")
def everything(device):
    with atenport.enable(devices=[device], min_elements=0) as ports:
        return ports


@pytest.fixture
def ports(everything):
    """Takes calls of any size, inside `with`. It has counted none yet."""
    yield atenport.Enabled(everything._overrides, everything.skipped)
    atenport.disable()


def outcome(call):
    try:
        with warnings.catch_warnings(action="ignore"):
            return call()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def assert_same(ours, theirs):
    """In errors, values, dtypes and strides."""
    for a, b in zip(tree_flatten(ours)[0], tree_flatten(theirs)[0], strict=True):
        if not isinstance(b, torch.Tensor):
            assert a == b
            continue
        torch.testing.assert_close(a, b, equal_nan=True)
        if b.layout == torch.strided and b.numel():
            assert a.stride() == b.stride()


def both_ways(ports, call):
    expected = outcome(call)
    with ports:
        found = outcome(call)
    assert_same(found, expected)
    return expected


@pytest.mark.compiles
class TestWithTheBundledOps:
    def test_it_takes_every_op_that_torch_has_and_says_so(self, ports, device):
        assert ports.skipped == {(op, device): why for op, why in NOT_TAKEN.items()}
        assert ports.ops == {op: (device,) for op in OPS if (op, device) not in ports.skipped}
        x = torch.ones(3, 3, device=device)
        with ports:
            x.cumsum(0), torch.cumsum(x, 1), torch.ones(()).to(device).cumsum(0)
        assert f"cumsum {device} 2 1" in " ".join(str(ports).split())
        assert f"Not taken on {device}: trace (its manifest" in str(ports)

    def test_the_port_itself_runs_and_afterwards_torch_is_as_it_was(self, device):
        # The product overflows in half, which only ATen's kernel rounds it to.
        x = torch.full((1 << 19, 3), 300, dtype=torch.float16, device=device)
        kernels = torch._C._dispatch_dump("aten::linalg_cross")
        with pytest.raises(KeyError), atenport.enable(["cross"], devices=[device]) as ports:
            assert torch.linalg.cross(x, x).eq(0).all() and x.cross(x, 1).eq(0).all()
            assert torch.linalg.cross(x[:9], x[:9]).isnan().all()
            raise KeyError
        assert torch.linalg.cross(x, x).isnan().all()
        assert (ports.ported_calls, ports.builtin_calls) == ({"cross": 2}, {"cross": 1})
        assert torch._C._dispatch_dump("aten::linalg_cross") == kernels

    def test_calls_overlap_and_end_in_any_order(self, device):
        x = torch.ones(2, 2, device=device)
        first = atenport.enable(["triu", "tril"], devices=device, min_elements=0)
        second = atenport.enable("triu", devices=device, min_elements=0)
        x.triu(), x.tril()
        first.disable()
        x.tril()
        thread = threading.Thread(target=x.triu)
        thread.start(), thread.join()
        atenport.disable(), second.disable()
        x.triu()
        assert (first.ported_calls, second.ported_calls) == ({"tril": 1}, {"triu": 2})

    @pytest.mark.parametrize(
        "call",
        [
            lambda x: x + x.to_sparse(),
            lambda x: x.to(torch.uint16).cumsum(0),
            lambda x: x.to(torch.complex32).triu(),
            lambda x: x.T * (x.T > 0.5),
            lambda x: x * x.long(),
            lambda x: x.int() * 0.5,
            lambda x: x.half() * 1j,
            lambda x: x.half().add(x.half(), alpha=1e6),
            lambda x: x.half().mul_(1e5),
            lambda x: x[:1].expand(4, 3).triu_(),
            lambda x: x + x.T,
            lambda x: x.cumsum(2),
            lambda x: torch.ops.aten.nll_loss_forward(x[None], x[:1].long(), None, 1, -100),
            lambda x: x.masked_fill(x, 1),
            lambda x: x.int().masked_fill_(x > 0, 1e30),
            lambda x: x.flatten()[1:].add_(x.flatten()[:-1]),
        ],
    )
    def test_what_does_not_suit_a_port_is_left_to_torch_with_its_errors(self, call, ports, device):
        x = torch.rand(4, 3, device=device)
        both_ways(ports, lambda: call(x.clone()))
        assert not ports.ported_calls

    @pytest.mark.parametrize("name", ["add", "mul", "addcmul", "addcdiv"])
    def test_contiguous_floats_and_masks_mix_as_in_torch(self, name, ports, device):
        dtypes = [torch.bool, torch.float16, torch.bfloat16, torch.float32, torch.float64]
        shapes = [(2, 3, 4, 5), (3, 1, 1), (2, 1, 4, 5)][: 2 + name.startswith("addc")]
        given = [torch.randint(1, 5, shape, device=device) for shape in shapes]
        for chosen in itertools.product(dtypes, repeat=len(shapes)):
            x, *others = map(torch.Tensor.to, given, chosen)
            for form in (name, f"{name}_"):
                both_ways(ports, lambda: getattr(x.clone(), form)(*others))  # noqa: B023
        assert ports.ported_calls[name] > len(dtypes) ** len(shapes)

    def test_an_argument_past_its_limit_is_left_to_torch(self, ports, device):
        x = torch.randperm(3000, device=device).float()
        both_ways(ports, lambda: (x.topk(2048), x.topk(2049)))
        assert ports.ported_calls["topk"] == (1 if device == "cuda" else 2)

    def test_deterministic_mode_is_left_to_torch(self, ports, device):
        torch.use_deterministic_algorithms(True)
        try:
            both_ways(ports, torch.ones(3, 3, device=device).triu)
        finally:
            torch.use_deterministic_algorithms(False)
        assert (ports.ported_calls, ports.builtin_calls) == ({}, {"triu": 1})

    def test_writes_are_seen_by_autograd(self, ports, device):
        def versions():
            a, b, c = (torch.ones(3, device=device) for _ in range(3))
            a += 1
            torch.mul(a, a, out=b)
            torch._foreach_add_([c], [a])
            return [a, b, c, a._version, b._version, c._version]

        assert both_ways(ports, versions)[3:] == [1, 1, 1]
        assert ports.ported_calls == {"add": 1, "mul": 1, "foreach_add": 1}

    @pytest.mark.parametrize("transform", ["dual", "vmap", "hessian", "autocast", "compile"])
    def test_transforms_work_as_ever(self, transform, ports, device):
        def function(x):
            y = (x @ x).cumsum(0).triu()
            y = y * x.to(y.dtype)
            return y.masked_fill_(x > 0.5, 2).cumprod(1).sum()

        def dual(x):
            with forward_ad.dual_level():
                return tuple(forward_ad.unpack_dual(function(forward_ad.make_dual(x, x + 1))))

        transformed = {
            "dual": dual,
            "vmap": lambda x: torch.vmap(torch.func.grad(function))(torch.stack([x, x.T])),
            "hessian": torch.func.hessian(function),
            "autocast": torch.autocast(device, torch.bfloat16)(function),
            "compile": torch.compile(function, backend="aot_eager", fullgraph=True),
        }[transform]
        x = torch.rand(3, 3, generator=torch.Generator().manual_seed(0)).to(device)
        assert not isinstance(both_ways(ports, lambda: transformed(x)), str)
        assert ports.ported_calls.keys() >= {"cumsum", "cumprod", "triu", "mul"}

    @pytest.mark.parametrize("kind", EXAMPLE["MODELS"])
    def test_a_model_keeps_its_results_and_gradients(self, kind, ports, device):
        torch.manual_seed(0)
        model = kind(1).to(device, torch.float64)
        assert not isinstance(both_ways(ports, lambda: EXAMPLE["step"](model)), str)
        assert len(ports.ported_calls) >= 4

    def test_an_optimizer_takes_the_same_steps(self, ports, device):
        start = torch.nn.Linear(5, 7, device=device)

        def trained():
            layer = copy.deepcopy(start)
            optimizer = torch.optim.AdamW(layer.parameters(), lr=0.1, foreach=True)
            for _ in range(3):
                layer(start.weight.detach()).square().sum().backward()
                optimizer.step()
            return list(layer.parameters())

        both_ways(ports, trained)
        assert ports.ported_calls.keys() >= {"foreach_mul", "foreach_addcmul", "foreach_addcdiv"}

    @pytest.mark.parametrize("name", [name for name in OPS if name not in NOT_TAKEN])
    def test_torchs_own_inputs_give_its_results_and_errors(self, name, ports, device):
        from torch.testing._internal import common_methods_invocations as tables

        names = (OPINFO_NAMES.get(name), *INTEGRATIONS[name].builtins, name, f"_{name}")
        infos = [*tables.op_db, *tables.foreach_binary_op_db, *tables.foreach_pointwise_op_db]
        info = next(info for info in infos if info.name in names)
        is_foreach = isinstance(info, tables.ForeachFuncInfo)
        dtypes = [d for d in (torch.float64, torch.int32) if info.supports_dtype(d, device)]
        options = {"num_input_tensors": [2]} if is_foreach else {}
        samples = [s for d in dtypes for s in info.sample_inputs(device, d, **options)]
        # On a GPU, an index out of range would end the process.
        if info.error_inputs_func and device == "cpu":
            samples += [each.sample_input for each in info.error_inputs(device)]

        def gradients():
            for sample in samples:
                leaf = sample.input.detach().requires_grad_()
                yield outcome(lambda: info(leaf, *sample.args, **sample.kwargs).sum().backward())  # noqa: B023
                yield leaf.grad

        def calls():
            for sample in samples:
                named = {k: v for k, v in sample.kwargs.items() if k != "disable_fastpath"}
                for function in filter(
                    None, (info.op or info.method_variant, info.inplace_variant)
                ):
                    first = tree_map_only(torch.Tensor, torch.clone, sample.input)
                    found = outcome(lambda: function(first, *sample.args, **named))  # noqa: B023
                    yield with_any_tie(found, sample)

        both_ways(ports, lambda: list(gradients() if name.endswith("_backward") else calls()))
        assert ports.ported_calls[name]


@pytest.mark.compiles
def test_it_follows_switch_in_a_workspace(tmp_path):
    copy_with_triu_on_legacy(tmp_path)
    script = f"""
import atenport, torch
ports = atenport.enable(workspace={str(tmp_path)!r}, devices=["cpu"], min_elements=0)
batch = torch.ones(2, 2, 2)
assert batch.triu().sum() == batch.tril().sum() == 6  # TH takes no batch.
print(ports, ports.ported_calls)
"""
    output = python("-c", script, status=0).stdout
    assert "triu (it is switched to legacy) Counter({'tril': 1})" in output
    assert "Warning" not in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ops": ["trio"]}, "Did you mean triu"),
        ({"devices": ["cuda:0"]}, "A device is 'cpu' or 'cuda'"),
        ({"min_elements": -1}, "whole number"),
        ({"min_elements": 1e6}, "whole number"),
    ],
)
def test_a_bad_request_is_an_error(options, message):
    with pytest.raises(atenport.AtenportError, match=message):
        atenport.enable(**options)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("crosss: {}", "unknown op 'crosss'"),
        ("cross: {smallest: 1}", "unknown key 'smallest'"),
        ("cross: {dtypes: {cpu: [quad]}}", "unknown dtype 'quad'"),
        ("cross: {at_most: {cpu: {k: 1}}}", "unknown integer argument 'k'"),
        ("- cross", "an entry for each op"),
    ],
)
def test_a_bad_integration_entry_is_an_error_with_its_line(entry, message, tmp_path):
    for side in ("legacy", "ported"):
        shutil.copytree(ROOT / side / "cross", tmp_path / side / "cross")
    edit(tmp_path / "ported/cross/op.yaml", "cross: {builtin: linalg_cross}", entry)
    with pytest.raises(atenport.AtenportError, match=rf"op.yaml:\d+: .*{message}"):
        atenport.enable(workspace=tmp_path)


@pytest.mark.compiles
@pytest.mark.parametrize("shape", [(2, 1, 3, 4), (2, 3, 1, 1), (2, 1, 3, 1, 4)], ids=str)
def test_a_result_is_channels_last_if_torchs_is(shape, ports, device):
    """Such a tensor is contiguous too, and a convolution goes by the strides of its dims of 1."""
    x = (torch.rand(shape[0], *shape[2:], shape[1], device=device) + 1).movedim(-1, 1)
    number = torch.tensor(2.0, dtype=torch.float64)

    def strides():
        results = [x * 2, x + number, x.fmod(2), torch.remainder(2, x), x + x, x.lerp(x, 0.5)]
        results += [
            x.addcmul(x, number),
            *torch._foreach_mul([x], 2),
            *torch._foreach_add([x], [x]),
        ]
        return [each.stride() for each in results]

    expected = strides()
    with ports:
        assert strides() == expected
    assert ports.ported_calls["mul"] and ports.ported_calls["foreach_add"]
