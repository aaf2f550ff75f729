"""What a user gets from a hand port with faults: findings, replays, scripts, files and timings."""

import json
import shlex
import shutil
from xml.etree import ElementTree

import pytest

from atenport._migration.workspace import Migration
from support import ROOT, cli, edit, finish, start_python, write

pytestmark = pytest.mark.compiles

HAND_PORT = ROOT / "tests" / "migration" / "hand_port"
FAULTY = ("_C.gains_garbage", "ops.twice", "ops.Shift")
ONE_CALL = """
import torch

def generate(device):
    if device == "cuda":
        yield "forward", (torch.randn(2, 2, 5, 5).cuda(), torch.tensor([[0, 1, 1, 4, 3]]).cuda())
"""


def set_ported(root, old, new):
    edit(root / "work/ops.cpp", f"PORTED {old}", f"PORTED {new}")
    edit(root / "work/ops/__init__.py", f"PORTED = {old}", f"PORTED = {new}")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("hand_port") / "workspace"
    cli("migrate", "init", HAND_PORT, "--workspace", root, "--device", "cpu", status=0)
    cli("migrate", "record", "--generator", HAND_PORT / "calls.py", status=0, cwd=root)
    set_ported(root, 0, 1)
    Migration(root).add_step("hand edits")
    return root


@pytest.fixture(scope="module")
def output(root):
    files = ("--out", "../out", "--junit", "../out/junit.xml")
    return cli("migrate", "check", *files, status=1, cwd=root, umask=0o022)


@pytest.fixture
def summary(root, output):
    return Migration(root).last_check()


def first_finding(summary, entry):
    return next(row for row in summary.run.results if row.op == entry).findings[0]


def test_what_was_not_recorded_is_checked_too(summary, output):
    symptoms = {row.op: {each.symptom for each in row.findings} for row in summary.run.results}
    assert symptoms == {
        "_C.gains_double": set(),
        "_C.gains_garbage": {"wrong-values"},
        "_C.garbles_double": {"wrong-values"},
        "_C.loses_shape_check": {"accepts"},
        "ops.Shift": {"wrong-values"},
        "ops.doubled": set(),
        "ops.scaled": {"accepts"},
        "ops.twice": {"wrong-gradient"},
    }, output
    assert {fault.fault for fault in summary.findings} == {"values"}
    [right] = [row for row in summary.run.results if row.op == "_C.gains_double"]
    assert right.verdict == "pass" and right.coverage.dtypes["float64"]


def test_the_terminal_shows_small_cases_coverage_and_times(root, summary, output):
    assert "argument 0: float64, shape (1,)" in output
    assert first_finding(summary, "ops.twice").element.figures in output
    assert "likely fault: lost check" in output
    assert "ops.doubled on cpu: gradients not covered" in output
    assert "gradients (of ops.doubled)" in output.partition("\nNot covered: ")[2]
    assert "\nCovered: dtypes float32, float64" in cli("migrate", "status", status=0, cwd=root)
    timing = next(each for each in summary.run.timings if each.op == "_C.gains_double")
    [line] = [line for line in output.splitlines() if line.startswith(" _C.gains_double ")]
    assert line.count("µs") + line.count("ms") == 2
    assert f"{timing.medians['original'] / timing.medians['the working copy']:.1f}x" in line


def test_the_reports_are_private_and_name_both_sides(root, summary, tmp_path):
    again = ("--html", tmp_path / "report.html", "--markdown", tmp_path / "report.md")
    cli("report", root / "last-check.json", *again, status=1, umask=0o022)
    for folder in (root.parent / "out", tmp_path):
        assert not any(file.stat().st_mode & 0o077 for file in folder.iterdir())
        page, markdown = ((folder / name).read_text() for name in ("report.html", "report.md"))
        assert "| Before (original) | After (the working copy) | Speed-up |\n" in markdown
        assert "<span>original</span>" in page and "<dt>Not covered</dt>" in page
    junit = ElementTree.parse(root.parent / "out/junit.xml").getroot()
    assert int(junit.get("failures")) == len(summary.run.findings)


def test_scripts_and_replays_fail_until_the_fault_is_mended(root, summary, output, tmp_path):
    scripts = [first_finding(summary, entry).script for entry in FAULTY]
    files = [write(tmp_path / f"script{n}.py", script) for n, script in enumerate(scripts)]
    lost_check = first_finding(summary, "_C.loses_shape_check")
    [printed] = [
        line for line in output.splitlines() if line.endswith(f"--finding {lost_check.id}")
    ]
    replay = shlex.split(printed)[1:]
    assert cli(*replay, "--script", status=0) == lost_check.script

    def run_all(status):
        running = [start_python(file) for file in files]
        cli(*replay, status=status, cwd=tmp_path)
        return [finish(each, status).stdout for each in running]

    state = [(root / name).read_bytes() for name in ("migration.json", "last-check.json")]
    assert all("AssertionError" in each for each in run_all(1))
    set_ported(root, 1, 0)
    try:
        run_all(0)
    finally:
        set_ported(root, 0, 1)
    assert state == [(root / name).read_bytes() for name in ("migration.json", "last-check.json")]
    assert json.loads(state[0])["steps"][-1]["verdict"] == "differs"


def test_a_finding_against_a_callable_replays_from_another_folder(root, tmp_path):
    write(tmp_path / "theirs.py", "def twice(x):\n    return 3 * x\n")
    against = ("--against", "theirs.py:twice", "--entry", "twice", "--workspace", root)
    output = cli("migrate", "check", *against, status=1, cwd=tmp_path)
    [printed] = [line for line in output.splitlines() if "atenport replay" in line]
    assert "theirs.py:twice gives another answer" in cli(*shlex.split(printed)[1:], status=1)


def test_what_cannot_be_done_is_explained(root, summary):
    old = ROOT / "tests/stored/migration/last-check.json"
    for command in ("replay", "report"):
        assert "from an earlier atenport" in cli(command, old, status=2)
    assert "on a GPU first" in cli("migrate", "check", "--sanitize", status=2, cwd=root)


@pytest.mark.cuda
def test_the_sanitizer_finds_a_stray_read_that_changes_no_answer(tmp_path):
    repository = shutil.copytree(ROOT / "examples/box_pool", tmp_path / "box_pool")
    cli("migrate", "init", ".", "--device", "cuda", status=0, cwd=repository)
    generator = write(tmp_path / "calls.py", ONE_CALL)
    cli("migrate", "record", "--generator", generator, status=0, cwd=repository)
    # The first thread reads just behind the features, and adds nothing to its sum.
    end = "features + 2 * channels * height * width"
    stray = f"if (i == 0) sum += *(volatile T*)({end}) == T(12345);\n  output[i] = sum"
    edit(tmp_path / "box_pool-migration/work/src/box_pool_cuda.cu", "output[i] = sum", stray)
    output = cli("migrate", "check", "--sanitize", status=1, cwd=repository)
    assert "Invalid __global__ read" in output and "speed-up" not in output
