"""Tuning and compiles are kept short, with stand-ins for Triton's classes."""

import sys
from types import SimpleNamespace

import pytest
import torch
from kernel_support import check

from atenport._kernels.tuning import skip_tuning
from support import GALLERY


@pytest.fixture(params=["Triton's own", "a library's"])
def tuner(request, monkeypatch):
    class Autotuner:
        arg_names, configs, tunings = ["size"], [64, 32, 16], 0

        def prune_configs(self, kwargs):
            return [block for block in self.configs if block <= self.nargs["size"]]

        def run(self, size, most=64):
            if len(self.configs) > 1:
                self.tunings += 1
            self.best_config = min(self.configs)
            if self.best_config > most:
                raise MemoryError
            return self.best_config

    class Derived(Autotuner):
        run = Autotuner.run

    module = SimpleNamespace(Autotuner=Autotuner)
    monkeypatch.setitem(sys.modules, "triton.runtime.autotuner", module)
    skip_tuning(True)
    return Autotuner() if request.param == "Triton's own" else Derived()


def test_the_first_config_that_is_not_pruned_is_taken(tuner):
    assert [tuner.run(100), tuner.run(40), tuner.tunings] == [64, 32, 0]
    skip_tuning(False)
    assert [tuner.run(100), tuner.tunings] == [16, 1]


def test_a_config_that_does_not_fit_costs_one_tuning(tuner):
    assert [tuner.run(100, most=16), tuner.run(200, most=16), tuner.tunings] == [16, 16, 1]


def check_doubling():
    kernel, options = f"{GALLERY}/mock_triton.py:doubled_until_tuned", {"findings": 1}
    return check(lambda x: 2 * x, kernel, examples=[torch.randn(8)], **options)


@pytest.mark.slow
def test_the_config_that_tuning_chooses_is_checked_too():
    _, row = check_doubling()
    assert [kind for kind, tally in row.kinds.items() if tally.failed] == ["tuned"]
    assert row.findings[0].confirmed


@pytest.mark.slow
def test_only_an_example_is_compiled_once_the_time_is_up(monkeypatch):
    monkeypatch.setattr("atenport._kernels.tester._pace", lambda *_: -60)
    report, row = check_doubling()
    assert report.passed and row.kinds["magnitudes"].passed and not row.kinds["tails"].passed > 1
    for what in ("Triton had yet to compile", "the autotuner would choose"):
        assert any(what in reason for reason in report.not_run)


@pytest.mark.slow
def test_a_late_run_ends_at_its_first_finding(monkeypatch):
    monkeypatch.setattr("atenport._kernels.tester._pace", lambda *_: 0)
    report, row = check(torch.abs, lambda x: x.abs().clamp(max=99), examples=[torch.randn(8)])
    assert row.findings and "input-layout" not in row.kinds
    assert "once there was a finding to mend" in str(report)
