"""Each planted fault is caught at the default level, and no right kernel is accused."""

import platform
import shutil

import pytest

from atenport._engine.cases.layouts import contiguous
from atenport._report.merge import read_result
from support import GALLERY, check, cli

pytestmark = pytest.mark.slow

VALUES = "wrong-values"
SPECIALS = "NaN, infinity or signed zero"
LARGE, LEFT_OUT = "launch limit, tail or carry", "reduction: an element is left out"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="other CPUs forgive it")


def fault(name, op, symptoms, likely, dtypes="float32", marks=()):
    """`symptoms` are all that the fault may show. The first must be among those found."""
    marks = [*marks, pytest.mark.compiles] if name.startswith("cpu.") else marks
    return pytest.param(name, op, symptoms.split(), likely, dtypes.split(), id=name, marks=marks)


FAULTS = [
    fault("drops_alpha", "add", VALUES, "formula"),
    fault("rounds_alpha_to_float32", "add", VALUES, "formula", "float64"),
    fault("has_another_default", "triu", VALUES, "formula: a default argument"),
    fault("reads_dense_as_contiguous", "triu", VALUES, "input layout"),
    fault("ignores_storage_offset", "triu", VALUES, "alignment or storage offset"),
    fault("masks_by_address", "triu", VALUES, "input layout: zero strides"),
    fault("tiles_instead_of_broadcasting", "mul", VALUES, "input layout: broadcasting"),
    fault("writes_densely", "mul", f"out-of-bounds {VALUES}", "output layout"),
    fault("writes_to_a_copy", "mul", VALUES, "output layout"),
    fault("replaces_storage", "mul", "not-in-place", "output layout"),
    fault("overwrites_what_it_will_read", "mul", f"{VALUES} writes-then-refuses", "aliasing"),
    fault("writes_through_zero_strides", "triu", VALUES, "aliasing: the output overlaps itself"),
    fault("uses_input_as_scratch", "mul", "changes-input", "inputs changed"),
    fault("cpu.signed_offsets", "mul", f"crash {VALUES}", "32-bit index", "int8"),
    fault("cpu.unsigned_offsets", "mul", VALUES, "32-bit index", "int8"),
    fault("drops_the_tail", "mul", VALUES, LARGE),
    fault("stops_at_65535_batches", "triu", VALUES, LARGE),
    fault("cpu.overruns", "mul", "out-of-bounds", "overrun", "int8"),
    fault("cpu.overruns_out", "mul", "out-of-bounds changes-input", "overrun", "int8"),
    fault("cuts_the_diagonal_to_32_bits", "triu", VALUES, "extreme scalar"),
    fault("gives_0_dim_a_dim", "mul", "wrong-shape", "0-dim tensor"),
    fault("refuses_empty", "mul", "refuses", "empty tensor"),
    fault("keeps_intermediates_in_half", "addcmul", VALUES, "precision", "float16"),
    fault("multiplies_integers_as_doubles", "mul", VALUES, "precision", "int64"),
    fault("flushes_small_results", "mul", VALUES, "precision"),
    fault("keeps_the_first_dtype", "mul", "wrong-dtype", "promotion", "float32 int64"),
    fault("multiplies_by_the_mask", "triu", VALUES, SPECIALS),
    fault("loses_negative_zero", "triu", VALUES, SPECIALS),
    fault("leaves_zeros_unwritten", "triu", VALUES, "unwritten output"),
    fault("scales_out_by_zero", "mul", VALUES, "unwritten output"),
    fault("accepts_a_vector", "triu", "accepts", "lost check"),
    fault("checks_after_writing", "mul", "writes-then-refuses", "lost check"),
    fault("cpu.assumes_alignment", "mul", "crash", "alignment", "int8", [on_x86]),
    fault("keeps_the_version", "mul", "stale-version", "metadata: the version"),
    fault("ignores_the_conjugate_bit", "mul", VALUES, "metadata: the conjugate", "complex64"),
    fault("returns_its_input", "triu", "returns-input", "aliasing: the result is not a fresh"),
    fault("does_nothing_in_place", "mul", VALUES, "formula"),
    fault(
        "gives_all_the_first_dtype",
        "foreach_mul",
        "wrong-dtype",
        "lists: members have different",
        "float32 float64",
    ),
    fault("stops_after_110_members", "foreach_mul", VALUES, "lists: more members"),
    fault("stops_at_an_empty_member", "foreach_mul", VALUES, "empty tensor"),
    fault("reads_all_before_writing", "foreach_mul", VALUES, "lists: a tensor occurs twice"),
    fault("checks_member_by_member", "foreach_mul", "writes-then-refuses", "lost check"),
    fault("zips_unequal_lists", "foreach_mul", "accepts", "lost check"),
    fault("misses_the_end", "lerp", VALUES, "formula"),
    fault("divides_and_subtracts", "fmod", VALUES, "formula"),
    fault("gives_nan", "mul", VALUES, ("formula", "unwritten output")),  # NaN is also a poison.
    fault("returns_freed_memory", "mul", VALUES, "unwritten output"),
    fault("zeros_for_long_halves", "triu", VALUES, LARGE, "float32 float16"),
    fault("rounds_long_doubles", "triu", VALUES, LARGE, "float32 float64"),
    fault("zeros_for_a_grid_of_bytes", "triu", VALUES, LARGE, "float32 int8"),
    fault("zeros_for_the_largest_call", "triu", VALUES, LARGE),
    fault("skips_a_stretch_of_any_large_call", "mul", VALUES, LARGE),
    fault("drops_the_carry_in_half", "cumsum", VALUES, LARGE, "float32 float16"),
    fault("accumulates_in_half", "cumsum", VALUES, "precision: rounding errors", "bfloat16"),
    fault("masks_a_large_input_in_place", "triu", "changes-input", "inputs changed"),
    fault("overruns_a_large_out", "mul", "out-of-bounds", LARGE),
    fault("fills_the_gaps_of_a_large_out", "mul", "out-of-bounds", "output layout"),
    fault("runs_out_of_memory", "triu", "refuses", LARGE),
    fault("raises_type_error_for_out", "triu", "refuses", "an unsupported dtype or form"),
    fault("reuses_its_result", "triu", "reuses-result", "aliasing: a later call"),
    fault("cycles_through_eight_results", "triu", "reuses-result", "aliasing: a later call"),
    fault("adds_into_a_stale_workspace", "mul", VALUES, "formula"),
    fault("trusts_a_period", "mul", VALUES, LARGE),
    fault("drops_the_last_16", "renorm", VALUES, LEFT_OUT),
    fault("drops_the_first", "renorm", VALUES, LEFT_OUT),
    fault("drops_a_blocks_last", "renorm", VALUES, LEFT_OUT),
]


