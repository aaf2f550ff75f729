"""Any callable and any example reach a worker, or the error says why not."""

import collections
import functools
import os
import threading
from types import SimpleNamespace

import pytest
import torch
from kernel_support import check, layer
from torch import nn

import atenport
from support import GALLERY, python, write

pytestmark = pytest.mark.slow

X = torch.randn(3, 5, generator=torch.Generator().manual_seed(0))
BRIEFLY = {"time_limit": 0.5}
Window = collections.namedtuple("Window", "start weight")


def test_closures_take_keywords_and_nested_arguments_and_return_trees():
    shift = torch.tensor(0.5)

    def reference(parts, window, *, how, pick):
        total = sum(parts["terms"]) * window.weight + shift
        return {"total": total[pick].to(how), "count": window.start, "none": None}

    def candidate(parts, window, *, how, pick):
        return reference(parts, window, how=how, pick=pick) | {"count": window.start + 1}

    call = atenport.example({"terms": [X, -2 * X]}, Window(1, X[0]), how=torch.half, pick=slice(2))
    assert check(reference, functools.partial(reference), examples=[call], **BRIEFLY)[0]
    report, row = check(reference, candidate, examples=[call])
    assert row.findings[0].detail.startswith("result[count] is"), str(report)


class Scaled(nn.Module):
    def __init__(self, uses_its_bias=True):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(5)), nn.Parameter(torch.zeros(5))
        self.uses_its_bias = uses_its_bias

    def forward(self, x):
        return x * self.weight + self.bias * self.uses_its_bias


def test_modules_share_their_state_which_varies_as_an_argument_does():
    report, row = check(nn.Linear(5, 4), nn.Linear(5, 4), examples=[(X,)], dtypes="bfloat16")
    assert report.passed and row.coverage.checks["gradients"], str(report)
    assert row.coverage.dtypes["bfloat16"]
    assert any("dim 1 of input" in line for line in report.not_run)
    assert not check(Scaled(), Scaled(uses_its_bias=False), examples=[(X,)])[0]


def test_a_module_can_be_the_reference_of_a_function():
    module = nn.Linear(5, 4)
    weight, bias = module.weight.detach(), module.bias.detach()
    assert check(module, lambda x: x @ weight.T + bias, examples=[X], **BRIEFLY)[0]
    assert not check(module, lambda x: x @ weight.T, examples=[X])[0]


def test_a_script_checks_its_own_op_with_its_backward_and_fake_kernel(tmp_path):
    script = """
        import atenport, torch

        @torch.library.custom_op("mine::twice", mutates_args=())
        def twice(x: torch.Tensor) -> torch.Tensor:
            return 2 * x

        twice.register_autograd(lambda ctx, given: 3 * given)
        twice.register_fake(lambda x: x.new_empty(1))
        print(atenport.check(lambda x: x + x, twice, examples=[(torch.randn(4, 3),)]))
    """
    output = python(write(tmp_path / "script.py", script), status=0).stdout
    assert "gives a wrong gradient" in output and "has a wrong fake kernel" in output


def test_a_refusal_is_not_covered_unless_strict_or_of_an_example():
    both = layer("rmsnorm"), layer("rmsnorm_that_wants_round_rows")
    examples = layer("rmsnorm_examples")
    report, row = check(*both, examples=examples, time_limit=2)
    assert report.passed and any("dense multiples of 16" in line for line in report.not_run)
    assert not row.coverage.layouts["permuted"]
    for options in ({"examples": examples, "strict": True}, {"examples": [(X, X[0], 1e-6)]}):
        _, row = check(*both, findings=1, **options)
        assert {finding.symptom for finding in row.findings} == {"refuses"}


