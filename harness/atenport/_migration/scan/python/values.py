"""Follows a tensor back through variables, views and copies, to what set its dtype."""

import ast
import re
from collections import defaultdict

from atenport._migration.scan.python.file import PythonFile

# These give a view or a copy, of the same dtype unless they are given one.
_KEEPS_DTYPE = re.compile(
    r"(?:un)?squeeze_?|(?:view|expand|reshape)(?:_as)?|contiguous|clone|detach|cuda|cpu|to|t"
    r"|transpose|permute|repeat|fill_|zero_|triu_?|tril_?|Variable"
)
_DTYPE = re.compile(r"u?int\d*|long|short|bool|b?float\d*|double|half|dtype")
_Variable = tuple[ast.AST | None, str]  # With its scope.


def called_name(node: ast.AST | None) -> str:
    callee = node.func if isinstance(node, ast.Call) else None
    return getattr(callee, "attr", getattr(callee, "id", ""))


def spelt_in(node: ast.AST | None) -> set[str]:
    """A call's name, and the last names of its arguments, as in `to(torch.uint8)`."""
    if not isinstance(node, ast.Call):
        return set()
    arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
    return {called_name(node), *(getattr(each, "attr", "") for each in arguments)}


class Values:
    def __init__(self, file: PythonFile) -> None:
        self.file = file
        self._assigned: dict[_Variable, list[tuple[int, ast.expr]]] = defaultdict(list)
        for statement in sorted(file.nodes(ast.Assign), key=lambda each: each.lineno):
            for target in statement.targets:
                for variable, value in _pairs(target, statement.value):
                    self._assigned[file.variable(variable)].append((statement.lineno, value))

    def origin(self, start: ast.expr) -> ast.expr | None:
        node: ast.expr | None = start
        line = start.lineno
        while node is not None:
            if isinstance(node, ast.Subscript):
                node = node.value
            elif isinstance(node, ast.Call):
                is_cast = any(map(_DTYPE.fullmatch, spelt_in(node)))
                if is_cast or not _KEEPS_DTYPE.fullmatch(called_name(node)):
                    return node
                is_function = self.file.full_name(node.func).startswith("torch.") and node.args
                node = node.args[0] if is_function else getattr(node.func, "value", None)
            elif isinstance(node, ast.Name | ast.Attribute):
                earlier = [s for s in self._assigned[self.file.variable(node)] if s[0] < line]
                line, node = earlier[-1] if earlier else (0, None)
            else:
                return node
        return None


def _pairs(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    if not isinstance(target, ast.Tuple):
        return [(target, value)]
    if isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts):
        return list(zip(target.elts, value.elts, strict=True))
    return [(each, target) for each in target.elts]  # Nothing is known of them.


def call_method(file: PythonFile, node: ast.expr, call: str) -> None:
    """Adds `call`, such as `.bool()`, behind an expression."""
    binds = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
    file.edit(file.start(node), file.start(node), "" if binds else "(")
    file.edit(file.end(node), file.end(node), call if binds else f"){call}")
