"""Checking a kernel from Python, in one line."""

import threading

import pytest
import torch

import atenport
from atenport.testing import assert_parity
from support import GALLERY, python, write

pytestmark = pytest.mark.slow

QUICK = {"device": "cpu", "dtypes": [torch.int8], "workspace": GALLERY}
FUNCTIONAL_ONLY = ("cpu: the candidate has no in-place form", "cpu: the candidate has no out form")


def product(a, b):
    return a * b


def product_(a, b):
    return a.mul_(b).add_(1)


@torch.library.custom_op("atenport_tests::total", mutates_args=())
def total(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a + b


def test_a_module_function_brings_its_in_place_form():
    report = atenport.check("mul", product, **QUICK)
    assert not report and str(report).startswith("FAIL")
    assert "mul_.Tensor" in report.findings[0]
    assert report.not_run == ("cpu: the candidate has no out form",)


def test_a_lambda_brings_its_closure():
    one = torch.ones((), dtype=torch.int8)
    report = atenport.check("mul", lambda a, b: a * b * one, **QUICK)
    assert report and report.cases > 100 and not report.findings
    assert report.not_run == FUNCTIONAL_ONLY


@pytest.mark.parametrize("kernel", [torch.mul, torch.ops.aten.mul], ids=["torch", "torch.ops"])
def test_torchs_own_function_is_checked_with_its_out_form(kernel):
    report = atenport.check("mul", kernel, **QUICK)
    assert report.passed, str(report)
    assert "cpu: the candidate has no out form" not in report.not_run


def test_one_overload_is_checked_in_its_own_form():
    report = atenport.check("mul", torch.ops.aten.mul.Tensor, **QUICK)
    assert report.passed and report.not_run == FUNCTIONAL_ONLY, str(report)


@pytest.mark.parametrize("kernel", [total, torch.ops.atenport_tests.total], ids=["def", "ops"])
def test_assert_parity_fails_with_the_findings_of_a_custom_op(kernel):
    with pytest.raises(AssertionError, match=r"(?s)gives wrong values.*formula.*atenport replay"):
        assert_parity("mul", kernel, **QUICK)


def test_a_script_can_check_a_custom_op_that_it_defines(tmp_path):
    script = f"""
        import torch
        from atenport.testing import assert_parity

        @torch.library.custom_op("mine::mul", mutates_args=())
        def mul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
            return a * b

        assert_parity("mul", mul, device="cpu", dtypes="int8", workspace={str(GALLERY)!r})
        print("ran once")
    """
    assert python(write(tmp_path / "script.py", script), status=0).stdout.count("ran once") == 1


def test_an_op_defined_with_a_library_in_python_is_found():
    source = GALLERY / "registered.py"
    script = f"""
import sys
sys.path.insert(0, {str(source.parent)!r})
import registered, torch, atenport
options = dict(device="cpu", dtypes="int8", workspace={str(GALLERY)!r})
assert atenport.check("mul", torch.ops.gallery.mul, **options)
"""
    python("-c", script, status=0)


def test_a_run_of_no_cases_is_no_pass():
    with pytest.raises(AssertionError, match="NO VERDICT(?s:.*)does not take bool"):
        assert_parity("mul", "torch:mul", **QUICK | {"dtypes": [torch.bool]})


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((product, "mul"), {}, "name comes first"),
        (("mull", product), {}, "Did you mean mul"),
        (("mul", 3), {}, "callable"),
        (("mul", product), {"device": "tpu"}, "device is"),
        (("mul", product), {"dtypes": [torch.uint16]}, "unknown dtype"),
        (("mul", lambda a, b: LOCK), {}, "Cannot send"),
    ],
)
def test_a_bad_request_is_an_error_and_no_finding(arguments, options, message):
    with pytest.raises(atenport.AtenportError, match=message):
        atenport.check(*arguments, **options)
