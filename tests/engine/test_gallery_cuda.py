"""The faults that only a GPU has."""

import importlib.util
import shutil
import time

import pytest

from atenport._engine.workers.contexts import call_in
from atenport._report.merge import read_result
from atenport._report.model import Arguments
from support import GALLERY, check, cli, finish, start_python

pytestmark = pytest.mark.cuda
needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
LAUNCH_LIMIT = "launch limit, tail or carry"
FAULTS_LATER = """
import ctypes, sys, time, torch
from compiled import Call, cuda

kernel = cuda.library.right
torch.cuda.synchronize()
time.sleep(float(sys.argv[1]))
kernel(ctypes.byref(Call(8, 8, 8, 1, 1, 1, 1, 1, None)))
torch.cuda.synchronize()
"""


def check_kernel(name):
    candidate = f"compiled.py:cuda.{name}" if ":" not in name else name
    return check("mul", str(GALLERY / candidate), ["int8"], "cuda", GALLERY)


def test_only_the_sanitizer_sees_a_read_out_of_bounds(tmp_path):
    if not shutil.which("compute-sanitizer") and not shutil.which(
        "/usr/local/cuda/bin/compute-sanitizer"
    ):
        pytest.skip("needs compute-sanitizer")
    file, candidate = tmp_path / "result.json", f"{GALLERY}/compiled.py:cuda.reads_past_the_end"
    options = ("--op", "mul", "--dtype", "int8", "--workspace", GALLERY, "--json", file)
    output = cli("parity", "--sanitize", "--candidate", candidate, *options, status=1)
    finding = read_result(file).findings[0]
    assert finding.symptom == "sanitizer", output
    assert "Invalid __global__ read" in finding.detail
    assert finding.likely.startswith("overrun")


@pytest.mark.parametrize(
    ("name", "symptoms", "likely"),
    [
        ("uses_stream_zero", ["wrong-values"], "stream: the kernel does not run on the current"),
        ("assumes_alignment", ["crash"], "alignment"),
        ("rows_on_grid_y", ["crash"], LAUNCH_LIMIT),
        ("caps_grid_x", ["wrong-values"], LAUNCH_LIMIT),
        ("launches_empty_grid", ["crash"], "empty tensor"),
        ("overruns", ["out-of-bounds"], "overrun"),
        # Which it shows depends on whether anything is mapped 2 GiB before the input.
        ("signed_offsets", ["crash", "wrong-values"], "32-bit index"),
        pytest.param(
            "triton_kernels.py:forgets_a_mask", ["out-of-bounds"], "overrun", marks=needs_triton
        ),
    ],
)
def test_fault_is_caught(name, symptoms, likely):
    report, row = check_kernel(name)
    assert any(f.symptom in symptoms and f.likely.startswith(likely) for f in row.findings), str(
        report
    )


def test_a_dead_context_fails_no_later_case():
    report, row = check_kernel("kills_the_context")
    assert {finding.symptom for finding in row.findings} == {"crash"}, str(report)
    assert [kind for kind, tally in row.kinds.items() if tally.failed] == ["precision"], str(report)
    assert row.kinds["tails"].passed and row.kinds["streams"].passed


def test_a_fault_in_another_process_makes_no_hang_of_the_streams_delay():
    limit = Arguments().timeout
    # The first fault restarts the cycle counter, so a delay that waits on it does end.
    finish(start_python("-c", FAULTS_LATER, 0, cwd=GALLERY), status=1)
    other, longest = start_python("-c", FAULTS_LATER, limit, cwd=GALLERY), 0
    while other.poll() is None:
        start = time.monotonic()
        call_in("side-stream", lambda: None, [], poison=0)
        longest = max(longest, time.monotonic() - start)
    assert "illegal memory access" in finish(other, status=1).stdout
    assert 0 < longest < limit


@pytest.mark.parametrize(
    "name",
    ["right", "reads_past_the_end", pytest.param("triton_kernels.py:right", marks=needs_triton)],
)
def test_right_values_pass(name):
    report, row = check_kernel(name)
    assert report.passed, str(report)
    assert row.kinds["streams"].passed


def test_under_the_sanitizer_an_assert_still_refuses_a_bad_index():
    output = cli("parity", "--sanitize", "--op", "index_copy", "--dtype", "int8", status=0)
    assert "PASS" in output