def check_kernel(file, name, op, dtypes):
    candidate = f"{GALLERY / ('compiled.py' if name.startswith('cpu.') else file)}:{name}"
    return check(op, candidate, dtypes, workspace=GALLERY if op == "mul" else None)


@pytest.mark.parametrize(("name", "op", "symptoms", "likely", "dtypes"), FAULTS)
def test_fault_is_caught(name, op, symptoms, likely, dtypes):
    report, row = check_kernel("faulty.py", name, op, dtypes)
    assert row.verdict == "fail", str(report)
    # A wrong forward has a wrong backward too. test_gradients.py has the faults of that alone.
    row.findings = [finding for finding in row.findings if "backward" not in finding.traits]
    shown = [finding for finding in row.findings if finding.symptom == symptoms[0]]
    assert any(finding.likely.startswith(likely) for finding in shown), str(report)
    assert {finding.symptom for finding in row.findings} <= set(symptoms), str(report)
    assert {finding.party for finding in row.findings} == {"candidate"}
    assert len(row.findings) <= 4, str(report)


@pytest.mark.parametrize(
    ("name", "op", "dtypes"),
    [
        ("addcmul_in_other_order", "addcmul", "float16"),
        ("addcmul_in_other_order", "addcmul", "float32"),
        ("addcmul_fused", "addcmul", "float32"),
        ("addcmul_in_float64", "addcmul", "bfloat16"),
        ("addcmul_in_float64", "addcmul", "float32"),
        ("addcdiv_by_reciprocal", "addcdiv", "float32"),
        # What the faulty kernels are made from.
        ("mul", "mul", "float32 int64 complex64"),
        ("triu", "triu", "float32"),
        pytest.param("cpu.right", "mul", "int8", marks=pytest.mark.compiles),
    ],
)
def test_right_kernel_passes(name, op, dtypes):
    report, _ = check_kernel("right.py", name, op, dtypes.split())
    assert report.passed, str(report)


@pytest.mark.compiles
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(("op", "likely"), [("add", "formula"), ("triu", "input layout: zero")])
def test_compiled_port_with_a_real_bug_fails(op, likely, device, tmp_path):
    shutil.copytree(GALLERY / "ported/broken", tmp_path / "ported/broken")
    file = tmp_path / "result.json"
    options = ("--op", op, "--device", device, "--dtype", "int8", "--json", file)
    output = cli("parity", "--workspace", tmp_path, *options, status=1)
    findings = read_result(file).findings
    assert f"{op} on {device}: ported gives wrong values" in output
    assert f"case {findings[0].case.id}: {op}" in output
    assert all(f.symptom == VALUES and f.likely.startswith(likely) for f in findings), output


def test_torchs_triu_is_wrong_with_a_permuted_out(tmp_path):
    file = tmp_path / "result.json"
    options = ("--op", "triu", "--device", "cpu", "--json", file)
    output = cli("parity", "--candidate", "torch:triu", *options, status=1)
    permuted = {
        finding.symptom
        for finding in read_result(file).findings
        if (out := finding.case.tensors.get("out"))
        and len(out.shape) == 4
        and out.strides != contiguous(out.shape)[0]
    }
    assert permuted >= {VALUES, "out-of-bounds"}, output


def test_torchs_addcmul_passes():
    options = ("--op", "addcmul", "--device", "cpu")
    assert "PASS" in cli("parity", "--candidate", "torch:addcmul", *options, status=0)


def test_a_refusal_that_torch_shares_is_a_note():
    report, row = check("trace", "torch:trace", ["bool", "int8"])
    assert report.passed, str(report)
    assert row.notes["candidate refuses a valid call that the built-in refuses too"]


def test_refusals_alone_are_no_pass():
    report, row = check("trace", "torch:trace", ["bool"])
    assert not report.passed and not row.findings
    assert "cpu: the kernel gave no result to compare" in report.not_run


def test_torchs_foreach_add_passes_in_half():
    report, _ = check("foreach_add", "torch:_foreach_add", ["float16"])
    assert not [finding for finding in report.findings if "refuses" in finding], str(report)