def test_a_predicate_narrows_a_run_which_says_so():
    report, row = check(
        layer("rmsnorm"),
        layer("rmsnorm_of_dense_rows"),
        examples=layer("rmsnorm_examples"),
        where=lambda x, weight, eps: x.is_contiguous() and x.numel() < 5000,
    )
    assert report.passed and "Narrowed to calls that a predicate lets through." in str(report)
    assert row.not_covered["calls that the predicate leaves out"] > 5


def summed_rows(table, index):
    return table.index_select(0, index).sum(0)


def ones_for_an_empty_table(table, index):
    return summed_rows(table, index) + (len(table) == 0)


def a_gradient_for_no_index(table, index):
    return summed_rows(table, index) + (table - table.detach()).sum(0) * (len(index) == 0)


@pytest.mark.parametrize(
    ("kernel", "symptom"),
    [(ones_for_an_empty_table, "wrong-values"), (a_gradient_for_no_index, "wrong-gradient")],
)
def test_a_fault_that_needs_an_empty_index_is_found(kernel, symptom):
    examples = [(torch.randn(10, 6), torch.tensor([1, 4, 4, 9, 0]))]
    is_finite = {"where": lambda table, _: bool(table.isfinite().all())}
    _, row = check(summed_rows, kernel, examples=examples, findings=1, **is_finite)
    assert [(each.symptom, each.case.tensors["index"].numel) for each in row.findings] == [
        (symptom, 0)
    ]


def test_empty_shapes_that_kill_the_reference_are_tried_in_one_dtype(tmp_path):
    log = tmp_path / "shapes"

    def fragile(x):
        if not x.numel():
            with log.open("a") as file:
                print(tuple(x.shape), file=file)
            os.abort()
        return x.abs()

    check(fragile, lambda x: x.abs(), examples=[torch.randn(7)], dtypes=["float64", "int32"])
    assert log.read_text() == "(0,)\n"


def test_the_reference_is_not_blamed_for_what_a_predicate_leaves_out():
    report, _ = check(torch.abs, lambda x: x.abs(), examples=[X], where=lambda x: False)
    assert not (report.passed or report.notes) and len(set(report.not_run)) == len(report.not_run)
    assert all("predicate" in reason for reason in report.not_run)


def test_a_workspaces_op_is_narrowed_by_overload_form_and_predicate():
    def of_tensors(a, b):
        return a * b.clone()

    usual = {"dtypes": "int8", "device": "cpu"}
    report = atenport.check("mul", of_tensors, overloads=["mul.Tensor"], **usual)
    assert report.passed and "Narrowed to the overloads mul.Tensor." in str(report), str(report)
    report = atenport.check(
        "mul", of_tensors, forms="functional", where=lambda a, b: torch.is_tensor(b), **usual
    )
    assert report.passed and report.not_run == ("cpu: calls that the predicate leaves out",)


def test_a_random_kernel_may_draw_in_its_own_way_but_not_from_another_distribution():
    def reference(x):
        return nn.functional.dropout(x, 0.25)

    def dropout(scale):
        return lambda x: torch.where(torch.rand(x.shape) < 0.25, 0, x * scale)

    examples = [(torch.randn(64, 64),)]
    report, _ = check(reference, dropout(4 / 3), examples=examples, **BRIEFLY)
    assert report.passed and "only their distribution was compared" in str(report)
    assert "another distribution" in str(check(reference, dropout(1), examples=examples)[0])


def test_zeros_never_pass_for_small_results():
    report, _ = check(lambda x: x.softmax(-1) * 1e-9, torch.zeros_like, examples=[X])
    assert "gives wrong values" in str(report)


def test_a_comparison_of_the_inputs_themselves_must_be_exact():
    _, row = check(lambda x: x > 1, lambda x: x >= 1, examples=[X], findings=1)
    assert "tied-values" in row.findings[0].traits


def test_a_crash_at_another_size_is_a_finding():
    def fragile(x):
        return x.abs() if x.numel() else os.abort()

    _, row = check(torch.abs, fragile, examples=[X], findings=1)
    assert [(each.symptom, each.traits) for each in row.findings] == [("crash", ["empty"])]


