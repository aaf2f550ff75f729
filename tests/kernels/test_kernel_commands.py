"""`parity`, `bench`, `replay` and `report` take a kernel and its reference."""

import pytest
from kernel_support import layer

from atenport._report.merge import read_result
from manual import follow
from support import cli, edit, write

pytestmark = pytest.mark.slow


def of(candidate, reference="rmsnorm", examples="rmsnorm_examples"):
    names = {"--reference": reference, "--candidate": candidate, "--examples": examples}
    return [word for option, name in names.items() for word in (option, layer(name))]


def test_a_finding_replays_and_passes_once_mended(tmp_path):
    output = cli("parity", *of("rmsnorm_without_its_weight"), "--out", tmp_path, status=1)
    assert "rmsnorm_without_its_weight on cpu: candidate gives wrong values" in output
    assert "against its reference" in (tmp_path / "report.html").read_text()
    cli("replay", tmp_path / "result.json", status=1)
    cli(
        "replay", tmp_path / "result.json", "--candidate", layer("rmsnorm_in_plain_order"), status=0
    )


def test_bench_times_only_what_is_right(tmp_path):
    kernel = of("LayerNormWithNoBiasGradient.apply", "layer_norm", "layer_norm_examples")
    cli("bench", *kernel, "--seconds", 0, "--row", "tiny", "--out", tmp_path, status=1)
    [timing] = read_result(tmp_path / "result.json").timings
    assert timing.name == "example 1" and list(timing.ratios) == ["reference"]
    assert "| Before (reference) | After (candidate) |" in (tmp_path / "report.md").read_text()


IN_PLACE = """
    import time, torch

    class Slow(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x * 2)
        backward = staticmethod(lambda context, gradient: time.sleep(0.002) or gradient * 2)

    def reference(total, x):
        total.add_(x * 2)

    def kernel(total, x):
        total.add_(Slow.apply(x))

    examples = [(torch.randn(40, 50), torch.randn(40, 50))]
"""


def test_bench_runs_the_backward_of_a_kernel_that_only_writes(tmp_path):
    file = write(tmp_path / "adding.py", IN_PLACE)
    names = {"reference": "reference", "candidate": "kernel", "examples": "examples"}
    kernel = [f"--{option}={file}:{name}" for option, name in names.items()]
    rows = "--row", "example 1, with backward"
    output = cli("bench", *kernel, *rows, "--seconds", 0, "--out", tmp_path, status=0)
    [timing] = read_result(tmp_path / "result.json").timings
    assert min(timing.samples["candidate"]) > 0.002
    assert "PASS: 1 benchmark row." in output
    assert "no benchmark row matches" in cli("bench", *kernel, "--row", "other", status=3)


def test_a_full_run_is_reproduced_whatever_the_clock_says(tmp_path):
    file = tmp_path / "full.json"
    kernel = of("torch:exp", "torch:exp", "softmax_examples")
    cli("parity", *kernel, "--level", "full", "--budget", 0.3, "--json", file, status=0)
    edit(file, '"budget": 0.3', '"budget": 0.001')
    assert read_result(file).results[0].kinds["random"].passed > 1
    assert "REPRODUCED: every row" in cli("parity", "--reproduce", file, status=0)


def test_torch_against_itself_shards_and_finds_the_permuted_out_of_triu(tmp_path):
    files = [tmp_path / "1.json", tmp_path / "2.json"]
    ops = ["--opinfo", "--op", "neg", "--op", "triu", "--device", "cpu"]
    cli("parity", *ops, "--shard", "1/2", "--json", files[0], status=0)
    cli("parity", *ops, "--shard", "2/2", "--json", files[1], status=1)
    [row] = read_result(files[1]).results
    assert row.op == "triu" and any(
        {"out", "strided-output"} <= set(f.traits) for f in row.findings
    )
    assert "shard 2 of 2 is missing" in cli("report", files[0], status=3)
    assert "NOT RUN" not in cli("report", *files, status=1)


def test_the_manual_is_right(tmp_path):
    assert follow("kernels.md", tmp_path)
