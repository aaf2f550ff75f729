"""An op with no spec is judged by the built-in, or by a reference.py."""

import pytest
import torch

from atenport._base.errors import UsageError
from atenport._ports.new.skeleton import Wishes, start
from atenport._ports.referenced.samples import samples_of
from atenport._ports.schema import parse_schema
from manual import follow
from support import GALLERY, check, cli, python, write


@pytest.mark.compiles
def test_the_page_takes_an_op_with_two_results_to_a_pass(tmp_path):
    transcript = follow("new-op.md", tmp_path)
    undeclared, finished = (out for command, out in transcript if "atenport parity" in command)
    assert "row_max on cpu: ported" not in undeclared
    assert "1 declared difference occurred" in finished

    replay = next(line for line in undeclared.splitlines() if "atenport replay" in line).split()[1:]
    write(tmp_path / "finding.py", cli(*replay, "--script", status=0))
    assert "AssertionError" in python("finding.py", cwd=tmp_path, status=1).stdout
    assert "1 declared difference occurred" in cli(*replay, status=0)


@pytest.mark.slow
def test_what_the_built_in_refuses_must_be_refused(tmp_path):
    start("linalg_cross", [], tmp_path, Wishes(with_legacy=False))
    examples = "import torch\nexamples = [(torch.randn(5, 3), torch.randn(5, 3))]"
    write(tmp_path / "ported/linalg_cross/reference.py", examples)
    kernel = f"{GALLERY}/faulty.py:cross_of_the_first_three"
    _, row = check("linalg_cross", kernel, ["float32"], workspace=tmp_path)
    assert {finding.symptom for finding in row.findings} == {"accepts"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:var")
@pytest.mark.parametrize(
    "name", ["topk.default", "nll_loss_forward.default", "nll_loss_backward.default", "var.dim"]
)
def test_opinfo_gives_calls_of_overloads_that_no_function_stands_for(name):
    function, overload = name.split(".")
    op = getattr(getattr(torch.ops.aten, function), overload)
    calls = list(samples_of(op, parse_schema(str(op._schema)), "cpu", ("float64",)))
    assert len(calls) > 1
    for call in calls:
        assert call.args[0].dtype == torch.float64
        op(*call.args, **call.kwargs)


LARGE_CALLS = """
benchmarks:
  - {name: timed, example: rows, shape: [9, 300], args: {shift: 1}, dtypes: [float32]}
huge:
  - {name: wide, example: rows, shape: [3, 750000], args: {shift: 0}}
"""
CENTRE = """
import torch

def centre(x):
    return x - x.mean(-1, keepdim=True)

def rows(shape, dtype, shift):
    return (torch.rand(shape, dtype=dtype) + shift,)

def skips_the_end(x):
    return centre(x) if x.shape[-1] < 700000 else centre(x).index_fill(-1, torch.tensor(-1), 0)

examples = [(torch.rand(()),)]
"""


@pytest.mark.slow
def test_large_calls_are_made_by_the_reference_file_and_judged(tmp_path):
    start("centre(Tensor x) -> Tensor", [], tmp_path, Wishes(with_legacy=False))
    reference = write(tmp_path / "ported/centre/reference.py", CENTRE)
    manifest = tmp_path / "ported/centre/op.yaml"
    options = "--op=centre", "--workspace", tmp_path, "--device=cpu", "--dtype=float32"

    def huge(kernel, status):
        candidate = f"--candidate={reference}:{kernel}"
        return " ".join(cli("parity", *options, "--level=huge", candidate, status=status).split())

    manifest.write_text(manifest.read_text() + LARGE_CALLS)
    assert " pass " in huge("centre", 0)
    assert "fails the huge call wide" in huge("skips_the_end", 1)
    reference.write_text(CENTRE + "def centre_verify(results, x):\n    assert x is None, 'mine'\n")
    timed = cli("bench", *options, f"--candidate={reference}:centre", status=1)
    assert "fails the benchmark timed" in timed and "mine" in timed


@pytest.mark.slow
def test_an_overload_with_no_example_is_no_pass_and_one_that_fits_none_is_refused(tmp_path):
    start("twice(Tensor x) -> Tensor", [], tmp_path)
    reference = write(tmp_path / "ported/twice/reference.py", "def twice(x):\n    return 2 * x\n")
    report, _ = check("twice", "torch:abs", workspace=tmp_path)
    assert not report and "twice has no example" in str(report)
    reference.write_text(reference.read_text() + "examples = [(1, 2)]\n")
    with pytest.raises(UsageError, match="example 1 fits none of these schemas"):
        check("twice", "torch:abs", workspace=tmp_path)