@pytest.mark.parametrize(
    ("callables", "options", "message"),
    [
        ((lambda x: x @ x, torch.abs), {"examples": [X]}, "reference fails on example 1.*shapes"),
        ((torch.abs, torch.abs), {"examples": [(threading.Lock(),)]}, "Example 1 cannot.*lock"),
        ((torch.abs, torch.abs), {"examples": [X, (X.to_sparse(),)]}, "Example 2 .* not a dense"),
        ((torch.abs, torch.abs), {"examples": (X, 2)}, "a list of calls"),
        ((torch.abs, torch.abs), {"examples": []}, "is empty"),
        ((torch.abs, None), {"examples": [X]}, "candidate is a callable"),
        ((lambda x: x, torch.abs), {}, "needs an example"),
        (("softmax", torch.abs), {"examples": [X]}, "torch:softmax"),
        ((torch.abs, abs), {"examples": [X], "where": lambda: 1}, "`where` raises TypeError"),
        ((torch.abs, lambda x: x.abs()), {"examples": [X], "forms": "out"}, "has no out form"),
    ],
)
def test_a_bad_request_names_its_cause(callables, options, message):
    with pytest.raises(atenport.AtenportError, match=message) as raised:
        check(*callables, **options)
    assert raised.value.exit_status == 2


def test_a_torch_without_opinfo_says_so_and_still_takes_examples(tmp_path):
    write(tmp_path / "expecttest.py", "raise ImportError('it has moved')")
    script = f"""
import atenport, pytest, torch
with pytest.raises(atenport.AtenportError, match="OpInfo database .* it has moved"):
    atenport.check("torch:softmax", "{GALLERY}/layers.py:softmax")
assert atenport.check("torch:abs", examples=[torch.ones(3)], time_limit=0)
"""
    python(
        "-c",
        script,
        status=0,
        cwd=tmp_path,
        env={"PYTHONPATH": f"{tmp_path}:{atenport.__path__[0]}/.."},
    )


def test_results_that_are_no_tensors_are_compared_or_refused():
    def as_array(x):
        return SimpleNamespace(twice=2 * x.numpy(force=True))

    assert not check(as_array, lambda x: {"twice": x + 2}, examples=[X])[0]
    with pytest.raises(atenport.AtenportError, match="result is a set, which atenport cannot"):
        check(lambda x: {x}, examples=[X])


def test_every_dtype_gets_a_plain_call_before_any_gets_more():
    def twice(x):
        return 2 * x * (x.dtype != torch.bfloat16)

    _, row = check(lambda x: 2 * x, twice, examples=[X], dtypes="bfloat16", findings=1)
    assert row.cases < 5 and "bfloat16" in row.findings[0].traits


def test_a_workspaces_candidate_may_keep_nothing_of_an_earlier_call():
    def cached(a, b):
        if not hasattr(a, "copied"):
            a.copied = a.clone()
        return a.copied * b

    options = {"dtypes": "float32", "device": "cpu", "workspace": GALLERY, "forms": "functional"}
    assert "something is kept from an earlier call" in str(atenport.check("mul", cached, **options))


def test_a_gradient_of_zeros_with_no_memory_is_compared():
    report, row = check(torch.sgn, lambda x: x.sgn(), examples=[X], where=lambda x: x.numel() < 99)
    assert report.passed and row.coverage.checks["gradients"], str(report)


def test_a_slow_kernel_loses_only_sizes_and_is_told_so(monkeypatch):
    monkeypatch.setattr("atenport._kernels.tester._pace", lambda *_: 0)
    report, row = check(torch.abs, lambda x: x.abs(), examples=[X])
    assert report.passed and "further sizes, for lack of time" in str(report)
    assert {"tails", "gradients", "specials", "alignment"} <= row.kinds.keys()


