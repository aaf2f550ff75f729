"""Whatever a kernel does to its process is a finding, and the run goes on."""

import signal

import psutil
import pytest

from atenport._report.merge import read_result
from support import COLD_START, GALLERY, cli, finish, python, start_cli, wait_until, write

pytestmark = pytest.mark.slow

KERNEL = """
    import ctypes, os, pathlib, subprocess, sys, time

    def mul(a, b):
        if {condition}:
            {action}
        return a * b + (a.dim() == 0 and {wrong_for_0_dim})
"""
SEGFAULT = "ctypes.string_at(8)"


def arguments(folder, condition, action, wrong_for_0_dim=False):
    source = KERNEL.format(condition=condition, action=action, wrong_for_0_dim=wrong_for_0_dim)
    kernel = write(folder / "kernel.py", source)
    options = ("--workspace", GALLERY, "--device", "cpu", "--dtype", "int8")
    return "parity", "--candidate", f"{kernel}:mul", *options, "--json", folder / "result.json"


def row_in(folder):
    [row] = read_result(folder / "result.json").results
    return row


def skipped_after_crashes(row):
    return sum(count for reason, count in row.not_run.items() if "like the cases" in reason)


@pytest.mark.parametrize(
    ("action", "symptom", "detail"),
    [
        (SEGFAULT, "crash", f"signal {signal.SIGSEGV:d}"),
        ("os.abort()", "crash", f"signal {signal.SIGABRT:d}"),
        ("ctypes.CDLL(None).exit(0)", "crash", "exited with status 0"),
        ("print('last words'); sys.exit(5)", "crash", "exited with status 5\nlast words"),
        ("time.sleep(1000)", "hang", "no answer in 2"),
        ("while True: print('x' * 1000)", "flood", "printed more than"),
    ],
    ids=["segfault", "abort", "exit", "sys.exit", "hang", "flood"],
)
def test_a_fatal_call_fails_that_case_alone(action, symptom, detail, tmp_path):
    # Two neighbouring cases have this shape, so either half of the run has one.
    command = arguments(tmp_path, "a.shape == (0, 3, 3)", action)
    output = cli(*command, "--timeout", 2, "--shard", "1/2", status=1)
    row = row_in(tmp_path)
    [finding] = row.findings
    assert (finding.symptom, finding.cases, finding.confirmed) == (symptom, 1, True)
    assert detail in finding.detail
    assert finding.case.tensors["self"].shape == (0, 3, 3)
    assert sum(tally.failed for tally in row.kinds.values()) == 1
    assert row.kinds["tails"].passed and not skipped_after_crashes(row)
    assert len(output) < 5000


def test_a_killed_worker_is_put_down_to_memory(tmp_path):
    cli(*arguments(tmp_path, "a.dim() == 0", "os.kill(os.getpid(), 9)"), status=1)
    assert {finding.likely.split(":")[0] for finding in row_in(tmp_path).findings} == {"memory"}


PAGES_TOUCHED = """
import mmap, resource, torch
from atenport._engine.workers.allocations import Allocations

faults = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_minflt
with Allocations(torch.device("cpu"), guards=True).poisoned(0xA5):
    before = faults()
    fresh = torch.empty(1 << 27, dtype=torch.uint8)
    touched = (faults() - before) * mmap.PAGESIZE
assert fresh.eq(0xA5).all() and touched < 1.5 * fresh.nbytes, touched
"""


def test_a_fresh_tensor_is_poisoned_in_one_place_only():
    python("-c", PAGES_TOUCHED, status=0)


def test_after_three_crashes_like_cases_are_not_run(tmp_path):
    output = cli(*arguments(tmp_path, "not a.is_contiguous()", SEGFAULT), status=1)
    row = row_in(tmp_path)
    [finding] = row.findings
    assert (finding.cases, finding.traits) == (3, ["strided-input"])
    assert skipped_after_crashes(row) > 100
    assert f"like the cases of finding {finding.id}" in output
    assert row.kinds["alignment"].passed, "cases that are unlike it still run"


def test_a_kernel_that_always_crashes_is_called_few_times(tmp_path):
    calls = tmp_path / "calls"
    action = f"open({str(calls)!r}, 'ab', 0).write(b'.'); {SEGFAULT}"
    cli(*arguments(tmp_path, "True", action), status=1)
    row = row_in(tmp_path)
    assert (row.cases, len(row.findings)) == (3, 1)
    assert calls.stat().st_size < 20


def test_a_crash_that_a_fresh_worker_does_not_repeat_says_so(tmp_path):
    mark = f"pathlib.Path({str(tmp_path / 'mark')!r})"
    command = arguments(tmp_path, f"not {mark}.exists()", f"{mark}.touch(); {SEGFAULT}")
    output = cli(*command, "--shard", "1/9", status=1)
    assert [finding.confirmed for finding in row_in(tmp_path).findings] == [False]
    assert "A fresh worker did not repeat it" in output


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_an_interrupted_run_leaves_no_process(number, tmp_path):
    mark = tmp_path / "hanging"
    action = (
        f"subprocess.Popen(['sleep', '1000']); open({str(mark)!r}, 'w').close(); time.sleep(1000)"
    )
    command = arguments(tmp_path, "a.dim() == 4", action, wrong_for_0_dim=True)
    run = start_cli(*command, "--timeout", 1000, env=COLD_START)  # So that all are its children.
    try:
        wait_until(lambda: mark.exists() or run.poll() is not None, "the kernel hangs")
        family = psutil.Process(run.pid).children(recursive=True)
    finally:
        run.send_signal(number)
    done = finish(run)
    assert len(family) >= 3
    wait_until(lambda: all(map(is_gone, family)), "every process has ended", seconds=30)
    if number != signal.SIGKILL:
        assert done.returncode == 130, done.stdout
        assert "INTERRUPTED" in done.stdout and "Traceback" not in done.stdout
        assert read_result(tmp_path / "result.json").interrupted
        row = row_in(tmp_path)
        assert row.kinds["formula"].passed
        assert [finding.traits for finding in row.findings] == [["zero-dim"]]
