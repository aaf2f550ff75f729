"""Faults that lie outside any one case's values, and must still keep a run from passing."""

import dataclasses
from pathlib import Path

import pytest
import torch
from msgspec.structs import replace

import atenport
import made_up
from atenport._base.errors import SetupError, UsageError
from atenport._base.files import write_json
from atenport._engine.problems import Observation, Problem
from atenport._engine.results import Row
from atenport._engine.workers import callables
from atenport._engine.workers.process import Zygote
from atenport._engine.workers.protocol import Check, Ready
from atenport._engine.workers.session import Session
from atenport._ports.door import checker_of, setup_of
from atenport._ports.generators.levels import default_cases
from atenport._ports.judge import Judge
from atenport._ports.manifest.workspace import Workspace
from atenport._report.merge import merge, read_result
from atenport._report.model import Arguments
from atenport.testing import assert_parity
from support import GALLERY, check, cli, edit, python, write

MANIFEST = """
    format: 1
    ops:
      neg:
        schemas: ["neg(Tensor kernel) -> Tensor"]
        dtypes: [uint8, int8, short, int, long, half, bfloat16, float, double, cfloat, cdouble]
    benchmarks:
      - {name: long, shape: [12345], forms: [functional]}
"""
SPEC = """
    from atenport.spec import Spec

    class Neg(Spec):
        def reference(self, call):
            return -call.kernel

    SPECS = {"neg": Neg()}
"""
KERNELS = """
    import ctypes, itertools, pathlib, time, torch

    calls = itertools.count()

    def neg(x):
        return -x

    def is_timed(x):  # A check makes the same call twice.
        return x.shape == (12345,) and next(calls) > 2

    def wrong_when_timed(x):
        return x + 0 if is_timed(x) else -x

    def crashes_when_timed(x):
        return ctypes.string_at(8) if is_timed(x) else -x

    def hangs_on(call, x):
        mark = pathlib.Path(__file__).with_name("hung")
        if next(calls) == call and not mark.exists():
            mark.touch()
            time.sleep(1000)
        return -x

    def hangs_at_first(x):
        return hangs_on(0, x)

    def hangs_once_later(x):
        return hangs_on(20, x)

    def reshapes_its_input(x):
        result = -x
        x.unsqueeze_(0)
        return result

    @torch.inference_mode()
    def infers(x):
        return -x
"""
STARVES = """
    import torch

    empty = torch.empty

    def scarce(size, *arguments, **options):
        if isinstance(size, int) and size > 2**23:
            raise torch.OutOfMemoryError("others have it all")
        return empty(size, *arguments, **options)

    torch.empty, neg = scarce, lambda x: -x
"""
FORMS, OTHER = ("in-place", "out"), {"cpu": ("2.0",)}


class Identity(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x)


@pytest.fixture
def space(tmp_path):
    write(tmp_path / "ported/neg/op.yaml", MANIFEST)
    write(tmp_path / "ported/neg/spec.py", SPEC)
    write(tmp_path / "kernels.py", KERNELS)
    return tmp_path


def run(space, kernel, *options, status, command="parity"):
    """From inside the workspace, and so with no --workspace."""
    file = space / f"{command}.json"
    chosen = ("--op=neg", "--device=cpu", "--dtype=float32", f"--candidate=kernels.py:{kernel}")
    output = cli(command, *chosen, "--json", file, *options, cwd=space, status=status)
    return output, read_result(file).results[0] if file.exists() else None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "symptom"), [("wrong_when_timed", "wrong-values"), ("crashes_when_timed", "crash")]
)
def test_a_fault_that_only_the_timing_meets_is_a_finding(space, kernel, symptom):
    output, row = run(space, kernel, status=1)
    assert [finding.symptom for finding in row.findings] == [symptom]
    assert "At the shape (12345,)" in output and f"Workspace: {space}" in output


