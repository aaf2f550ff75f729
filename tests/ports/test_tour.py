"""Each tour behaves as it says, and says so only when it does."""

import os
import pty
import re
import shutil
import subprocess
import sys

import pytest

from atenport._base.errors import UsageError
from atenport._ports.libraries import everyday_implementations
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.tour.export import write_project, write_step
from atenport._ports.tour.listing import listing, new_helpers
from atenport._ports.tour.model import read_tour
from manual import blocks, commands, run_command
from support import ROOT, TIMEOUT, cli, environment, python

# The step that takes it, and what the checker says of it.
WRONG_TURNS = {
    "addcdiv": (2, r"out: .*in the storage of tensor[12].*likely fault: aliasing"),
    "cross": (3, r"likely fault: 32-bit index: an offset overflows"),
    "nll_loss": (2, r"weight: .*likely fault: input layout"),
    "triu": (3, r"likely fault: input layout: zero strides"),
}


def steps_of(output):
    return dict(enumerate(re.split(r"(?m)^Step \d+ of \d+: ", output)[1:], 1))


def shrink_benchmarks(space):
    """At their real sizes they take as long as the checks do."""
    for path in space.glob("ported/*/op.yaml"):
        text = path.read_text()
        path.write_text(re.sub(r"(?<=shape: \{cpu: )\[.*?\]", shrunk, text))


def shrunk(shape):
    return re.sub(r"\d{3,}", "12", shape[0])


def copy_of(op, folder):
    family = Workspace().op(op).family.folder.name
    for side in ("legacy", "ported"):
        shutil.copytree(ROOT / side / family, folder / side / family)
    shrink_benchmarks(folder)
    return folder


@pytest.mark.compiles
@pytest.mark.parametrize(
    "op",
    [pytest.param(op, marks=() if op == "triu" else pytest.mark.thorough) for op in WRONG_TURNS],
)
def test_a_tour_catches_its_wrong_turn_and_ends_at_the_shipped_port(op, tmp_path):
    there = "--workspace", copy_of(op, tmp_path)
    output = cli("tour", op, "--all", *there, env={"CUDA_VISIBLE_DEVICES": ""}, status=0)
    steps, (wrong, finding) = steps_of(output), WRONG_TURNS[op]
    tour = read_tour(Workspace(), op)
    assert steps.keys() == tour.steps.keys()
    assert tour.steps[len(steps)].implementation == "ported"
    for number, text in steps.items():
        assert ("WRONG TURN, caught" in text) == (number == wrong)
        assert ("mended: " in text) == (number == wrong + 1)
        assert re.search(r"cpu: time, .*: [\d.]+ [µm]s", text) and "cuda: NOT RUN" in text
        if number > 1:
            assert f"parity against step {number - 1}:" in text and "\n+++ ported/" in text
            assert int(re.search(r"(\d+) agree with step", text)[1]) > 100
    assert re.search(finding, steps[wrong], re.S), steps[wrong]
    changes = re.search(r"changed on purpose:\n +[\w-]+, in \d+ cases?: \w", steps[len(steps) - 1])
    assert bool(changes) == bool(tour.steps[len(steps) - 2].keeps)
    assert f"project of its own: atenport tour {op} --out my_{op} " in output
    assert output.endswith(f"\nNext: atenport parity --op {op} --workspace {tmp_path}\n")


@pytest.mark.compiles
def test_a_wrong_turn_alone_is_not_called_a_pass():
    output = cli("tour", "triu", "--step", 3, "--device", "cpu", status=0)
    assert "pass" not in output.partition("WRONG TURN")[2].lower()
    assert output.endswith("--step 3 --out mine\nNext: atenport tour triu --step 4\n")


def test_with_no_op_the_tours_are_listed():
    output = cli("tour", status=0)
    assert re.findall(r"(?m)^\w+$", output) == list(WRONG_TURNS)
    assert "  3. As a pointwise op (a wrong turn)\n" in output
    assert output.endswith("Next: atenport tour addcdiv\n")


