"""`parity --reproduce` repeats a recorded run, and says what is not as it was."""

import json

import pytest

from atenport._base.errors import UsageError
from atenport._engine.results import Row
from atenport._report.merge import read_result
from atenport._report.reproduction import arguments_to_repeat, compare
from support import COLD_START, GALLERY, cli, write

pytestmark = pytest.mark.slow

MUL = ("--workspace", GALLERY, "--op", "mul", "--device", "cpu", "--dtype", "float32")
KERNEL = "def mul(a, b):\n    return a * b\n"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reproduce")
    candidate = f"{write(folder / 'kernel.py', KERNEL)}:mul"
    options = ("--seed", 7, "--level", "full", "--budget", 0.5, "--shard", "2/2")
    file = folder / "result.json"
    cli("parity", *MUL, *options, "--candidate", candidate, "--json", file, status=0)
    return file


def test_the_same_cases_run_again_whatever_the_budget_allows(recorded, tmp_path):
    data = json.loads(recorded.read_text())
    assert data["results"][0]["kinds"]["random"]["passed"]
    data["arguments"]["budget"], data["environment"]["cpu"] = 0, "Z80"
    file = write(tmp_path / "slower.json", json.dumps(data))
    output = cli("parity", "--reproduce", file, status=0, env=COLD_START)  # Another hash seed.
    assert output.startswith("Runner: local, because the recorded run was local.")
    assert "The environment differs:\n  cpu: was Z80; is " in output
    assert f"same digest ({data['results'][0]['digest']:012x})\nREPRODUCED" in output


def test_other_bits_are_found_even_within_the_tolerance(recorded, tmp_path):
    source = """
        import torch

        def mul(a, b):
            c = a * b
            ordinary = (c.abs() > 0.1) & (c.abs() < 10)
            return torch.where(ordinary, torch.nextafter(c, 2 * c), c)
    """
    candidate = f"{write(tmp_path / 'kernel.py', source)}:mul"
    output = cli("parity", "--reproduce", recorded, "--candidate", candidate, status=1)
    assert "The environment is the same." in output and "NOT REPRODUCED" in output
    assert "the outputs' digest was" in output and "its sources have changed" in output


def test_a_row_that_cannot_run_again_is_not_reproduced(recorded):
    old, new = read_result(recorded), read_result(recorded)
    old.results.append(Row(op="mul", device="cuda", cases=1, verdict="pass"))
    new.results.append(Row(op="mul", device="cuda", reason="no GPU is visible"))
    comparison = compare(old, new)
    new.comparisons.append(comparison)
    assert new.exit_status == 3
    assert "mul on cuda: NOT RUN this time: no GPU is visible" in comparison.details
    assert compare(new, old).verdict == "pass"


def test_another_verdict_is_a_difference(recorded):
    old, new = read_result(recorded), read_result(recorded)
    old.results[0].verdict = "fail"
    comparison = compare(old, new)
    new.comparisons.append(comparison)
    assert new.exit_status == 1
    assert "mul on cpu: the verdict was fail and is pass" in comparison.details


def test_joined_shards_are_repeated_as_one_run(recorded):
    joined = read_result(recorded)
    joined.arguments.shards = [1, 2]
    with pytest.raises(UsageError, match="each shard's own file"):  # Its random cases are unknown.
        arguments_to_repeat(joined, recorded)
    joined.arguments.level = "default"
    arguments = arguments_to_repeat(joined, recorded)
    assert (arguments.shards, arguments.shard_count, arguments.seed) == ([1], 1, 7)


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (lambda data: None, "--seed 0", "takes --seed from the file"),
        (lambda data: data["arguments"].update(command="bench"), "", "from `atenport bench`"),
        (lambda data: data.update(interrupted=True), "", "interrupted"),
        (lambda data: data["arguments"].update(candidate=None), "--candidate a:b", "no candidate"),
        (lambda data: data["arguments"].update(candidate="/absent.py:mul"), "", "there is no file"),
    ],
)
def test_what_cannot_be_repeated_has_status_2(recorded, tmp_path, edit, options, message):
    edit(data := json.loads(recorded.read_text()))
    file = write(tmp_path / "edited.json", json.dumps(data))
    assert message in cli("parity", "--reproduce", file, *options.split(), status=2)
