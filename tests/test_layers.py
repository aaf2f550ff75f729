"""The harness keeps the shape that docs/architecture.md gives it."""

import ast
import re

from atenport._ports.manifest.workspace import Workspace
from support import ROOT

PACKAGE = ROOT / "harness/atenport"


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "atenport" and name[1:])


def test_a_part_imports_only_those_listed_before_it():
    section = (ROOT / "docs/architecture.md").read_text().partition("| Part |")[2]
    cells = re.findall(r"(?m)^\| ([^|]*)\|", section.partition("\n\n")[0])
    order = re.findall(r"`(\w+)`", " ".join(cells))
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if not own.startswith("__"):
            allowed = order[: order.index(own) + 1]
            assert set(imported_parts(path)) <= set(allowed), path


def test_the_harness_names_no_bundled_op():
    ops = set(Workspace().ops) - {"add", "mul"}
    # These two hold what old extensions call, which TH's functions share their names with.
    paths = [p for p in PACKAGE.rglob("*.py") if not {"_scan", "_extension"} & set(p.parts)]
    for path in paths:
        nodes = ast.walk(ast.parse(path.read_text()))
        texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
        assert not texts & ops, path