@pytest.mark.slow
def test_a_rivals_crash_in_the_timing_is_not_the_kernels(space):
    builtin = """
    def builtin(self, call, out):
        import ctypes
        return ctypes.string_at(8) if call.kernel.shape == (12345,) else -call.kernel

SPECS"""
    edit(space / "ported/neg/spec.py", "\nSPECS", builtin)
    output, _ = run(space, "neg", status=0)
    assert "built-in was in a worker that died" in output
    assert list(read_result(space / "parity.json").timings[0].medians) == ["candidate"]


@pytest.mark.slow
def test_a_benchmark_that_cannot_run_costs_no_check_and_is_no_pass(space):
    refusal = """
    def result(self, call):
        from atenport.spec import Invalid
        if call.kernel.shape == (12345,):
            raise Invalid("too long")
        return super().result(call)

SPECS"""
    edit(space / "ported/neg/spec.py", "\nSPECS", refusal)
    output, row = run(space, "neg", status=3)
    assert row.cases and "not run: neg (1 case) on cpu: its benchmark" in output


@pytest.mark.slow
def test_only_a_first_call_may_run_out_of_time(space):
    _, row = run(space, "hangs_at_first", "--timeout", 2, status=0)
    assert "candidate ran out of time once, and not when it was tried again" in row.notes
    (space / "hung").unlink()
    _, row = run(space, "hangs_once_later", "--timeout", 2, status=1)
    assert [(finding.symptom, finding.confirmed) for finding in row.findings] == [("hang", False)]


def test_a_rivals_hang_does_not_wipe_out_a_fault_that_was_seen_once():
    op = Workspace().op("triu")
    faults = [
        {
            "ported": Observation("returns", (Problem("out-of-bounds", "once"),)),
            "legacy": Observation("dies", (Problem("hang", "once"),)),
        }
    ]

    class Scripted:
        ready = Ready(("functional", "in-place", "out"))

        def check(self, request, *_):
            right = dict.fromkeys(request.parties, Observation("returns"))
            return right | (faults.pop() if faults else {})

        def retire(self):
            pass

    row = Row(op="triu", device="cpu")
    checker = checker_of(Judge(op, "cpu", "ported", "2.13"), Scripted(), Arguments(), row)
    checker.check(next(default_cases(op, "cpu", ("float32",), 0)))
    assert ("ported", "out-of-bounds") in [(each.party, each.symptom) for each in row.findings]


@pytest.mark.slow
def test_the_api_and_the_command_check_the_same_cases(space):
    _, row = run(space, "neg", status=0)
    _, checked = check("neg", f"{space}/kernels.py:neg", ["float32"], workspace=space)
    assert (checked.kinds, checked.digest) == (row.kinds, row.digest)
    assert row.kinds["benchmark"].passed == 1


@pytest.mark.slow
def test_cases_that_find_no_memory_are_no_pass(space):
    write(space / "starves.py", STARVES)
    report, row = check("neg", f"{space}/starves.py:neg", ["float32"], workspace=space)
    assert row.cases and not row.findings and not report.passed
    assert any("not enough memory" in reason for reason in row.not_run)
    assert read_result(Path(report.result_file)).exit_status == 3


@pytest.mark.slow
def test_a_form_that_the_candidate_lacks_is_not_covered():
    report, row = check("triu", f"{GALLERY}/right.py:triu", ["int8"])
    assert report.passed and not row.not_run
    assert set(row.not_covered) == {f"the candidate has no {form} form" for form in FORMS}


@pytest.mark.parametrize(
    ("function", "takes_out"),
    [
        (lambda x, **options: x, True),
        (lambda x, *, out=None: x, True),
        (lambda *arguments: 0, False),
        (torch.ops.aten.triu, True),
        (torch.ops.aten.triu.default, False),
        (torch.nn.ReLU(), False),
        (Identity.apply, False),
        (torch.triu, None),
    ],
)
def test_the_signature_says_whether_there_is_an_out_form(function, takes_out):
    assert callables.takes_out(function) is takes_out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("printed", "message"),
    [
        ("Error: Device not supported. Please refer to the documentation", "Device not supported"),
        ("Error: No attachable process found.", "No attachable process"),
        ("COMPUTE-SANITIZER", "did not report a deliberate read"),
    ],
)
def test_a_sanitizer_that_is_not_attached_stops_the_run(space, printed, message):
    setup = replace(setup_of(Workspace(space).op("neg"), "cpu", {}), sanitized=True)
    blind = ["sh", "-c", 'echo "========= $0"; exec "$@"', printed]
    with Zygote() as zygote, Session(zygote, setup, blind) as session:  # noqa: SIM117
        with pytest.raises(SetupError, match=message):
            session.prove_sanitizer()


