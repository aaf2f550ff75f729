"""The C++ in the strings of a file that calls load_inline, read as a small tree of its own."""

import ast
import re
from collections.abc import Callable, Collection
from pathlib import Path

from atenport._migration.scan.project import Project
from atenport._migration.scan.python.file import PythonFile
from atenport._migration.scan.source import Source
from atenport._migration.scan.tree import Tree

_LITERAL = re.compile(r"([rR]?)(\"\"\"|''')(.*)\2", re.DOTALL)
_LOOKS_LIKE_CPP = re.compile(r"\)\s*[{;]")
_IMPLIED = "#include <torch/extension.h>\n"  # load_inline puts it in front.
Examine = Callable[[Tree, Collection[str]], Project]


def rewrite_inline_sources(file: PythonFile, examine: Examine) -> None:
    """Edits are carried over unless they need a helper, which no string could include."""
    if not file.calls("load_inline"):
        return
    starts: dict[str, int] = {}
    texts: dict[str, bytes] = {}
    for node in file.nodes(ast.Constant):
        literal = _LITERAL.fullmatch(file.source(node)) if isinstance(node.value, str) else None
        is_prose = isinstance(file.parents[node], ast.Expr)
        if literal and not is_prose and _LOOKS_LIKE_CPP.search(literal[3]):
            name = f"{node.lineno}.cu" if "<<<" in literal[3] else f"{node.lineno}.cpp"
            starts[name] = file.start(node) + literal.start(3) - len(_IMPLIED)
            texts[name] = (_IMPLIED + literal[3]).encode()
    project = examine(Tree(Path(), texts), file.enabled)
    can_edit = all(change.old_path for change in project.changes())
    for source in project.sources:
        _carry_over(source, file, starts[source.path], can_edit)


def _carry_over(source: Source, file: PythonFile, start: int, can_edit: bool) -> None:
    for offset, rule, subject, why, is_automatic in source.found:
        if rule == "unparsed":  # Strings may be pieces that are joined later.
            continue
        if is_automatic and can_edit:
            file.mends(rule, start + offset, subject)
        else:
            why = "a string can include no helper; move it to a file" if is_automatic else why
            file.leaves(rule, start + offset, subject, why if isinstance(why, str) else why.text)
    for first, last, text in source.all_edits if can_edit else ():
        file.edit(start + max(first, len(_IMPLIED)), start + max(last, len(_IMPLIED)), text)
