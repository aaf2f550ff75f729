"""Fills the templates. Only the first findings are plain HTML, so that any number opens at once.

The others are rendered all the same, but lie in compressed batches that page.js unpacks on demand.
"""

import base64
import gzip
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup

from atenport._base.names import party_name
from atenport._base.text import counted, printable
from atenport._engine.results import Finding, Row
from atenport._report import differences, speed, text
from atenport._report.coverage import coverage_lines
from atenport._report.model import Result
from atenport._report.page import charts
from atenport._report.page.drawing import drawing
from atenport._report.page.grid import grids

_TEMPLATES = Path(__file__).with_name("templates")
_BATCH = 25
_UNPACKED = 50
_UNFOLDED = 5


@dataclass(frozen=True)
class _Batch:
    op: str
    count: int
    html: Markup | None = None
    packed: str = ""


def page(result: Result, result_file: Path) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"counted": counted, "party_name": party_name}
    templates.globals |= {"text": text, "speed": speed, "charts": charts, "drawing": drawing}
    templates.tests["brief"] = speed.is_brief
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("page.css", "page.js"))
    return templates.get_template("page.html.jinja").render(
        result=result,
        grids=grids(result),
        coverage=coverage_lines(result),
        batches=_batches(templates.get_template("findings.html.jinja"), result, result_file),
        differences=differences.by_heading(result),
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _printable(value: object) -> object:
    return printable(value) if type(value) is str else value


def _batches(template: jinja2.Template, result: Result, result_file: Path) -> Iterator[_Batch]:
    before = 0
    for row, findings in _slices(result):
        html = template.render(
            row=row,
            findings=findings,
            unfolded=_UNFOLDED - before,
            result_file=result_file,
            is_migration=result.arguments.is_migration,
        )
        if before < _UNPACKED:
            yield _Batch(row.op, len(findings), html=Markup(html))
        else:
            packed = base64.b64encode(gzip.compress(html.encode(), mtime=0))
            yield _Batch(row.op, len(findings), packed=packed.decode())
        before += len(findings)


def _slices(result: Result) -> Iterator[tuple[Row, list[Finding]]]:
    for row in result.results:
        for start in range(0, len(row.findings), _BATCH):
            yield row, row.findings[start : start + _BATCH]
