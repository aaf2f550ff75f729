"""Whose fault a disagreement is, on an extension and its fork, with one fault in each function."""

import json
import shutil
import sys

import pytest

from support import ROOT, cli, python, write

pytestmark = pytest.mark.compiles

FAULTS = ROOT / "tests" / "migration" / "faults"
EXPECTED = {
    "right": ("pass", set()),
    "resizes": ("pass", set()),
    "rounds_otherwise": ("pass", set()),
    "both_refuse_strides": ("pass", set()),
    "both_accumulate": ("pass", set()),
    "both_noisy": ("pass", set()),
    "both_ignore_strides": ("pass", {"shared layout"}),
    "both_read_fresh_memory": ("pass", {"shared unwritten"}),
    "both_race": ("pass", {"shared unstable"}),
    "gains_strides": ("pass", {"mended layout"}),
    "both_refuse": ("not-run", set()),
    "both_crash": ("not-run", {"shared crash"}),
    "one_element_off": ("fail", {"differs values"}),
    "gives_nan": ("fail", {"differs values"}),
    "returns_otherwise": ("fail", {"differs values"}),
    "changes_input": ("fail", {"differs values"}),
    "noisy_and_wrong": ("fail", {"differs values"}),
    "overruns": ("fail", {"differs out-of-bounds"}),
    "loses_strides": ("fail", {"differs layout"}),
    "loses_its_check": ("fail", {"differs layout"}),
    "adds_into_output": ("fail", {"differs unwritten"}),
    "writes_nothing": ("fail", {"differs unwritten"}),
    "reads_fresh_memory": ("fail", {"differs unwritten"}),
    "reads_more_fresh_memory": ("fail", {"differs unwritten", "shared unwritten"}),
    "races_and_wrong": ("fail", {"differs values", "shared unstable"}),
    "erratic_then_aborts": ("fail", {"differs crash"}),
    "refuses_what_it_got": ("fail", {"differs layout", "shared layout", "mended layout"}),
    "segfaults": ("fail", {"differs crash"}),
    "exits": ("fail", {"differs crash"}),
    "hangs": ("fail", {"differs hang"}),
    "stops_crashing": ("not-run", {"mended crash"}),
    "both_race_everywhere": ("not-run", {"shared unstable"}),
    "both_overrun": ("pass", {"shared out-of-bounds"}),
    "overruns_further": ("fail", {"differs out-of-bounds", "shared out-of-bounds"}),
    "overruns_and_refuses": ("fail", {"differs out-of-bounds"}),
    "hidden_overrun": ("fail", {"differs out-of-bounds", "shared layout"}),
    "hidden_crash": ("fail", {"differs crash", "shared layout"}),
    "hidden_change_of_input": ("fail", {"differs layout", "shared layout"}),
}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    root = tmp_path_factory.mktemp("faults") / "workspace"
    cli("migrate", "init", FAULTS, "--workspace", root, "--device", "cpu", status=0)
    state = json.loads((root / "migration.json").read_text())
    (root / "migration.json").write_text(json.dumps(state | {"timeout": 5}))
    cli("migrate", "record", "--generator", FAULTS / "calls.py", status=0, cwd=root)
    return root


@pytest.fixture(scope="module")
def against_fork(workspace):
    fork = shutil.copytree(FAULTS, workspace.parent / "fork")
    (fork / "faults.c").write_text((FAULTS / "faults.c").read_text().replace("FORK 0", "FORK 1"))
    output = cli("migrate", "check", "--against", fork, "--json", "r.json", status=1, cwd=workspace)
    return output, json.loads((workspace / "r.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_each_fault_is_put_down_to_the_right_side(against_fork, name):
    output, result = against_fork
    [row] = [row for row in result["results"] if row["entry"] == f"faults.{name}"]
    findings = [f for f in result["findings"] if f["entry"] == row["entry"]]
    found = {f"{f['standing']} {f['fault']}" for f in findings}
    assert (row["verdict"], found) == EXPECTED[name], output


def test_the_report_says_what_is_wrong_and_what_was_not_checked(against_fork):
    output, result = against_fork
    assert len(result["results"]) == len(EXPECTED)
    assert "argument 1 (y): at [1, 3] expected 2.2857143878936768, got nan: error inf" in output
    assert "of the elements of argument 0 (x) changed" in output
    assert "both_ignore_strides on cpu: the ORIGINAL depends on the layout" in output
    assert "Segmentation fault" in output
    assert "NOT CHECKED, with no recorded call: faults.never_called" in output


def test_the_script_of_an_overrun_sees_it(against_fork, tmp_path):
    [row] = [row for row in against_fork[1]["run"]["results"] if row["op"] == "faults.overruns"]
    script = write(tmp_path / "script.py", row["findings"][0]["script"])
    assert "AssertionError: memory changed" in python(script, status=1).stdout


def test_noise_is_measured_only_where_there_is_some(against_fork):
    noise = {row["entry"]: row["noise"] for row in against_fork[1]["results"]}
    assert noise["faults.right"] == 0
    assert 5e-5 < noise["faults.both_noisy"] < 2.1e-4


def test_a_call_that_was_not_compared_is_no_pass_beside_one_that_was(workspace, against_fork):
    entries = ["--entry", "right", "--entry", "stops_crashing"]
    command = ["migrate", "check", "--against", workspace.parent / "fork", *entries]
    output = cli(*command, status=3, cwd=workspace)
    assert "NOT COMPARED: faults.stops_crashing-cpu-" in output and "PASS" not in output


def test_record_fails_if_it_saw_no_call_or_left_one_out(workspace):
    record = ["migrate", "record", "--", sys.executable, "-c"]
    assert "made no call" in cli(*record, "pass", status=3, cwd=workspace)
    large = "import torch, faults; faults.right(torch.ones(3000, 3000), torch.ones(3000, 3000))"
    assert "Some calls were left out" in cli(*record, large, status=3, cwd=workspace)


def test_a_callable_may_stand_for_an_entry_point(workspace, tmp_path):
    twin = write(
        tmp_path / "twin.py",
        """
        import torch

        def double(x, y):
            assert not torch.backends.cudnn.allow_tf32
            fresh = torch.empty(3, 4)
            y.copy_(x + x if x.is_contiguous() and x.storage_offset() == 0 else x * 2)
            if y.stride() == (4, 1) and y.storage_offset() == 0:
                y += fresh
        """,
    )
    command = ["migrate", "check", "--against", f"{twin}:double"]
    assert "Say with --entry" in cli(*command, status=2, cwd=workspace)
    output = cli(*command, "--entry", "right", status=1, cwd=workspace)
    assert "leaves output unwritten" in output
    assert "in 1 way(s)" in output
    assert "no recorded call: faults.never_called\n" in output  # Not those that --entry left out.
