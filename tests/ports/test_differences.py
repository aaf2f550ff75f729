"""A declared difference excuses legacy or the built-in, only where it says, while it occurs."""

import shutil
from dataclasses import replace
from typing import get_args

import pytest
import yaml

import atenport
from atenport._base.errors import UsageError
from atenport._engine.problems import Observation, Problem
from atenport._engine.symptoms import Symptom
from atenport._ports.generators.levels import default_cases
from atenport._ports.judge import Judge
from atenport._ports.manifest.model import Difference
from atenport._ports.manifest.workspace import Workspace
from support import GALLERY, ROOT, check

DECLARED = {
    "name": "batches",
    "kind": "intended-change",
    "reason": "TH takes matrices only.",
    "ported": ("returns",),
    "legacy": ("refuses",),
    "when": ("batched",),
}


def copy_with(folder, source, family, edit):
    """Builds are cached by content, so the copy compiles nothing new."""
    for side in ("legacy", "ported"):
        if (source / side / family).exists():
            shutil.copytree(source / side / family, folder / side / family)
    path = folder / "ported" / family / "op.yaml"
    manifest = yaml.load(path.read_text(), yaml.BaseLoader)
    manifest["differences"] = edit(manifest.get("differences") or [])
    path.write_text(yaml.safe_dump(manifest))
    return folder


@pytest.mark.compiles
def test_undeclared_differences_fail_until_the_printed_blocks_are_added(tmp_path):
    workspace = copy_with(tmp_path / "bare", ROOT, "triangular", lambda _: [])
    report, row = check("triu", dtypes=["float32"], workspace=workspace)
    assert row.verdict == "fail" and "op.yaml does not declare it" in str(report)
    assert ("legacy", "refuses", ["batched"]) in [
        (f.party, f.symptom, f.traits) for f in row.findings
    ]
    assert "ported" not in {finding.party for finding in row.findings}

    blocks = yaml.load("\n".join(f.declaration for f in row.findings), yaml.BaseLoader)
    assert len(blocks) == len(row.findings) and all(block["when"] for block in blocks)
    workspace = copy_with(tmp_path / "declared", ROOT, "triangular", lambda _: blocks)
    report, _ = check("triu", dtypes=["float32"], workspace=workspace)
    assert report.passed, str(report)


@pytest.mark.compiles
def test_a_difference_that_no_longer_occurs_fails(tmp_path):
    stale = DECLARED | {"name": "long gone", "legacy": ["flood"]}
    workspace = copy_with(tmp_path, ROOT, "triangular", lambda others: [*others, stale])
    report, row = check("triu", workspace=workspace)
    assert [f.title for f in row.findings] == [
        "the declared difference 'long gone' no longer occurs"
    ], str(report)
    assert row.verdict == "fail" and any(declared.cases for declared in row.differences)


@pytest.mark.compiles
def test_another_seed_calls_no_difference_stale(tmp_path):
    stale = DECLARED | {"name": "rare", "legacy": ["flood"]}
    workspace = copy_with(tmp_path, ROOT, "triangular", lambda others: [*others, stale])
    report = atenport.check("triu", device="cpu", seed=1, workspace=workspace)
    assert report.passed, str(report)


@pytest.mark.compiles
def test_no_declaration_excuses_the_port(tmp_path):
    everything = {"kind": "undefined", "reason": "Anything goes.", "ported": ["returns", "raises"]}
    differences = [
        everything | {"name": party, party: get_args(Symptom)} for party in ("legacy", "builtin")
    ]
    workspace = copy_with(tmp_path, GALLERY, "broken", lambda _: differences)
    _, row = check("triu", dtypes=["int8"], workspace=workspace)
    assert {(f.party, f.symptom) for f in row.findings} == {("ported", "wrong-values")}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ported": ["wrong-values"]}, "ported: .* there are: raises, returns"),
        ({"legacy": []}, "either `legacy` or `builtin`"),
        ({"reason": ""}, "reason"),
        ({"ops": ["trio"]}, "unknown op 'trio'"),
        ({"when": ["batchd"]}, "unknown trait 'batchd'"),
    ],
)
def test_a_bad_declaration_is_refused(change, cause, tmp_path):
    copy_with(tmp_path, GALLERY, "broken", lambda _: [DECLARED | change])
    with pytest.raises(UsageError, match=cause):
        Judge(Workspace(tmp_path).op("triu"), "cpu", "ported", "2.13")


@pytest.mark.parametrize(
    ("change", "excused"),
    [
        ({}, True),
        ({"devices": ("cpu",), "forms": ("functional",), "dtypes": ("float32",)}, True),
        ({"legacy": ("crash",)}, False),
        ({"legacy": (), "builtin": ("refuses",)}, False),
        ({"ported": ("raises",)}, False),
        ({"devices": ("cuda",)}, False),
        ({"forms": ("out",)}, False),
        ({"dtypes": ("int64",)}, False),
        ({"when": ("batched", "empty")}, False),
        ({"unless": ("batched",)}, False),
        ({"torch": ("2.11",)}, False),
    ],
)
def test_a_declaration_covers_only_what_it_says(change, excused):
    op = replace(Workspace().op("triu"), differences=(Difference(**DECLARED | change),))
    every = default_cases(op, "cpu", ["float32"], 0)
    case = next(c for c in every if c.overload == "triu" and len(c.tensors["self"].shape) == 3)
    seen = {
        "ported": Observation("returns"),
        "legacy": Observation("raises", (Problem("refuses", "not a matrix"),)),
    }
    judgement = Judge(op, "cpu", "ported", "2.13").judge(case, seen)
    assert (bool(judgement.declared), bool(judgement.failures)) == (excused, not excused)
