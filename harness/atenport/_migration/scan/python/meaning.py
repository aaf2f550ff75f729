"""Calls in an extension's wrappers that still run, but no longer mean what they did.

The rest of a tree's Python may be of another age than the extension, and is left alone.
"""

import ast
import re
from collections.abc import Iterator

from atenport._migration.scan.era import LIKE, Era
from atenport._migration.scan.python.file import PythonFile
from atenport._migration.scan.python.old_function import is_function_class
from atenport._migration.scan.python.values import Values, call_method, called_name, spelt_in

_INTEGERS = re.compile(r"long|int(?:16|32|64)?|(?:Long|Int|Short)Tensor")
_SLASH = re.compile(r"[ \t]*/[ \t]*(?=(?:\(\s*)?$)")
_COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})
_OF_A_TENSOR = frozenset(
    {"size", "dim", "numel", "new", "is_cuda", "contiguous", "view", "clone", "abs", "data"}
)
_SAMPLERS = {"torch.nn.functional.grid_sample": 5, "torch.nn.functional.affine_grid": 3}


def keep_python_meaning(file: PythonFile, era: Era, natives: set[str]) -> None:
    """`natives` are the names that the tree's extensions may export."""
    if not era.truncates_division or "torch" not in file.text:
        return
    values = Values(file)
    for node in dict.fromkeys(n for each in _wrappers(file, natives) for n in ast.walk(each)):
        if isinstance(node, ast.Call):
            _keep_default(file, node, era)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            _truncate(file, node, era, values)
        elif isinstance(node, ast.BinOp) and era.compares_to_bytes:
            _count_in_bytes(file, node, era, values)


def _wrappers(file: PythonFile, natives: set[str]) -> Iterator[ast.AST]:
    yield from (node for node in file.nodes(ast.ClassDef) if is_function_class(file, node))
    of_module = {ast.unparse(s.targets[0]) for s in file.module.body if isinstance(s, ast.Assign)}
    for call in (each for each in file.nodes(ast.Call) if called_name(each) in natives):
        owner = ast.unparse(call.func).partition(".")[0]
        is_foreign = file.full_name(call.func).startswith(("torch.", "numpy.", "math."))
        is_native = (owner in file.imports or owner in of_module) and not is_foreign
        if is_native and (function := file.enclosing(call, ast.FunctionDef)):
            yield function


def _keep_default(file: PythonFile, call: ast.Call, era: Era) -> None:
    name, full = called_name(call), file.full_name(call.func)
    named = {keyword.arg for keyword in call.keywords}
    if None in named or any(isinstance(each, ast.Starred) for each in call.args):
        return

    def add(after: ast.expr | ast.keyword, text: str) -> None:
        if file.mends("old-default", file.start(call), era.of(name)):
            file.edit(file.end(after), file.end(after), text)

    if LIKE.fullmatch(name) and era.makes_contiguous:
        is_method = name == "clone" and isinstance(call.func, ast.Attribute) and not call.args
        is_said = getattr(file.parents[call], "attr", "") == "contiguous"
        # A copy of a tensor that requires a gradient would be no leaf.
        is_said |= bool(named & {"memory_format", "requires_grad", "out"})
        if (is_method or full == f"torch.{name}") and not is_said:
            add(call, ".contiguous()")
    elif full == "torch.full" and len(call.args) == 2 and not named & {"dtype", "out"}:
        if re.fullmatch(r"-?\d+", file.source(call.args[1])):
            add(call.args[1], ".0")
    elif era.aligns_corners and 0 < len(call.args) < _SAMPLERS.get(full, 0):
        given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        is_last = file.text[file.end(given[-1]) : file.end(call)].count(")") == 1
        if is_last and "align_corners" not in named:
            add(given[-1], ", align_corners=True")


def _truncate(file: PythonFile, node: ast.BinOp, era: Era, values: Values) -> None:
    origin = values.origin(node.left)
    if not isinstance(origin, ast.Call):
        return
    is_method = isinstance(origin.func, ast.Attribute)  # Unlike Python's int() and long().
    is_numpys = any(file.full_name(name).startswith("numpy") for name in _parts(origin))
    is_integer = is_method and not is_numpys and any(map(_INTEGERS.fullmatch, spelt_in(origin)))
    slash = _SLASH.search(file.text, file.end(node.left), file.start(node.right))
    if is_integer and slash and file.mends("integer-division", file.start(node), era.of("/")):
        is_bracketed = file.end(node) > file.end(node.right)  # Those become the call's.
        file.edit(*slash.span(), ".div" + "(" * (not is_bracketed))
        closing = file.end(node) - is_bracketed
        file.edit(closing, closing, ', rounding_mode="trunc"' + ")" * (not is_bracketed))


def _parts(node: ast.AST) -> Iterator[ast.Name]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Name))


def _count_in_bytes(file: PythonFile, node: ast.BinOp, era: Era, values: Values) -> None:
    """Today a bool cannot be subtracted, and the sum of two is at most one."""
    sides = (node.left, node.right)
    masks = [side for side in sides if _compares_tensors(file, values.origin(side))]
    has_changed = isinstance(node.op, ast.Sub) or (isinstance(node.op, ast.Add) and masks[1:])
    for mask in masks if has_changed else ():
        if file.mends("old-default", file.start(mask), era.of("a comparison's result")):
            closing = file.skip_space(file.end(mask))
            if isinstance(mask, ast.Compare):  # As an operand, it has parentheses.
                file.edit(closing + 1, closing + 1, ".byte()")
            else:
                call_method(file, mask, ".byte()")


def _compares_tensors(file: PythonFile, node: ast.expr | None) -> bool:
    if not isinstance(node, ast.Compare):
        return called_name(node) in _COMPARISONS and "operator" not in file.imports
    if len(node.ops) > 1 or isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn):
        return False
    return any(_is_tensor(file, side) for side in (node.left, *node.comparators))


def _is_tensor(file: PythonFile, node: ast.expr) -> bool:
    """As far as its function shows."""
    function = file.enclosing(node, ast.FunctionDef)
    if not (function and isinstance(node, ast.Name)):
        return getattr(getattr(node, "func", None), "attr", "") in ("abs", "float")
    for use in (each for each in _parts(function) if each.id == node.id):
        parent, statement = file.parents[use], file.enclosing(use, ast.Assign)
        is_saved = isinstance(use.ctx, ast.Store) and "saved_" in ast.unparse(statement or use)
        is_saved |= called_name(parent) == "save_for_backward"
        if is_saved or getattr(parent, "attr", "") in _OF_A_TENSOR:
            return True
    return False
