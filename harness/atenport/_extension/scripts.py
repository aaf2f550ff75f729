"""Finds the Python files that build an extension, without running any."""

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path

from atenport._extension.build_copy import files_in
from atenport._extension.model import Kind

_LOAD = "torch.utils.cpp_extension.load"


def find_scripts(root: Path) -> Iterator[tuple[Path, Kind]]:
    for file in files_in(root, ".py"):
        text = file.read_bytes()
        if b"create_extension" in text and b"ffi" in text and _may_call(file, "create_extension"):
            yield file, "ffi"
        elif b"ext_modules" in text and _may_call(file, "setup"):
            yield file, "setup"
        elif b"cpp_extension" in text and up_to_last_load(file):
            yield file, "jit"


def up_to_last_load(file: Path) -> ast.Module | None:
    """As little of a module as reaches its calls of cpp_extension.load: the rest may train a model.

    A function that loads on first use is called at the end, if it needs no argument.
    """
    module = _parse(file)
    if module is None:
        return None
    spellings = _spellings_of_load(module)
    if not spellings & _calls_in(module):
        return None
    loaders, kept, lazy = set(spellings), 0, []
    for count, statement in enumerate(module.body, 1):
        calls = _calls_in(statement)
        if isinstance(statement, ast.ClassDef) or not calls & loaders:
            continue
        if not isinstance(statement, ast.FunctionDef):
            kept = count
            continue
        loaders.add(statement.name)
        if calls & spellings and not _needs_arguments(statement):
            lazy += ast.parse(f"{statement.name}()").body
            kept = count
    return ast.Module([*module.body[:kept], *lazy], [])


def _parse(file: Path) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(file.read_bytes(), str(file))
    except (SyntaxError, ValueError, RecursionError):
        return None


def _may_call(file: Path, function: str) -> bool:
    """A file that does not parse may: running it then reports why."""
    module = _parse(file)
    return module is None or any(call.split(".")[-1] == function for call in _calls_in(module))


def _calls_in(tree: ast.AST) -> set[str]:
    return {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}


def _spellings_of_load(module: ast.Module) -> set[str]:
    spellings = {_LOAD}
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                meaning = prefix + alias.name.replace("*", "load")
                if f"{_LOAD}.".startswith(f"{meaning}."):
                    bound = alias.asname or alias.name.replace("*", "load")
                    spellings.add(bound + _LOAD.removeprefix(meaning))
    return spellings


def _needs_arguments(function: ast.FunctionDef) -> bool:
    given = function.args
    return len(given.posonlyargs + given.args) > len(given.defaults) or None in given.kw_defaults
