"""docs/getting-started.md works as written, in an empty folder."""

import re

import pytest

from atenport._ports.manifest.workspace import Workspace
from manual import follow
from support import ROOT


@pytest.mark.compiles
def test_the_page_works_as_written(tmp_path):
    *_, (_, last) = follow("getting-started.md", tmp_path)
    assert re.search(r"triu +cpu +\d+ +pass", last), last
    assert "candidate gives wrong values" in (tmp_path / "checked/report.html").read_text()


def test_the_page_names_every_bundled_op():
    table = (ROOT / "docs/getting-started.md").read_text().partition("| Idiom |")[2]
    assert set(Workspace().ops) <= set(re.findall(r"\w+", table.partition("\n\n")[0]))


def test_links_in_the_manual_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, f"{page.name} links to {path}#{anchor}"
