"""The benchmark's statistics and plumbing. Nothing here depends on how fast the machine is."""

import json
import random

import pytest

from atenport._engine.results import Timing
from atenport._engine.statistics import median_interval, paired_ratio
from atenport._ports.bench.regressions import regressions
from atenport._report import speed
from atenport._report.merge import read_result
from support import cli, write

ONE_ROW = (
    "bench",
    "--op",
    "mul",
    "--row",
    "a few MiB",
    "--dtype",
    "fp32",
    "--device",
    "cpu",
    "--seconds",
    "0",
)


def noisy(generator, seconds, rounds=21):
    return [seconds * generator.lognormvariate(0, 0.1) for _ in range(rounds)]


def test_interval_is_the_sign_tests():
    assert median_interval(range(1, 8)) is None
    assert median_interval(range(1, 9)) == (1, 8)
    assert median_interval(range(1, 21)) == (4, 17)


def test_equal_kernels_are_rarely_told_apart():
    generator = random.Random(0)
    ratios = [paired_ratio(noisy(generator, 1), noisy(generator, 1)) for _ in range(1000)]
    assert sum(ratio.verdict in ("faster", "slower") for ratio in ratios) <= 10


@pytest.mark.parametrize(("theirs", "verdict"), [(1.1, "faster"), (0.9, "slower"), (1.01, "same")])
def test_drift_cancels(theirs, verdict):
    drifting = [1 + step / 2 for step in range(11)]
    ratio = paired_ratio(drifting, [seconds * theirs for seconds in drifting])
    assert (ratio.verdict, ratio.value) == (verdict, pytest.approx(theirs))


def test_few_samples_are_unclear():
    assert paired_ratio([1] * 5, [2] * 5).verdict == "unclear"


def timing_of(op, size, **seconds):
    timing = Timing(
        op=op,
        device="cpu",
        name="",
        form="out",
        dtype="float32",
        size="medium",
        shape=[],
        bytes=size,
        subject="ported",
    )
    timing.fill({party: [each] for party, each in {"ported": 1, **seconds}.items()}, {}, {})
    return timing


def test_the_headline_takes_the_faster_peer_and_weighs_ops_alike():
    timings = [
        timing_of("add", 2**20, builtin=2, compile=9, legacy=0.1),
        timing_of("add", 2**30, builtin=9, compile=0.5),
        timing_of("add", 2**20 - 1, builtin=0.1, compile=0.1),
        timing_of("foreach_add", 2**30, builtin=9),
    ]
    assert speed.summary("cpu", timings) == [
        "cpu, 3 rows from 1 MiB against the faster of eager and compile: "
        "geometric mean 3.00x, lowest 0.50x"
    ]
    assert speed.summary("cpu", timings[-1:]) == []


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "old.json"
    cli(*ONE_ROW, "--json", path, status=0)
    return path


@pytest.mark.compiles
def test_a_row_has_paired_samples_of_every_party(measured):
    [timing] = read_result(measured).timings
    assert {party: len(each) for party, each in timing.samples.items()} == {
        "ported": 11,
        "legacy": 11,
        "builtin": 11,
    }
    assert set(timing.ratios) == {"legacy", "builtin"}
    assert timing.bytes == 3 * 4 * 2000 * 1000


def scaled(path, **factors):
    result = read_result(path)
    for party, factor in factors.items():
        result.timings[0].samples[party] = [factor * (1 + step / 1000) for step in range(11)]
        result.timings[0].medians[party] = factor
    return result


@pytest.mark.compiles
@pytest.mark.parametrize(
    ("ported", "builtin", "found"), [(1.3, 1, 1), (1.03, 1, 0), (1.3, 1.3, 0), (0.5, 1, 0)]
)
def test_only_a_slowdown_beyond_noise_and_drift_is_a_regression(measured, ported, builtin, found):
    shared, slower = regressions(
        scaled(measured, ported=1, builtin=1), scaled(measured, ported=ported, builtin=builtin)
    )
    assert (shared, len(slower)) == (1, found)


@pytest.mark.compiles
def test_against(measured, tmp_path):
    old = json.loads(measured.read_text())
    old["timings"][0]["samples"]["ported"] = [1e-15] * 11  # No machine keeps up with this.
    old["environment"]["cpu"] = "an abacus"
    path = write(tmp_path / "old.json", json.dumps(old))
    assert "an abacus" in cli(*ONE_ROW, "--against", path, status=2)
    assert "regression: mul cpu a few MiB" in cli(
        *ONE_ROW, "--against", path, "--any-hardware", status=1
    )


@pytest.mark.compiles
def test_a_kernel_wrong_in_one_element_gets_no_figure(tmp_path):
    kernel = write(
        tmp_path / "kernel.py",
        """
        def mul(a, b):
            result = a * b
            result[123, 45] += 1
            return result
        """,
    )
    output = cli(*ONE_ROW, "--candidate", f"{kernel}:mul", "--json", tmp_path / "r.json", status=1)
    [timing] = read_result(tmp_path / "r.json").timings
    assert "wrong values: at [123, 45]" in output
    assert (timing.ratios, timing.gb_per_second) == ({}, None)


@pytest.mark.compiles
def test_large_rows_have_a_limit_and_can_be_compiled(tmp_path):
    row = ("--op", "cross", "--row", "N x 3, odd", "--dtype", "float32", "--device", "cpu")
    cli(
        "bench",
        *row,
        "--with",
        "compile",
        "--seconds",
        "0",
        "--json",
        tmp_path / "r.json",
        status=0,
    )
    [timing] = read_result(tmp_path / "r.json").timings
    assert set(timing.samples) == {"ported", "legacy", "builtin", "compile", "limit"}
    assert timing.share_of_limit > 0
