"""A finding is one cause, in its smallest case, and a person can run it again."""

import json
import shlex
import shutil
from types import SimpleNamespace

import pytest

from atenport._report.merge import read_result
from support import GALLERY, cli, python, write

pytestmark = pytest.mark.slow

RIGHT = """
    def mul(a, b, *, out=None):
        return right(a, b, out=out)
"""
# Each fault needs a shape of its own, so that one run finds them all.
MANY_FAULTS = """
    def mul(a, b, *, out=None):
        shape = tuple(a.shape)
        if out is None:
            if shape == (7,):
                return (a * b).long()
            if shape == (1, 1):
                return (a * b).flatten()
            if shape == (3, 3):
                return a * b + 1
            if shape == (9, 11):
                return a.copy_(a * b)
            if shape == (0, 3):
                raise ValueError("empty\\0 \\x1b[31m")
            if shape == (0, 3, 3):
                ctypes.CDLL(None).exit(0)
            if shape == (2, 0, 3):
                time.sleep(1000)
            if shape == ():
                os.write(1, b"x" * 5_000_000) if not b.dim() else None
            if shape == (6, 5):
                return a
            if shape == (1031,):
                product = a.new_empty(shape).copy_(a * b)
                ctypes.memset(product.data_ptr() + 1031, 1, 1)
                return product
        elif shape == (6, 5):
            out.zero_()
        elif shape == (7,):
            out.data.copy_(a * b)
            return out
        elif shape == (1, 1):
            return right(a, b, out=out).clone()
        return right(a, b, out=out)
"""
ONE_FAULT = """
    def mul(a, b, *, out=None):
        return right(a, b if b.is_contiguous() else b + 1, out=out)
"""
OVERRUNS_OUT = """
    def mul(a, b, *, out=None):
        result = right(a, b, out=out)
        if out is not None and out.shape == (2, 3, 4) and out.is_contiguous():
            ctypes.memset(out.data_ptr() + 24, 1, 1)
        return result
"""
IGNORES_ALIASING = """
    def mul(a, b, *, out=None):
        return right(a, b + (out is b), out=out)
"""
REFUSES_ALIASING = """
    def mul(a, b, *, out=None):
        assert out is not b
        return right(a, b, out=out)
"""


def write_kernel(folder, body):
    header = f"""
    import ctypes, os, sys, time
    sys.path.insert(0, {str(GALLERY)!r})
    from right import mul as right
    """
    return write(folder / "kernel.py", header + body)


def parity(folder, *options, status):
    """In a copy of the workspace, because cases get saved into it."""
    shutil.copytree(GALLERY / "ported/product", folder / "ported/product", dirs_exist_ok=True)
    file = folder / "result.json"
    options = ("--workspace", folder, "--device", "cpu", "--dtype", "int8", *options)
    output = cli(
        "parity", "--candidate", f"{folder}/kernel.py:mul", "--json", file, *options, status=status
    )
    [row] = read_result(file).results
    return SimpleNamespace(folder=folder, file=file, output=output, row=row)