@pytest.mark.slow
def test_a_crash_under_the_sanitizer_is_the_kernels_and_stops_no_run(space):
    op = Workspace(space).op("neg")
    write(space / "crash.py", "import ctypes\ndef kernel(x):\n    return ctypes.string_at(8)\n")
    setup = setup_of(op, "cpu", {}, candidate=f"{space}/crash.py:kernel")
    said = "========= Error: process didn't terminate successfully"
    sanitizer = ["sh", "-c", '"$@" || echo "$0"', said]
    case = next(default_cases(op, "cpu", ("float32",), 0))
    with Zygote() as zygote, Session(zygote, replace(setup, sanitized=True), sanitizer) as session:
        seen = session.check(Check(case, ("candidate",)), 60)["candidate"]
    assert seen.shows("crash") and said in seen.problems[0].detail


@pytest.mark.parametrize(
    ("surveyed", "fails"), [(None, True), ({}, True), ({"cpu": ("2.13",)}, True), (OTHER, False)]
)
def test_disagreeing_with_torch_is_a_note_only_once_another_torch_was_surveyed(surveyed, fails):
    op = Workspace().op("triu")
    op = dataclasses.replace(op, family=dataclasses.replace(op.family, surveyed_torch=surveyed))
    wrong = Observation("returns", (Problem("wrong-values", "by the spec"),))
    seen = {"ported": Observation("returns"), "builtin": wrong}
    case = next(default_cases(op, "cpu", ("float32",), 0))
    assert bool(Judge(op, "cpu", "ported", "2.13").judge(case, seen).failures) == fails


@pytest.mark.slow
def test_an_input_keeps_its_shape(space):
    _, row = run(space, "reshapes_its_input", status=1)
    [finding] = row.findings
    assert finding.symptom == "changes-input"
    script = write(space / "script.py", finding.script)  # Its tensor is named like its function.
    assert "AssertionError" in python(script, status=1).stdout


@pytest.mark.slow
def test_a_kernel_may_run_in_inference_mode(space):
    assert_parity("neg", f"{space}/kernels.py:infers", dtypes=torch.float32, workspace=space)


def test_none_does_not_stand_for_the_port():
    with pytest.raises(atenport.AtenportError, match="not None"):
        assert_parity("triu", None)


@pytest.mark.compiles
def test_one_kernels_verdict_never_joins_anothers_timing(space):
    run(space, "neg", status=0)
    run(space, "infers", command="bench", status=0)
    with pytest.raises(UsageError, match="other sources"):
        merge([space / "parity.json", space / "bench.json"])


def test_a_whole_row_does_not_hide_anothers_missing_shard(tmp_path):
    for shard, ops in ((1, ["triu", "tril"]), (2, ["triu"])):
        result = made_up.result(list(map(made_up.row, ops)), shards=[shard], shard_count=2)
        write_json(tmp_path / f"{shard}.json", result)
    assert merge([tmp_path / "1.json", tmp_path / "2.json"]).verdict == "not-run"


@pytest.mark.compiles
@pytest.mark.parametrize(
    ("command", "old", "new", "message"),
    [
        ("bench", "def reference", "result = lambda *_: 1 / 0\n    def reference", "spec.py:4: Ze"),
        ("parity", "def reference", "result = lambda *_: ()\n    def reference", "a TensorInfo"),
        ("parity", "def reference", "def other", "Neg has no reference()"),
        ("parity", "-call.kernel", "call.kernel.reshape(-1, 1, 1, 1, 1)", "returns the shape"),
    ],
)
def test_a_mistake_in_a_spec_is_named(space, command, old, new, message):
    edit(space / "ported/neg/spec.py", old, new)
    assert message in run(space, "neg", command=command, status=2)[0]
