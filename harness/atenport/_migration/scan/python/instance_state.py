"""Whether an old Function's instance carries anything from one call to the next.

Once it is rewritten, the constructor's lines run anew for each call.
"""

import ast
from collections.abc import Iterable

from atenport._migration.scan.python.file import PythonFile

_PLAIN_CALLS = {"int", "float", "bool", "str", "tuple", "len", "isinstance", "_pair", "_triple"}
# These give equal tables each time.
_TABLES = "zeros ones full eye arange linspace tensor array from_numpy astype expand_dims repeat"
_RESHAPES = "stack cat concatenate meshgrid view reshape expand unsqueeze t transpose contiguous"
_REPEATABLE = {*_PLAIN_CALLS, *_TABLES.split(), *_RESHAPES.split()}
_READS_ALL = ("size", "dim", "numel", "astype", "clone")


def constructor_keeps_state(
    file: PythonFile, statements: list[ast.stmt], later_uses: Iterable[ast.Attribute]
) -> bool:
    """`later_uses` are those of the instance's attributes in its other methods."""
    nodes = [node for each in statements for node in ast.walk(each)]
    callees = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    if not _REPEATABLE.issuperset(name.rpartition(".")[2] for name in callees):
        return True
    makes_objects = any(isinstance(node, ast.List | ast.Dict | ast.Set) for node in nodes)
    if not makes_objects and callees <= _PLAIN_CALLS:
        return False
    objects = {
        target.attr
        for each in nodes
        if isinstance(each, ast.Assign) and not _is_a_setting(each.value, nodes)
        for target in ast.walk(each)
        if isinstance(target, ast.Attribute) and isinstance(target.ctx, ast.Store)
    }
    return not all(_only_reads(file, use) for use in later_uses if use.attr in objects)


def _is_a_setting(value: ast.expr, constructor: list[ast.AST]) -> bool:
    """Made of constants and the constructor's arguments."""
    local = {n.id for n in constructor if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return not any(
        isinstance(node, ast.List | ast.Dict | ast.Set | ast.Attribute)
        or (isinstance(node, ast.Name) and node.id in local)
        or (isinstance(node, ast.Call) and ast.unparse(node.func) not in _PLAIN_CALLS)
        for node in ast.walk(value)
    )


def _only_reads(file: PythonFile, use: ast.expr) -> bool:
    """Whether it is computed with or copied from, so that nothing can change it."""
    if not isinstance(getattr(use, "ctx", ast.Load()), ast.Load):
        return False
    match parent := file.parents[use]:
        case ast.Subscript(value=owner) if owner is use:
            return _only_reads(file, parent)
        case ast.Attribute(attr=name):
            call = file.parents[parent]
            if name in _RESHAPES.split() and isinstance(call, ast.Call):
                return _only_reads(file, call)
            return name in (*_READS_ALL, "shape")
        case ast.Assign(targets=targets):
            return all(isinstance(target, ast.Subscript) for target in targets)
    return isinstance(parent, ast.BinOp | ast.Compare)


def forward_keeps_state(file: PythonFile, forward: ast.AST, uses: list[ast.Attribute]) -> bool:
    """Whether it may read one of the instance's attributes before it has set that afresh."""

    def is_set_first(name: str) -> bool:
        first = min((use for use in uses if use.attr == name), key=file.start)
        statement = file.parents[first]
        is_alone = sum(use.attr == name and use in ast.walk(statement) for use in uses) == 1
        is_assigned = isinstance(statement, ast.Assign) and first in statement.targets
        return is_assigned and is_alone and file.parents[statement] is forward

    return any(
        isinstance(file.parents[write], ast.AugAssign)
        or any(
            read.attr == write.attr
            and isinstance(read.ctx, ast.Load)
            and read.lineno <= write.lineno
            for read in uses
        )
        for write in uses
        if isinstance(write.ctx, ast.Store) and not is_set_first(write.attr)
    )