@pytest.mark.parametrize("op", WRONG_TURNS)
def test_a_step_shows_few_lines_and_explains_each_helper_once(op):
    tour = read_tour(Workspace(), op)
    for number, step in tour.steps.items():
        for role in step.files:
            lines = listing(tour, number, role)
            assert 2 < len(lines) < 60 and not any("#include" in line for line in lines)
            for start in step.excerpts.get(role, ()):
                assert any(line.startswith(f" {start}") for line in lines), start
    explained = [name for number in tour.steps for name in new_helpers(tour, number)]
    assert len(explained) == len(set(explained))
    assert set(explained) >= ({"Forms", "as_th"} if tour.op.family.has_spec else {"implement"})


@pytest.mark.cuda
@pytest.mark.parametrize("op", WRONG_TURNS)
def test_a_tour_runs_on_a_gpu(op):
    output = cli("tour", op, "--all", "--device", "cuda", status=0)
    assert output.count("cuda: parity against step") >= 3


@pytest.mark.parametrize("op", WRONG_TURNS)
def test_a_tour_shows_every_file_that_its_steps_compile(op):
    space = Workspace()
    tour = read_tour(space, op)
    family, last = tour.op.family, len(tour.steps)
    assert everyday_implementations(family, space.ops.values()) == ["legacy", "ported"]
    for number in range(2, last + 1):
        built = set(family.sources(tour.steps[number].implementation))
        shown = {ROOT / path for path in tour.files(number).values()}
        current = {
            path for path in shown if path.suffix != ".h" and ROOT / "ported" in path.parents
        }
        assert current == built if number < last else current <= built


@pytest.fixture
def copy(tmp_path):
    return copy_of("triu", tmp_path)


def retell(space, old, new):
    path = space / "ported/triangular/tour/triu.yaml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.compiles
@pytest.mark.parametrize(
    ("step", "old", "new", "complaint"),
    [
        (2, "[batches, empty,", "[empty,", "triu_tensor refuses a valid call"),
        (
            5,
            "5_behaviour/triu.cpp\n",
            "5_behaviour/triu.cpp\n    keeps: [batches]\n",
            "triu_behaviour and triu_by_index differ",
        ),
        (
            5,
            "implementation: triu_by_index",
            "implementation: ported",
            "no case showed the change 'batches'",
        ),
        (
            3,
            "implementation: triu_by_address",
            "implementation: triu_by_index",
            "did not catch the wrong turn",
        ),
    ],
    ids=["an unlisted fault", "an untold change", "a change that is none", "no wrong turn"],
)
def test_a_step_that_is_not_as_told_fails(copy, step, old, new, complaint):
    retell(copy, old, new)
    output = cli("tour", "triu", "--step", step, "--device=cpu", "--workspace", copy, status=1)
    assert complaint in output and f"FAIL: step {step} " in output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2\nnew: key", "triu.yaml:1: .*format 1, not 2"),
        ("[batches,", "[batch,", r"triu.yaml:\d+: unknown difference 'batch'"),
        ("2_tensor/", "2_tenser/", r"triu.yaml:\d+: the workspace has no file"),
        (": triu_tensor", ": other", "unknown implementation 'other'"),
    ],
)
def test_a_bad_tour_file_gets_its_line(copy, old, new, message):
    retell(copy, old, new)
    with pytest.raises(UsageError, match=message):
        read_tour(Workspace(copy), "triu")


@pytest.mark.compiles
def test_the_manuals_step_is_written_out_fails_and_passes_once_mended(tmp_path):
    *_, (_, script) = blocks("tour.md")
    write, check = commands(script)
    assert "mine/ported/triangular/step/3_by_address/triu.cpp" in run_command(write, tmp_path)
    shrink_benchmarks(tmp_path / "mine")
    assert "ported gives wrong values" in run_command(check, tmp_path)

    # THC's own mend: the output's address in place of the input's.
    source = tmp_path / "mine/ported/triangular/step/3_by_address/triu.cpp"
    text = re.sub(r"self\.(stride|const_data_ptr)", r"result.\1", source.read_text())
    source.write_text(text.replace("from - first", "to - first"))
    assert "PASS" in run_command(check.partition("#")[0], tmp_path)
    assert "exists already" in run_command(f"{write} # exits with 2", tmp_path)
    assert "to - first" in source.read_text()


