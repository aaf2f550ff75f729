"""Files that an earlier release stored still open. Only paths and the system's name were changed.

The empty sources in the workspace's ported/common stand in for the bundled ones.
"""

import ast
import hashlib
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

from atenport._cli.main import app
from atenport._engine.cases import values
from atenport._ports.generators.saved import saved_cases
from atenport._ports.manifest.workspace import Workspace
from support import ROOT, cli, python, write

FAILING, CASE = "results/failing.json", "workspace/ported/scale/regressions/scale-b53bbdb7ac.json"
WRONG = "expected 0.0, got 2.840418577194214"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/stored", tmp_path / "stored"))
    monkeypatch.setenv("ATENPORT_CACHE", str(tmp_path / "cache"))


def run(*arguments, status):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def rendered(*files, status):
    """The terminal's text, the page and the Markdown; and the JUnit file's root."""
    options = "--html=page", "--markdown=markdown", "--junit=junit"
    shown = run("report", *files, *options, status=status)
    texts = shown, Path("page").read_text(), Path("markdown").read_text()
    return texts, ElementTree.parse("junit").getroot()


def stored_script():
    return json.loads(Path(FAILING).read_text())["results"][0]["findings"][0]["script"]


def test_a_manifest_opens():
    op = Workspace("workspace").op("scale")
    forms = {name: (each.form, each.parameters[1].default) for name, each in op.schemas.items()}
    assert forms == {"scale": ("functional", "2"), "scale_": ("in-place", "2")}
    assert op.dtypes == ("float32",)
    assert [(row.shape, row.args) for row in op.benchmarks] == [((64, 64), {"factor": "3"})]


def test_a_failing_result_is_rendered_with_its_finding():
    texts, junit = rendered(FAILING, status=1)
    [failure] = junit.iter("failure")
    for text in (*texts, failure.text):
        assert f"{WRONG} (1 of 1001 wrong)" in text
    assert stored_script().strip() in failure.text


def test_a_pass_that_lacked_a_form_is_still_a_pass():
    texts, junit = rendered("results/lacks-a-form.json", status=0)
    assert "PASS: 497 cases" in texts[0]
    assert all("the candidate has no in-place form" in text for text in texts)
    assert (junit.get("failures"), junit.get("errors"), junit[0].get("skipped")) == ("0", "0", "1")


@pytest.mark.parametrize("parity", [[], ["results/lacks-a-form.json"]], ids=["alone", "merged"])
def test_timings_are_rendered(parity):
    texts, _ = rendered(*parity, "results/bench.json", status=0)
    assert all("113 µs" in text for text in texts)


def test_a_case_has_the_values_that_it_had():
    """The case holds only a seed, and the script of its finding lists what that gave."""
    listed = re.search(r"(?s)self = view\(.*?(\[.*?\])\)", stored_script())
    [case] = saved_cases(Workspace("workspace").op("scale"))
    assert not case.storage("self").values
    assert np.array_equal(
        values.table(case.storage("self")), np.float32(ast.literal_eval(listed[1]))
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [[FAILING], [CASE, "--device=cpu", "--candidate=workspace/kernels.py:skips_a_far_element"]],
    ids=["result", "case"],
)
def test_replay_meets_the_same_element(arguments):
    assert f"at [1000] {WRONG}: error 2.84, bound" in cli("replay", *arguments, status=1)


@pytest.mark.slow
def test_a_findings_script_still_shows_it():
    script = write(Path("finding.py"), run("replay", FAILING, "--script", status=0))
    assert "AssertionError: (2.840418577194214, 0.0)" in python(script, status=1).stdout


def test_status_finds_the_last_parity_and_timing(tmp_path, monkeypatch):
    workspace, folder = Path("workspace").resolve(), tmp_path / "cache/status"
    folder.mkdir(parents=True)
    for kind in ("last-parity", "last-timing"):  # Under the name that the release gave each.
        key = f"atenport-{kind}/1\0{workspace}\0scale\0cpu\0ported".encode()
        shutil.copy(f"status/{kind}.json", folder / f"{hashlib.sha256(key).hexdigest()[:24]}.json")
    # A source that has since joined the bundled ones would rightly make both stale.
    monkeypatch.setattr("atenport._ports.libraries.BUNDLED", workspace)
    shown = run("status", "--workspace=workspace", status=0)
    assert "pass: 951 cases, torch 2.13.0+cpu" in shown
    assert "124 µs (square, functional, float32)" in shown
