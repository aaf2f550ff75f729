"""The harness keeps the shape that docs/architecture.md gives it."""

import ast
import re
from collections import Counter

from atenport._ports.manifest.workspace import Workspace
from support import ROOT

PACKAGE = ROOT / "harness/atenport"
ORDER = "_base _toolchain _engine _report _kernels _ports _migration _container _cli".split()  # noqa: SIM905
DOORS = {"_kernels", "_ports", "_migration"}
MODULES = {path: ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}


def imported_parts(module):
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "atenport" and name[1:])


def test_the_package_has_the_folders_that_the_docs_list():
    listed = re.findall(r"(?m)^\| `(_\w+)` \|", (ROOT / "docs/architecture.md").read_text())
    found = {path.relative_to(PACKAGE).parts[0] for path in MODULES}
    assert listed == ORDER
    assert found - set(ORDER) == {"__init__.py", "__main__.py", "ops.py", "spec.py", "testing.py"}


def test_imports_run_down_the_list_and_no_door_imports_another():
    for path, module in MODULES.items():
        if (own := path.relative_to(PACKAGE).parts[0]) in ORDER:
            allowed = set(ORDER[: ORDER.index(own) + 1])
            if own in DOORS:
                allowed -= DOORS - {own}
            if own == "_ports":
                allowed |= {"_kernels", "spec"}
            assert set(imported_parts(module)) <= allowed, path


def test_no_two_classes_share_a_name():
    nodes = (node for module in MODULES.values() for node in module.body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_the_harness_names_no_bundled_op():
    ops = set(Workspace().ops) - {"add", "mul"}
    for path, module in MODULES.items():
        # Two of these hold what old extensions call, which TH's functions share their names with.
        # The third holds what a reference may call of ATen's.
        if not {"scan", "extension", "operations.py"} & set(path.parts):
            texts = {node.value for node in ast.walk(module) if isinstance(node, ast.Constant)}
            assert not texts & ops, path
