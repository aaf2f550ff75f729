"""Shards add up to the whole run, and result files are merged and rendered faithfully."""

import json
from xml.etree import ElementTree

import pytest

from atenport._base.errors import UsageError
from atenport._report.merge import merge, read_result
from support import GALLERY, cli, write

pytestmark = pytest.mark.slow

HOSTILE = '</failure>]]><a b="&amp;">[bold red]'
KERNELS = f"""
    def mul(a, b):
        return a * b

    def faulty(a, b):
        if not b.is_contiguous():
            raise ValueError({HOSTILE!r} + "\\x1b[2J\\x00\\ufffe\\udc80")
        return a * b
"""


def run(folder, kernel, shard, status):
    file = folder / f"{kernel}-{shard.replace('/', '-of-')}.json"
    candidate = f"{write(folder / 'kernels.py', KERNELS)}:{kernel}"
    options = ("--workspace", GALLERY, "--op", "mul", "--device", "cpu", "--dtype", "int8")
    files = ("--json", file, "--junit", file.with_suffix(".xml"))
    cli("parity", "--candidate", candidate, *options, "--shard", shard, *files, status=status)
    return file


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shards")


@pytest.fixture(scope="module")
def shards(folder):
    return [run(folder, "mul", f"{index}/3", 0) for index in (1, 2, 3)]


@pytest.fixture(scope="module")
def failing_shards(folder):
    return [run(folder, "faulty", f"{index}/2", 1) for index in (1, 2)]


def edited(source, target, edit):
    data = json.loads(source.read_text())
    edit(data)
    return write(target, json.dumps(data))


def test_shards_add_up_to_the_whole_run(folder, shards, tmp_path):
    [whole] = read_result(run(folder, "mul", "1/1", 0)).results
    output = cli("report", *reversed(shards), "--json", tmp_path / "merged.json", status=0)
    [merged] = read_result(tmp_path / "merged.json").results
    for field in ("cases", "verdict", "kinds", "not_run", "notes", "digest"):
        assert getattr(merged, field) == getattr(whole, field), field
    assert whole.digest and f"PASS: {whole.cases} cases" in output


def test_shards_can_be_merged_in_stages(shards, tmp_path):
    cli("report", *shards[:2], "--json", tmp_path / "most.json", status=3)
    assert merge([tmp_path / "most.json", shards[2]]).results == merge(shards).results


def test_a_missing_shard_is_no_pass(shards):
    output = cli("report", shards[0], shards[2], status=3)
    assert "Shard 2 of 3 is missing" in output and "PASS" not in output


def test_a_repeated_shard_is_refused(shards):
    assert "repeats shard 2" in cli("report", *shards, shards[1], status=2)


def test_an_interrupted_shard_is_no_pass(shards, tmp_path):
    def interrupt(data):
        data["interrupted"] = True
        data["results"][0].update(verdict="not-run", reason="interrupted")

    [row] = merge([*shards[:2], edited(shards[2], tmp_path / "3.json", interrupt)]).results
    assert (row.verdict, row.reason) == ("not-run", "interrupted")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda data: data["arguments"].update(seed=1), "its seed is 1"),
        (lambda data: data["arguments"].update(shard_count=4), "its shard_count is 4"),
        (lambda data: data["arguments"].update(candidate="/kernels.py:other"), "another candidate"),
        (lambda data: data["results"][0].update(sources="other"), "other sources"),
    ],
)
def test_a_shard_of_another_run_is_refused(edit, message, shards, tmp_path):
    with pytest.raises(UsageError, match=message):
        merge([*shards[:2], edited(shards[2], tmp_path / "3.json", edit)])


def test_one_cause_in_two_shards_is_one_finding(failing_shards):
    parts = [finding for shard in failing_shards for finding in read_result(shard).findings]
    [finding] = merge(failing_shards).findings
    assert finding.cases == sum(part.cases for part in parts)
    cli("report", failing_shards[0], status=1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: "[]", "is not an atenport-result/1 or"),
        (lambda text: text.replace("result/1", "result/2"), "Upgrade"),
        (lambda text: text.replace('"pass"', '"fine"'), "damaged"),
        (lambda text: text.replace('"pass"', '"fail"'), "damaged"),
        (lambda text: text.replace('"environment"', '"other"'), "environment"),
        (lambda text: text.replace('"shard_count": 3', '"shard_count": 0'), "damaged"),
        (lambda text: text.replace('"shard_count": 3', f'"shard_count": {10**15}'), "damaged"),
    ],
)
def test_a_damaged_file_gets_a_clear_error(damage, message, shards, tmp_path):
    file = write(tmp_path / "damaged.json", damage(shards[0].read_text()))
    with pytest.raises(UsageError, match=message) as caught:
        merge([file])
    assert str(file) in str(caught.value)


def test_a_result_file_is_strict_json(failing_shards):
    data = json.loads(failing_shards[0].read_bytes(), parse_constant=pytest.fail)
    assert {"format", "environment", "results"} <= set(data)
    assert {"op", "device", "cases", "verdict"} <= set(data["results"][0])


def test_junit_counts_its_tests_and_keeps_hostile_text_as_text(failing_shards):
    root = ElementTree.parse(failing_shards[0].with_suffix(".xml")).getroot()
    tags = {"testsuites", "testsuite", "testcase", "failure", "skipped"}
    assert {element.tag for element in root.iter()} == tags
    for element in (root, *root):
        assert int(element.get("tests")) == len(element.findall(".//testcase"))
        assert (element.get("failures"), element.get("errors")) == ("1", "0")
    assert set(root.attrib) <= {"name", "time", "tests", "failures", "errors"}  # As junit-10.xsd.
    assert rf"{HOSTILE}\x1b[2J\x00" in root.find(".//failure").text


def test_the_terminal_keeps_hostile_text_as_text(failing_shards):
    output = cli("report", *failing_shards, status=1)
    assert HOSTILE in output and "\x1b" not in output


def test_junit_shows_planned_work_that_did_not_run_as_an_error(shards, tmp_path):
    cli("report", shards[0], "--junit", tmp_path / "junit.xml", status=3)
    [test] = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert "missing" in test.find("error").get("message")