def test_level_huge_stacks_a_call_whose_rows_are_independent(monkeypatch, tmp_path):
    wide = 1 << 16  # Stands in for 2^31.
    monkeypatch.setattr("atenport._kernels.sizes.WIDE", wide)

    def with_short_offsets(x):
        rows = torch.arange(len(x)) % max(wide // max(x.shape[1], 1), 1)
        return x.abs() * (rows == torch.arange(len(x)))[:, None]

    options = {"examples": [X], "level": "huge", "where": lambda x: x.numel() < 4000}
    report, row = check(torch.abs, lambda x: x.abs(), **options)
    assert report.passed and row.kinds["huge"].passed, str(report)
    [finding] = check(torch.abs, with_short_offsets, **options)[1].findings
    assert "32-bit index" in finding.likely
    assert "AssertionError" in python(write(tmp_path / "it.py", finding.script), status=1).stdout
    report, _ = check(lambda x: x.cumsum(0), lambda x: x.cumsum(0), **options)
    assert not (report.passed or report.findings) and "rows are independent" in str(report)


def test_a_closure_may_use_torchs_settings():
    def absolute(x):
        return x.abs() * torch.backends.cudnn.enabled

    assert check(torch.abs, absolute, examples=[X], time_limit=0)[0]


def test_an_operation_that_is_told_not_to_check_gets_no_invalid_call():
    def totals(x, lengths):
        return torch.segment_reduce(x, "sum", lengths=lengths, unsafe=True)

    def checked(x, lengths):
        return torch.segment_reduce(x, "sum", lengths=lengths)

    examples = [(X, torch.tensor([1, 2]))]
    report, _ = check(totals, checked, examples=examples, strict=True, **BRIEFLY)
    assert report.passed, str(report)


def test_a_worker_leaves_torchs_batched_lu_intact():
    def one_by_one(x):
        return torch.stack([each.slogdet()[1] for each in x])

    examples = [torch.randn(2, 1025, 1025, generator=torch.Generator().manual_seed(0))]
    report, _ = check(
        one_by_one,
        lambda x: x.slogdet()[1],
        examples=examples,
        where=lambda x: x.shape == (2, 1025, 1025),
        time_limit=0,
    )
    assert report.passed, str(report)


def test_a_kernel_that_insists_on_equal_dims_still_gets_every_size():
    def of_squares(x):
        assert x.shape[0] == x.shape[1]
        return x.abs() * (len(x) != 129)

    _, row = check(torch.abs, of_squares, examples=[torch.randn(6, 6)], findings=1)
    assert row.findings[0].case.numel == 129 * 129


def test_a_long_compile_is_no_hang(tmp_path):
    source = """
        import sys, time, types

        class JITFunction:
            def _do_compile(self, seconds):
                time.sleep(seconds)

        sys.modules["triton.runtime.jit"] = types.SimpleNamespace(JITFunction=JITFunction)

        def compiles(x):
            JITFunction()._do_compile(600 * (x.shape[1] == 33))
            return x.abs()

        def hangs(x):
            JITFunction()._do_compile(0)
            time.sleep(600 * (x.shape[1] == 33))
            return x.abs()
    """
    file = write(tmp_path / "slow.py", source)
    options = {"examples": [X], "timeout": 0.5, "findings": 1}
    options["where"] = lambda x: x.is_contiguous() and x.numel() < 120
    report, _ = check(torch.abs, f"{file}:compiles", **options)
    assert report.passed and "did not compile within the timeout" in str(report)
    assert check(torch.abs, f"{file}:hangs", **options)[1].findings[0].symptom == "hang"


def test_against_itself_a_function_may_copy_only_some_layouts():
    def columns_first(x):
        return x.t().contiguous().t()

    report, row = check(columns_first, examples=[X], where=lambda x: x.numel() < 99)
    assert report.passed and row.coverage.layouts["permuted"], str(report)
