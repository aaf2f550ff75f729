"""Modules, functions and methods that torch's Python no longer has."""

import ast
from collections.abc import Iterator
from functools import cache

from atenport._migration.scan.python.file import ASYNC, Located, PythonFile
from atenport._migration.scan.removed import Kind, Removed, removed

_SIX = "torch._six"
_NOW_A_MODULE = "torch.fft"  # Only a call of it is old.
# What each name of it stood for, and the module which that needs.
_OF_SIX = {
    "PY2": ("False", ""),
    "PY3": ("True", ""),
    "PY37": ("True", ""),
    "string_classes": ("(str, bytes)", ""),
    "int_classes": ("int", ""),
    "inf": ('float("inf")', ""),
    "nan": ('float("nan")', ""),
    "container_abcs": ("collections.abc", "collections.abc"),
}
# Other libraries have methods of these names too.
_COMMON = frozenset({"solve", "eig", "lstsq", "rename", "names", "fft", "ifft", "rfft", "irfft"})


def rewrite_six(file: PythonFile) -> None:
    if "_six" not in file.text:
        return
    for node in file.nodes(ast.ImportFrom):
        if _is_known_of_six(file, node) and file.mends("six", file.start(node), _SIX):
            lines = (f"{a.asname or a.name} = {_spelt(file, a.name)}" for a in node.names)
            indent = file.indentation(node)
            file.replace(node, ("; " if indent.strip() else file.newline + indent).join(lines))
    for use in file.nodes(ast.Attribute):
        if _is_known_of_six(file, use) and file.mends("six", file.start(use), _SIX):
            file.replace(use, _spelt(file, use.attr))


def rewrite_async(file: PythonFile) -> None:
    if "async" not in file.text:
        return
    for start in (file.start(node) for node in file.nodes(ast.keyword) if node.arg == ASYNC):
        if file.text.startswith("async", start) and file.mends("async-argument", start, "async"):
            file.edit(start, start + len("async"), "non_blocking")


def _is_known_of_six(file: PythonFile, node: ast.AST) -> bool:
    match node:
        case ast.ImportFrom(module=module, names=names):
            return module == _SIX and all(alias.name in _OF_SIX for alias in names)
        case ast.Attribute(value=owner, attr=name, ctx=ast.Load()):
            return name in _OF_SIX and ast.unparse(owner) == _SIX
    return False


def _spelt(file: PythonFile, name: str) -> str:
    text, module = _OF_SIX[name]
    if module:
        file.need_module(module)
    return text


def report_removed(files: list[PythonFile]) -> None:
    users = [file for file in files if "torch" in file.text]
    own = {node.name for file in users for node in file.nodes(ast.FunctionDef)}
    for file in users:
        for node, name, entry in (*_imports(file), *_attributes(file, own)):
            if not _has_a_fallback(file, node):
                rule = "removed-module" if name in removed("module") else "removed-function"
                file.leaves(rule, file.start(node), name, entry.note)


@cache
def _by_name() -> dict[str, Removed]:
    kinds: tuple[Kind, ...] = ("module", "python", "method")
    entries = {name: entry for kind in kinds for name, entry in removed(kind).items()}
    return {name: entry for name, entry in entries.items() if name != "torch.utils.ffi"}


def _imports(file: PythonFile) -> Iterator[tuple[Located, str, Removed]]:
    for statement, name in file.imported():
        parts = name.split(".")
        for outer in (".".join(parts[:count]) for count in range(2, len(parts) + 1)):
            if outer in _by_name() and outer != _NOW_A_MODULE:
                if not _is_known_of_six(file, statement):
                    yield statement, outer, _by_name()[outer]
                break


def _attributes(file: PythonFile, own: set[str]) -> Iterator[tuple[Located, str, Removed]]:
    last_parts = {name.rpartition(".")[2] for name in _by_name()}
    for node in file.nodes(ast.Attribute):
        if node.attr not in last_parts or _is_known_of_six(file, file.parents[node]):
            continue
        name, is_called = file.full_name(node), getattr(file.parents[node], "func", None) is node
        method = removed("method").get(f"torch.Tensor.{node.attr}")
        is_of_a_module = ast.unparse(node).partition(".")[0] in file.imports
        if name in _by_name() and (is_called or name != _NOW_A_MODULE):
            yield node, name, _by_name()[name]
        elif method and is_called and not is_of_a_module and node.attr not in _COMMON | own:
            yield node, f".{node.attr}()", method


def _has_a_fallback(file: PythonFile, node: ast.AST) -> bool:
    """Whether the code already tries it, or asks whether torch has it."""
    while (parent := file.parents.get(node)) is not None:
        if isinstance(parent, ast.Try) and parent.handlers:
            caught = " ".join(ast.unparse(each.type) for each in parent.handlers if each.type)
            if node in parent.body and ("ImportError" in caught or "AttributeError" in caught):
                return True
        if isinstance(parent, ast.If | ast.IfExp):
            test = ast.unparse(parent.test)
            if "hasattr(torch" in test or "__version__" in test:
                return True
        node = parent
    return False
