"""The command line starts without torch, and answers a mistake with its cause and a status."""

import re
import subprocess
import sys

import pytest

from atenport._report.merge import read_result
from support import GALLERY, cli, environment, python, write

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
MUL = ("--workspace", GALLERY, "--op", "mul", "--dtype", "int8")


def imports(*arguments):
    output = python("-X", "importtime", "-m", "atenport", *arguments, status=0).stdout
    lines = (line for line in output.splitlines() if line.startswith("import time:"))
    return {line.rpartition("|")[2].strip() for line in lines}


@pytest.fixture(scope="module")
def run_without_gpu(tmp_path_factory):
    file = tmp_path_factory.mktemp("cli") / "new folder" / "result.json"
    return file, cli(
        "parity", *MUL, "--candidate", "torch:mul", "--json", file, env=NO_GPU, status=0
    )


@pytest.mark.parametrize("command", [(), ("parity",), ("report",), ("doctor",)], ids=str)
def test_help_imports_no_torch(command):
    modules = imports(*command, "--help")
    assert "typer" in modules and "torch" not in modules


@pytest.mark.slow
def test_report_imports_no_torch(run_without_gpu, tmp_path):
    files = ("--html", tmp_path / "html", "--markdown", tmp_path / "markdown")
    assert "torch" not in imports("report", run_without_gpu[0], *files)


@pytest.mark.slow
def test_standard_output_is_added_to_and_not_replaced(run_without_gpu, tmp_path):
    notes = write(tmp_path / "notes.md", "What was there.\n")
    command = [sys.executable, "-m", "atenport", "report", run_without_gpu[0]]
    with notes.open("a") as output:
        subprocess.run([*command, "--markdown", "/dev/stdout"], stdout=output, env=environment())
    assert notes.read_text().startswith("What was there.\n") and "| mul " in notes.read_text()


@pytest.mark.slow
def test_an_absent_device_is_shown_as_not_run(run_without_gpu):
    file, output = run_without_gpu
    verdicts = {row.device: row.verdict for row in read_result(file).results}
    assert verdicts == {"cpu": "pass", "cuda": "not-run"}
    assert "NOT RUN" in output and "not run: mul on cuda: " in output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--device", "cuda"), "CUDA was asked for"),
        (("--sanitize",), "CUDA was asked for"),
        (("--op", "addcdiv", "--dtype", "int8"), "NO VERDICT"),
    ],
)
def test_a_run_that_checks_nothing_has_status_3(arguments, message):
    assert message in cli("parity", *arguments, env=NO_GPU, status=3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("parity --op tiru", "Unknown op 'tiru'. Did you mean triu?"),
        ("build --op softmax", "start a port with `atenport new`"),
        ("parity --dtype float33", "unknown dtype 'float33'"),
        ("parity --device tpu", "tpu"),
        ("bench --row \udcff", r"\udcff is not UTF-8"),
        ("parity --shard 0/2", "I from 1 to N"),
        ("parity --shard 3/2", "I from 1 to N"),
        ("parity --workspace .", "is not a workspace"),
        ("parity --op triu --implementation other", "has no implementation 'other'"),
        ("parity --op triu --implementation candidate", "has no implementation 'candidate'"),
        ("parity --timeout nan", "--timeout"),
        ("parity --reproduce r.json --junit r.json", "is the run to compare with"),
        ("bench --against old/result.json --out old", "is the run to compare with"),
        ("parity --sanitize --device cpu", "cannot go with --device cpu"),
        ("parity --op triu --candidate kernel.py", "FILE.py:NAME"),
        ("parity --op triu --candidate absent.py:triu", "there is no file"),
        ("parity --candidate torch:sin", "exactly one --op"),
        ("report absent.json", "Cannot read absent.json"),
        ("replay absent.json", "Cannot read absent.json"),
    ],
)
def test_bad_usage_has_status_2(arguments, message, tmp_path):
    assert message in cli(*arguments.split(), cwd=tmp_path, status=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import os\nimport no_such_module", "kernel.py:2: ModuleNotFoundError"),
        ("def other(): pass", "has no mul"),
        ("def mull(): pass", "Did you mean mull?"),
        ("mul = 3", "is not callable"),
        ("import os\nos.abort()", "killed by signal"),
    ],
    ids=["raises", "absent", "misspelt", "not callable", "aborts"],
)
def test_a_candidate_that_does_not_load_has_status_2(source, message, tmp_path):
    write(tmp_path / "kernel.py", source)
    assert message in cli("parity", *MUL, "--candidate", "kernel.py:mul", cwd=tmp_path, status=2)


@pytest.mark.compiles
def test_doctor_passes_a_machine_with_no_gpu():
    output = cli("doctor", env=NO_GPU, status=0)
    for line in ("ok       workspace", "ok       torch", "ok       C++ compiler", "absent   GPU"):
        assert line in output


@pytest.mark.slow
def test_doctor_names_every_problem_and_its_fix(tmp_path):
    output = cli("doctor", "--workspace", tmp_path, env=NO_GPU | {"CXX": "absent"}, status=3)
    assert "PROBLEM  workspace" in output
    assert "PROBLEM  C++ compiler: No C++ compiler: cannot run 'absent'. Install g++" in output


def test_version_is_the_packages():
    assert re.fullmatch(r"atenport (\d+\.\d+\S*|not installed)\n", cli("--version", status=0))


def test_a_shell_can_complete_commands_and_options():
    endings = {"pa": "parity", "parity --dev": "--device", "parity --op cro": "cross"}
    for start, expected in endings.items():
        line = f"atenport {start}"
        words = {"COMP_WORDS": line, "COMP_CWORD": line.count(" ")}
        assert cli(env=words | {"_ATENPORT_COMPLETE": "complete_bash"}, status=0) == f"{expected}\n"
    assert "--install-completion" in cli("--help", status=0)