@pytest.fixture(scope="module")
def one_fault(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder with spaces")
    write_kernel(folder, ONE_FAULT)
    return parity(folder, status=1)


def test_one_cause_is_one_minimal_finding(one_fault):
    [finding] = one_fault.row.findings
    assert finding.cases > 100 and finding.confirmed
    assert (finding.case.overload, finding.traits) == ("mul.Tensor", ["strided-input"])
    assert finding.case.numel <= 4
    assert finding.case.tensors["self"].is_contiguous


def test_a_finding_shows_what_a_person_needs(one_fault):
    [finding] = one_fault.row.findings
    other, element = finding.case.tensors["other"], finding.element
    for text in (
        "mul on cpu: candidate gives wrong values",
        f"other: int8, shape {other.shape}, strides {other.strides}",
        f"at {list(element.index)} expected {element.expected}, got {element.actual}",
        "built-in is right",
        "likely fault: input layout",
    ):
        assert text in one_fault.output


def test_the_replay_command_fails_until_the_kernel_is_mended(one_fault):
    [line] = [line for line in one_fault.output.splitlines() if "atenport replay" in line]
    command = shlex.split(line)[1:]
    assert "1 finding in 1 case." in cli(*command, status=1)
    try:
        write_kernel(one_fault.folder, RIGHT)
        assert "PASS: 1 case." in cli(*command, status=0)
    finally:
        write_kernel(one_fault.folder, ONE_FAULT)


def test_replay_prints_the_script_and_knows_its_findings(one_fault):
    [finding] = one_fault.row.findings
    assert cli("replay", one_fault.file, "--script", status=0) == finding.script
    assert finding.id in cli("replay", one_fault.file, "--finding", "absent", status=2)


def test_a_saved_finding_runs_from_then_on(one_fault, tmp_path):
    shutil.copytree(GALLERY / "ported/product", tmp_path / "ported/product")
    cli("replay", one_fault.file, "--save", "--workspace", tmp_path, status=0)
    [saved] = tmp_path.glob("ported/product/regressions/*.json")
    # The shard holds only the run's first case.
    write_kernel(tmp_path, ONE_FAULT)
    kinds = parity(tmp_path, "--shard", "1/999999", "--seed", 9, status=1).row.kinds
    assert list(kinds) == ["regression"] and kinds["regression"].failed == 1
    kernel = write_kernel(tmp_path, RIGHT)
    cli("replay", saved, "--candidate", f"{kernel}:mul", "--device", "cpu", status=0)


STORED_CASE = {
    "format": "atenport-case/1",
    "title": "candidate gives wrong values",
    "case": {
        "op": "triu",
        "overload": "triu",
        "kind": "input-layout",
        "storages": [{"dtype": "float32", "size": 1, "seed": 7, "values": ["1.5"]}],
        "tensors": {"self": {"storage": 0, "shape": [3, 3], "strides": [0, 0]}},
        "numbers": {"diagonal": "0"},
    },
}


def test_a_case_stored_in_format_1_opens(tmp_path):
    file = write(tmp_path / "case.json", json.dumps(STORED_CASE))
    candidate = f"{GALLERY}/faulty.py:masks_by_address"
    output = cli("replay", file, "--candidate", candidate, "--device", "cpu", status=1)
    assert "at [1, 0] expected 0.0, got 1.5" in output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("case/1", "case/2", "Upgrade"),
        ("[0, 0]", "[3, 1]", "self does not fit its storage"),
        ("[0, 0]", "[0]", "damaged"),
        ('"float32"', '"float33"', "unknown dtype"),
        ('"overload": "triu"', '"overload": "triu.new"', "no overload"),
        ('"diagonal"', '"offset"', "do not fit"),
        ('"0"', '"0.5"', "diagonal"),
    ],
)
def test_a_damaged_case_gets_a_clear_error(old, new, message, tmp_path):
    file = write(tmp_path / "case.json", json.dumps(STORED_CASE).replace(old, new))
    output = cli("replay", file, "--candidate", "torch:triu", status=2)
    assert message in output and str(file) in output


# Runs each script in a process of its own, but imports torch only once.
RUN_SCRIPTS = """
import json, os, runpy, sys, traceback
import torch, torch._inductor.config

statuses = []
for script in sys.argv[1:]:
    if not os.fork():
        log = os.open(script + ".log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, 1), os.dup2(log, 2)
        sys.modules["atenport"] = None
        runpy.run_path(script, run_name="__main__")
        os._exit(0)
    statuses.append(os.waitstatus_to_exitcode(os.wait()[1]))
print(json.dumps(statuses))
"""


def run_scripts(folder, findings):
    """Each finding's exit status, and the end of its output."""
    paths = [write(folder / f"{finding.id}.py", finding.script) for finding in findings]
    statuses = json.loads(python("-c", RUN_SCRIPTS, *paths, status=0).stdout.splitlines()[-1])
    logs = (path.with_suffix(".py.log").read_text()[-1000:] for path in paths)
    return list(zip(findings, statuses, logs, strict=True))


ENDINGS = {
    "refuses": "ValueError: empty",
    "crash": "ended the process",
    "hang": "Timeout",
}


@pytest.mark.parametrize(
    ("faulty", "mended", "symptoms"),
    [
        (
            MANY_FAULTS,
            RIGHT,
            "wrong-values wrong-dtype wrong-shape refuses accepts changes-input returns-input "
            "out-of-bounds writes-then-refuses not-in-place stale-version crash hang flood",
        ),
        (OVERRUNS_OUT, RIGHT, "out-of-bounds"),
        (IGNORES_ALIASING, REFUSES_ALIASING, "wrong-values"),
    ],
    ids=["every symptom", "overrun of out", "mended by refusing"],
)
def test_scripts_fail_until_the_kernel_is_mended(faulty, mended, symptoms, tmp_path):
    write_kernel(tmp_path, faulty)
    found = parity(tmp_path, "--timeout", 1.5, status=1).row.findings
    findings = list({finding.symptom: finding for finding in reversed(found)}.values())
    assert {finding.symptom for finding in findings} == set(symptoms.split())
    for finding, status, log in run_scripts(tmp_path, findings):
        assert status and ENDINGS.get(finding.symptom, "AssertionError") in log, (
            finding.script + log
        )
    write_kernel(tmp_path, mended)
    for finding, status, log in run_scripts(tmp_path, findings):
        assert status == 0, finding.script + log
