"""`atenport report` and the report folder: what is written where, and the Markdown."""

import os
import re
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

import made_up
from atenport._base.errors import UsageError
from atenport._engine.picture import picture_of_memory, picture_of_tensor
from atenport._engine.results import Declared, Tally
from atenport._report.junit import junit
from atenport._report.markdown import markdown
from atenport._report.merge import merge, read_result
from atenport._report.page.grid import grids
from made_up import ESCAPED, HOSTILE, absent, finding, result, row, stored, timing
from support import GALLERY, ROOT, cli, python, write


class Rendered(HTMLParser):
    """What a reader sees of some Markdown."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.rows, self._in_cell = set(), "", [], False
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data


@pytest.fixture
def parity_and_bench(tmp_path):
    declared = Declared(name="n", kind="legacy-bug", party="legacy", reason="It wraps.", cases=3)
    rows = [row("add", differences=[declared]), absent("add")]
    brief = timing("add", rounds=5, ported=5, legacy=5, builtin=5)
    timings = [
        timing("add", ported=1, legacy=2, builtin=0.5, limit=0.9),
        timing("add", name="odd", ported=1, legacy=8, builtin=2),
        timing("add", "cuda", ported=1, legacy=3, builtin=1),
    ]
    bench = result([row("add"), row("add", "cuda")], timings, cpu="another CPU", command="bench")
    return stored(result(rows, [brief]), tmp_path / "p.json"), stored(bench, tmp_path / "b.json")


def test_markdown_has_before_and_after_from_bench_and_verdicts_from_parity(parity_and_bench):
    table = parity_and_bench[0].with_name("table.md")
    cli("report", *reversed(parity_and_bench), "--markdown", table, status=0)
    shown = Rendered(table.read_text())
    cpu, cuda = (dict(zip(shown.rows[0], cells, strict=True)) for cells in shown.rows[1:3])
    assert cpu == {
        "Op": "add",
        "Device": "cpu",
        "Parity": "pass, 10 cases",
        "Benchmark": "square, out, float32",
        "Before (legacy)": "2.00 ms",
        "After (ported)": "1.00 ms",
        "Speed-up": "2.00x [2.00, 2.00] faster",
        "Built-in": "500 µs",
        "vs built-in": "0.50x [0.50, 0.50] slower",
        "Mean vs legacy": "4.00x",
        "Mean vs built-in": "1.00x",
    }
    assert cuda["Parity"] == "NOT RUN"  # Timing it is no check.
    assert shown.text.startswith("PASS: 10 cases. 1 of 2 rows was NOT RUN.")
    assert ["n", "add", "It wraps.", "3"] in shown.rows
    assert re.search("parity .* a CPU .*\nbench .* another CPU", shown.text)


def test_markdown_claims_no_more_than_one_file_shows(parity_and_bench):
    parity, bench = (Rendered(markdown(merge([path]))) for path in parity_and_bench)
    assert parity.rows[1][6] == "about 1.0x" and "add on cuda: no GPU is visible" in parity.text
    assert bench.rows[1][2] == "not checked"


def test_a_merged_file_can_be_merged_again(parity_and_bench, tmp_path):
    once = merge(parity_and_bench)
    assert merge([stored(once, tmp_path / "merged.json")]) == once


def test_timings_of_other_sources_are_refused(parity_and_bench):
    bench = read_result(parity_and_bench[1])
    bench.results[0].sources = "edited"
    with pytest.raises(UsageError, match="other sources of add on cpu"):
        merge([parity_and_bench[0], stored(bench, parity_and_bench[1])])


def test_a_wrong_benchmark_fails_a_row_that_parity_passed(parity_and_bench):
    bench = result([row("add", findings=[finding("wrong")])], command="bench")
    assert merge([parity_and_bench[0], stored(bench, parity_and_bench[1])]).exit_status == 1


def test_markdown_fits_a_pull_request_whatever_the_run():
    ops = [f"op{number}" for number in range(24)]
    timings = [timing(op, ported=1, legacy=2, builtin=3) for op in ops] * 40
    rows = [row(op, findings=[finding("long " * 1000)] * 50) for op in ops]
    text = markdown(result(rows, timings, command="bench"))
    assert len(text) < 65_536 and "and 1180 more" in text
    assert "960 benchmark rows on cpu: too long" in text


@pytest.mark.parametrize(
    "words", [HOSTILE, "# a", "- a", "1. a", "> a", "---", "__a__", "a\n\n| b |\n# c", "@a #1 :b:"]
)
def test_markdown_keeps_text_as_text(words):
    plain, shown = (Rendered(markdown(made_up.hostile(text))) for text in ("WORDS", words))
    assert shown.tags - {"code"} == plain.tags - {"code"}
    assert list(map(len, shown.rows)) == list(map(len, plain.rows))
    assert shown.rows[1][0] == words.replace("\n", r"\n")
    assert shown.text.count(shown.rows[1][0]) >= plain.text.count("WORDS") - 4  # Some are cut.


def test_markdown_mentions_nobody():
    assert "<code>@team</code>" in markdown(result([row("@team")]))


def test_no_control_character_reaches_a_file_or_the_terminal(tmp_path):
    folder = tmp_path / os.fsdecode(b"\xff")  # Its name has a lone surrogate.
    files = {f"--{kind}": folder / kind for kind in ("html", "markdown", "junit")}
    options = [word for pair in files.items() for word in pair]
    output = cli("report", stored(made_up.hostile(), folder / "r.json"), *options, status=1)
    for text in (output, *(file.read_bytes().decode() for file in files.values())):
        assert not re.search("[\x00-\x08\x0b-\x1f\u202e]", text) and "u202e" in text
    assert f"{HOSTILE}{ESCAPED} on cpu: " in output and r"\udcff/r.json" in output
    messages = [each.get("message") for each in ElementTree.parse(files["--junit"]).iter("failure")]
    assert messages[1:] == [HOSTILE + ESCAPED]  # The comparison's.


def test_junit_counts_a_row_of_bench_as_a_test():
    bench = result([row("add", kinds={})], command="bench")
    assert ElementTree.fromstring(junit(bench, Path("r.json"))).get("tests") == "1"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "is cut short"),
        (lambda text: '{"format": "atenport-scan/1"}', "is not an atenport-result/1 or"),
        (lambda text: text.replace("result/1", "result/2"), "Upgrade it"),
        (lambda text: text.replace('"value": 2.0', '"value": 0'), "is damaged"),
        (lambda text: text.replace('".x"', '".x", "."'), "is damaged"),
    ],
)
def test_a_bad_file_gets_one_line_and_no_page(damage, message, tmp_path):
    file = stored(made_up.hostile("words"), tmp_path / "r.json")
    write(file, damage(file.read_text()))
    [line] = cli("report", file, "--html", tmp_path / "r.html", status=2).splitlines()
    assert message in line and str(file) in line and not (tmp_path / "r.html").exists()


@pytest.mark.parametrize("named", [".", "report.html"])
def test_a_folder_or_a_page_points_to_its_result_file(named, tmp_path):
    meant = stored(made_up.hostile("words"), tmp_path / "result.json")
    write(tmp_path / "report.html", "<!doctype html>")
    assert f"Did you mean {meant}?" in cli("report", tmp_path / named, status=2)


def test_a_page_never_replaces_a_result(parity_and_bench):
    file = parity_and_bench[0]
    assert "named twice" in cli("report", file, "--html", file.name, cwd=file.parent, status=2)
    assert read_result(file).results


def test_a_folder_that_cannot_be_made_does_not_lose_the_result(parity_and_bench):
    output = cli("report", *parity_and_bench, "--json", parity_and_bench[0] / "r.json", status=2)
    assert "Cannot write" in output
    assert read_result(Path(re.search("Result file: (.*)", output)[1])).timings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("session", "kernel", "options", "verdict"),
    [
        ("parity", "faulty.py:gives_0_dim_a_dim", ("--dtype", "int8"), "FAIL"),
        ("bench", "right.py:mul", ("--dtype", "int8", "--row", "tiny", "--seconds", 0), "PASS"),
    ],
)
def test_nox_leaves_a_report_and_says_where(session, kernel, options, verdict, tmp_path):
    for name in ("noxfile.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    candidate = ("--op", "mul", "--device", "cpu", "--candidate", GALLERY / kernel)
    output = python(
        *("-m", "nox", "--no-venv", "-s", session, "--", *candidate, *options),
        cwd=tmp_path,
        env={"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        status=int(verdict == "FAIL"),
    ).stdout
    folder = Path(re.search("^Report folder: (.*)$", output, re.M)[1])
    assert folder.parent == tmp_path / "reports"
    assert "/reports/" in (ROOT / ".gitignore").read_text().split()
    assert read_result(folder / "result.json").arguments.command == session
    assert f"<title>{verdict}: " in (folder / "report.html").read_text()
    assert (folder / "report.md").read_text().startswith(f"**{verdict}:**")


def test_a_picture_of_a_large_tensor_loses_no_wrong_element():
    wrong = np.zeros((2, 500, 1000), bool)
    wrong[0, :84], wrong[1, 499, 999] = True, True
    picture = picture_of_tensor("out", wrong)
    assert picture.step == (42, 21)
    assert picture.rows == ("x" * 48,) * 2 + ("." * 48,) * 21 + ("." * 47 + "+",)
    assert picture_of_tensor("out", np.array(True)).rows == ("x",)


def test_a_picture_of_memory_keeps_to_the_storage_and_the_stray_writes():
    places = np.arange(-100, 100)
    picture = picture_of_memory("out", places == 4, np.isin(places, (0, 2)), -100)
    assert (picture.origin, picture.rows) == ((-2,), ("__._._x__",))


def test_a_form_that_a_candidate_lacks_leaves_its_cells_green():
    kinds = {"formula": Tally(5, not_covered=2), "aliasing": Tally(not_covered=3)}
    grid, _ = grids(result([row("add", kinds=kinds | {"tails": Tally(1, not_run=1)})]))
    assert [cell.state for cell in grid.rows[0][1]] == ["pass", "no-case", "partly-run"]
