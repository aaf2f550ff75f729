"""What counts as a pass for `switch` and `status`, and how the manifest is edited."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from msgspec import convert

from atenport._base.errors import UsageError
from atenport._engine.results import Row, Timing
from atenport._ports.manifest.dispatch import with_dispatch
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.status.records import record
from atenport._ports.status.sources import sources_hash
from atenport._ports.status.standing import Standing
from atenport._ports.status.switch import NotProven, switch
from atenport._report.model import Arguments, Environment, Result
from support import ROOT, cli, edit, python

MANIFEST = "ported/triangular/op.yaml"


@pytest.fixture
def space(tmp_path, monkeypatch):
    """triu and tril, with every device on legacy."""
    monkeypatch.setenv("ATENPORT_CACHE", str(tmp_path / "cache"))
    root = tmp_path / "my ports"
    for side in ("legacy", "ported"):
        shutil.copytree(ROOT / side / "triangular", root / side / "triangular")
    edit(root / MANIFEST, "{cpu: ported, cuda: ported}", "{cpu: legacy, cuda: legacy}")
    return root


def ran(space, verdict="pass", op="triu", device="cpu", cases=7, days_ago=0, **arguments):
    """Records a run's result without the run. The guide's test has real ones."""
    arguments = Arguments(workspace=str(space), **arguments)
    sources = sources_hash(Workspace(space).op(op), device, arguments.implementation)
    facts = dict.fromkeys(("atenport", "python", "system", "cpu", "cpu_capability"), "")
    facts |= {"torch": "2.13.0", "cuda": None, "threads": 1}
    environment = convert(facts | {"gpus": [], "compilers": [], "flags": []}, Environment)
    shown = {"name": "odd", "form": "out", "dtype": "float32", "size": "tiny", "shape": [1]}
    medians = {"ported": 0.002, "legacy": 0.005}
    timing = Timing(op=op, device=device, bytes=4, subject="ported", medians=medians, **shown)
    row = Row(op=op, device=device, cases=cases, verdict=verdict, sources=sources)
    result = Result(environment=environment, arguments=arguments, results=[row], timings=[timing])
    result.finished -= timedelta(days=days_ago)
    record(result)


def verdict(space, device="cpu"):
    return Standing(Workspace(space).op("triu"), device, "ported").verdict


def test_a_switch_and_its_rollback_change_one_word(space):
    manifest = space / MANIFEST
    manifest.chmod(0o640)
    before, files = manifest.read_text(), set(space.rglob("*"))
    ran(space)
    assert switch(space, "triu", "cpu", "ported") == "legacy"
    assert manifest.read_text() == before.replace("{cpu: legacy", "{cpu: ported", 1)
    assert verdict(space) == "pass"
    edit(space / "ported/triangular/triangular.cpp", "namespace atenport {", "no longer C++")
    assert switch(space, "triu", "cpu", "legacy") == "ported"
    assert manifest.read_text() == before and manifest.stat().st_mode & 0o777 == 0o640
    assert set(space.rglob("*")) == files


@pytest.mark.parametrize(
    "run",
    [
        {"verdict": "fail"},
        {"verdict": "not-run"},
        {"op": "tril"},
        {"device": "cuda"},
        {"dtypes": ["float32"]},
        {"shards": [1], "shard_count": 2},
        {"candidate": "torch:triu"},
        {"implementation": "triu_behaviour"},
        {"sanitize": True},
        {"command": "bench"},
        {"command": "replay"},
    ],
    ids=str,
)
def test_these_runs_are_no_pass(space, run):
    before = (space / MANIFEST).read_bytes()
    ran(space, **run)
    with pytest.raises(NotProven, match="atenport parity --op triu --device cpu --workspace '"):
        switch(space, "triu", "cpu", "ported")
    assert (space / MANIFEST).read_bytes() == before


def test_all_shards_together_are_a_pass(space):
    ran(space, shards=[1, 2], shard_count=2)
    assert verdict(space) == "pass"


def test_a_failure_stands_until_its_own_cases_pass(space):
    ran(space)
    ran(space, "fail", dtypes=["int8"], level="full", seed=3)
    ran(space)
    with pytest.raises(NotProven, match=r"(?s)fails parity.*--level full --seed 3 --budget 40"):
        switch(space, "triu", "cpu", "ported")
    ran(space, level="full", seed=3, cases=6)
    assert verdict(space) == "fail"
    ran(space, level="full", seed=3)
    assert verdict(space) == "pass"


def test_joining_old_shards_does_not_undo_a_later_failure(space):
    ran(space, "fail")
    ran(space, shards=[1, 2], shard_count=2, days_ago=1)
    assert verdict(space) == "fail"


def test_a_sanitizer_failure_is_lifted_only_by_the_sanitizer(space):
    ran(space, "fail", device="cuda", sanitize=True)
    ran(space, device="cuda")
    assert verdict(space, "cuda") == "fail"
    ran(space, device="cuda", sanitize=True)
    assert verdict(space, "cuda") == "none"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "old", "new", "cpu", "cuda"),
    [
        ("ported/triangular/triangular.h", "in_place", "inplace", "stale", "stale"),
        ("ported/triangular/triangular.cu", "kept", "held", "pass", "stale"),
        ("legacy/triangular/generic/THTensorTriangular.c", "split", "cut", "stale", "stale"),
        ("ported/triangular/spec.py", "SECTOR = 32", "SECTOR = 64", "stale", "stale"),
        (MANIFEST, "when: [batched]", "when: [empty]", "stale", "stale"),
        (MANIFEST, "[bool, uint8", "[uint8", "stale", "stale"),
        (MANIFEST, "format: 1", "format: 1  # A comment.", "pass", "pass"),
        ("ported/triangular/tour/2_tensor/triu.cpp", "split", "cut", "pass", "pass"),
    ],
)
def test_which_edits_make_a_pass_stale(space, path, old, new, cpu, cuda):
    ran(space)
    ran(space, device="cuda")
    edit(space / path, old, new)
    assert (verdict(space), verdict(space, "cuda")) == (cpu, cuda)


def test_a_damaged_record_is_no_pass(space, tmp_path):
    ran(space)
    for path in (tmp_path / "cache/status").glob("*.json"):
        path.write_bytes(path.read_bytes()[:40])
    assert verdict(space) == "none"


@pytest.mark.slow
def test_the_commands_say_where_each_op_stands(space):
    there = ("--workspace", space)
    ran(space)
    ran(space, "fail", op="tril")
    assert "fails parity" in cli("switch", "tril", "--device=cpu", "--to=ported", *there, status=1)
    assert "It has: legacy" in cli("switch", "triu", "--device=cpu", "--to=new", *there, status=2)
    cli("switch", "triu", "--device=cpu", "--to=ported", *there, status=0)
    shown = cli("status", *there, status=0)
    assert re.search(r"triu +cpu +ported +pass: 7 cases.*2.00 ms, legacy 5.00 ms \(odd", shown)
    assert re.search(r"triu +cuda +legacy +none +none", shown)
    assert re.search(r"tril +cpu +legacy +FAIL", shown)
    edit(space / "ported/triangular/triangular_cpu.cpp", "16384", "8192")
    assert re.search(r"triu +cpu +ported +stale.* stale", cli("status", *there, status=0))


def test_switches_at_once_all_take_effect(space):
    edit(space / MANIFEST, "{cpu: legacy, cuda: legacy}", "{cpu: ported, cuda: ported}")
    routes = [(op, device) for op in ("triu", "tril") for device in ("cpu", "cuda")]
    with ThreadPoolExecutor(len(routes)) as pool:
        list(pool.map(lambda route: switch(space, *route, "legacy"), routes))
    assert (space / MANIFEST).read_text().count("{cpu: legacy, cuda: legacy}") == 2


def test_a_failed_write_leaves_the_manifest_whole(space, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(28, os.strerror(28))

    ran(space)
    before = {path: path.read_bytes() for path in space.rglob("*") if path.is_file()}
    monkeypatch.setattr(type(space), "write_bytes", write_half)
    with pytest.raises(UsageError, match="No space left"):
        switch(space, "triu", "cpu", "ported")
    assert {path: path.read_bytes() for path in space.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("place", ["lib/site-packages/ports", "target/atenport/_workspace"])
def test_an_installed_package_is_never_edited(space, tmp_path, place):
    installed = shutil.copytree(space, tmp_path / place)
    ran(installed)
    with pytest.raises(UsageError, match="installed package"):
        switch(installed, "triu", "cpu", "ported")
    assert (installed / MANIFEST).read_bytes() == (space / MANIFEST).read_bytes()


# Op `a` goes to legacy on the CPU. Each pair is the text under `ops:`, before and after.
EDITS = {
    "block": (
        "  a:\n    dispatch:  # é\n      cuda: ported\n      cpu: ported  # cpu: ported\n",
        "  a:\n    dispatch:  # é\n      cuda: ported\n      cpu: legacy  # cpu: ported\n",
    ),
    "quoted": (
        """  "a": {dispatch: {'cpu': "ported"}}\n""",
        """  "a": {dispatch: {'cpu': "legacy"}}\n""",
    ),
    "folded": (
        "  a:\n    dispatch:\n      cpu: >-\n        ported\n    x: y\n",
        "  a:\n    dispatch:\n      cpu: >-\n        legacy\n    x: y\n",
    ),
    "no dispatch": (
        "  a:  # Mine.\n    # On x.\n    x: [y,\n        z]\n",
        "  a:  # Mine.\n    # On x.\n    x: [y,\n        z]\n    dispatch:\n      cpu: legacy\n",
    ),
    "no dispatch, flow": ("  a: {x: y}\n", "  a: {x: y, dispatch: {cpu: legacy}}\n"),
    "no device": (
        "  a:\n    dispatch:\n      cuda: ported\n",
        "  a:\n    dispatch:\n      cuda: ported\n      cpu: legacy\n",
    ),
    "wide and wrapped": (
        "    a:\n        x:\n        - [y,\n           z]\n        dispatch: {cpu: ported}\n",
        "    a:\n        x:\n        - [y,\n           z]\n        dispatch: {cpu: legacy}\n",
    ),
    "empty": ("  a:\n    dispatch: {}\n", "  a:\n    dispatch:\n      cpu: legacy\n"),
    "alias": (
        "  b: {dispatch: &d {cpu: ported, cuda: z}}\n  a: {dispatch: *d}\n",
        "  b: {dispatch: {cpu: ported, cuda: z}}\n  a: {dispatch: {cpu: legacy, cuda: z}}\n",
    ),
    "anchor": (
        "  a:\n    dispatch: &d {cpu: ported}  # One.\n  b:\n    dispatch: *d\n",
        "  a:\n    dispatch: {cpu: legacy}     # One.\n"
        "  b:\n    dispatch: {cpu: ported}     # One.\n",
    ),
    "anchored word": (
        "  a: {dispatch: {cpu: &p ported, cuda: *p}}\n",
        "  a: {dispatch: {cpu: legacy, cuda: &p ported}}\n",
    ),
    "aliased word": (
        "  a: {dispatch: {cuda: &p ported, cpu: *p}}\n",
        "  a: {dispatch: {cuda: &p ported, cpu: legacy}}\n",
    ),
}


@pytest.mark.parametrize("style", EDITS)
@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r\n"), ("\ufeff", "utf-16-le", "\r\n")],
    ids=["unix", "windows", "utf-16"],
)
def test_the_edit_keeps_the_way_that_the_manifest_is_written(style, mark, encoding, newline):
    before, after = (
        f"{mark}# Größe\nops:\n{text}".replace("\n", newline).encode(encoding)
        for text in EDITS[style]
    )
    assert with_dispatch(before, "a", "cpu", "legacy") == after


def test_an_edit_that_would_reach_another_op_is_refused():
    with pytest.raises(ValueError, match="other keys"):
        with_dispatch(b"ops: {a: {&k dispatch: {cpu: z}}, b: {*k : {cpu: z}}}", "b", "cpu", "y")


@pytest.mark.compiles
def test_a_rollback_loads_even_if_the_port_no_longer_compiles(tmp_path):
    for side in ("legacy", "ported"):
        shutil.copytree(ROOT / side / "triangular", tmp_path / side / "triangular")
    (tmp_path / "ported/triangular/triangular_cpu.cpp").write_text("#error half rewritten\n")
    script = (
        f"import atenport, torch; atenport.load({str(tmp_path)!r}); "
        "print(torch.ops.atenport.triu(torch.ones(2, 2)).tolist())"
    )
    assert "half rewritten" in python("-c", script, status=1).stdout

    edit(tmp_path / MANIFEST, "{cpu: ported, cuda: ported}", "{cpu: legacy, cuda: legacy}")
    output = python("-c", script, status=0).stdout
    assert "Leaving out ported" in output and "half rewritten" in output
    assert "[[1.0, 1.0], [0.0, 1.0]]" in output