@pytest.mark.parametrize("op", WRONG_TURNS)
def test_every_step_writes_out_as_a_workspace_that_shares_no_file_with_the_last(op, tmp_path):
    tour = read_tour(Workspace(), op)
    for number in tour.steps:
        edited = write_step(tour, number, tmp_path / str(number))
        written = read_tour(Workspace(tmp_path / str(number)), op)
        *earlier, own = (step.implementation for step in written.steps.values())
        assert own == ("ported" if earlier else "legacy") and len(earlier) == number - 1
        sources = written.op.family.sources
        assert edited and all(path.is_file() for path in edited)
        assert {*sources(own), *edited}.isdisjoint(p for name in earlier for p in sources(name))
        assert written.op.differences and len(written.op.benchmarks) == len(tour.op.benchmarks)
        assert (tmp_path / f"{number}/setup.py").exists() == (number == tour.standalone_step)


@pytest.mark.parametrize("op", WRONG_TURNS)
def test_a_project_holds_all_that_it_includes_and_nothing_of_atenport(op, tmp_path):
    tour = read_tour(Workspace(), op)
    sources = write_project(tour, tour.standalone_step, tmp_path)
    assert {path.suffix for path in sources} == {".cpp", ".cu", ".h"}
    for path in sources:
        assert f'"csrc/{path.name}"' in (tmp_path / "setup.py").read_text()
        for name in re.findall(r'#include "(.*)"', path.read_text()):
            assert path.parent / name in sources
    texts = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any("atenport" in text.lower() for text in texts)


def test_a_project_replaces_no_file_and_is_not_left_half_written(tmp_path):
    (tmp_path / "setup.py").write_text("mine")
    assert "setup.py exists already" in cli("tour", "triu", "--out", tmp_path, status=2)
    assert [path.read_text() for path in tmp_path.rglob("*")] == ["mine"]


@pytest.mark.compiles
def test_the_manuals_project_builds_with_pip_and_passes_parity(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"), prepend=os.pathsep)
    for name, value in {"TARGET": tmp_path / "installed", "NO_DEPS": 1, "NO_INDEX": 1}.items():
        monkeypatch.setenv(f"PIP_{name}", str(value))
    for name in ("CFLAGS", "CXXFLAGS"):  # Debug information would slow the build.
        monkeypatch.setenv(name, "-g0")
    _, (_, install), (_, use), (_, check), _ = blocks("tour.md")
    for command in commands(install):
        run_command(command, tmp_path)
    python("-c", use, cwd=tmp_path, status=0)
    assert re.search(r"addcdiv +cpu +\d{3,} +pass", run_command(check.strip(), tmp_path))


@pytest.mark.compiles
def test_a_terminal_gets_colour_and_a_pause(copy):
    ours, theirs = pty.openpty()
    settings = environment(TERM="xterm")
    del settings["NO_COLOR"]
    command = [sys.executable, "-m", "atenport", "tour", "triu", "--device", "cpu", "--full"]
    command += ["--workspace", copy]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=settings) as run:
        os.close(theirs)
        os.write(ours, b"\nq\n")
        screen = b""
        with pytest.raises(OSError):  # The terminal's end of file.
            while True:
                screen += os.read(ours, 1 << 16)
        os.close(ours)
        assert run.wait(TIMEOUT) == 0
    assert screen.count(b"Enter for the next step") == 2 and b"2 of 6 steps ran" in screen
    assert b"\x1b[32m+#include" in screen and b"\x1b[31m-#ifndef" in screen
    assert b"Next: atenport tour triu --step 3" in screen


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tril"], "These have: addcdiv, cross, nll_loss, triu"),
        (["triu", "--step", "0"], "steps 1 to 6"),
        (["--out", "nowhere"], "Name the op too"),
    ],
)
def test_bad_usage_gets_the_cause(arguments, message, tmp_path):
    assert message in cli("tour", *arguments, cwd=tmp_path, status=2)
